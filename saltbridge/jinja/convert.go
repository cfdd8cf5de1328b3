package jinja

import (
	"math"
	"math/big"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

func (r *renderer) text(v value.Value) string {
	s, ok := asText(v)
	if !ok {
		r.misuse("used as text", v)
	}
	return s
}

// plainText is text, where markup would make a difference.
func (r *renderer) plainText(v value.Value) string {
	if is[markup](v) {
		r.refuse("this use of markup")
	}
	return r.text(v)
}

func (r *renderer) int(v value.Value) int {
	n, ok := asInt(v)
	if !ok {
		r.misuse("used as a count or index", v)
	}
	return n
}

// flag is truth for an argument of a function in C, which takes numbers only.
func (r *renderer) flag(v value.Value) bool {
	n := r.int(v)
	if n < math.MinInt32 || n > math.MaxInt32 {
		r.fail("a flag is out of range")
	}
	return n != 0
}

func (r *renderer) dict(v value.Value) *value.Dict {
	d, ok := v.(*value.Dict)
	if !ok {
		r.misuse("used as a dict", v)
	}
	return d
}

func (r *renderer) truth(v value.Value) bool {
	switch v := r.known(v).(type) {
	case bool:
		return v
	case nil, string, int, float64, *big.Int, value.Bytes, *value.List, value.Tuple, *value.Dict:
		return value.Truth(v)
	case markup, *span, *view, *set, *undefined:
		return r.length(v) > 0
	case *generator, *macro, *module, *namespace, *bound, *group, *cycler, *blockCall, Func, Object:
		return true
	}
	r.misuse("used as a condition", v)
	return false
}

func (r *renderer) length(v value.Value) int {
	if items, ok := asItems(v); ok {
		return len(items)
	}
	switch v := v.(type) {
	case string, markup:
		s := r.text(v)
		r.scan(len(s))
		return pystr.Len(s)
	case value.Bytes:
		return len(v)
	case *value.Dict:
		return v.Len()
	case *view:
		return v.dict.Len()
	case *set:
		return v.members.Len()
	case *span:
		return v.length
	case *loop:
		return r.loopLength(v)
	case *undefined:
		if v.lenient {
			return 0
		}
	}
	r.misuse("measured", v)
	return 0
}

func (r *renderer) positive(v value.Value) int {
	n := r.int(v)
	if n <= 0 {
		r.refuse("a count below one")
	}
	return n
}
