package jinja

import (
	"math"
	"math/big"

	"pillard/saltbridge/pystr"
	"pillard/saltbridge/value"
)

// Besides a value.Value, an expression may have one of the types below, or be a
// loop, macro, module, generator or the like. None of them leaves this package.
// Each operation lists the types that it knows, and refuses any other.

// markup is the text that yaml, json and escape return. It escapes for HTML
// whatever is added to it with +.
type markup string

func (markup) TypeName() string { return "Markup" }

// An undefined fails at almost any use. A lenient one is also empty and false.
type undefined struct {
	// name is from the template's text, never from a value.
	name    string
	lenient bool
}

func (r *renderer) undefined(name string) *undefined { return &undefined{name, r.env.AllowUndefined} }

// A span is Python's range.
type span struct{ start, stop, step, length int }

func (*span) TypeName() string { return "range" }

// A view is the keys, values or items of a dict.
type view struct {
	kind string
	dict *value.Dict
}

func (v *view) TypeName() string { return "dict_" + v.kind }

// A set has an order that Python's hash seed decides, so none may show.
type set struct{ members *value.Dict }

func (*set) TypeName() string { return "set" }

// A group is the named tuple that groupby gives.
type group struct{ pair value.Tuple }

type namespace struct{ fields *value.Dict }

func (*namespace) TypeName() string { return "namespace" }

func is[T any](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

func isContainer(v value.Value) bool {
	return is[*value.List](v) || is[*value.Dict](v) || is[value.Tuple](v)
}

func isInteger(v value.Value) bool { return is[int](v) || is[bool](v) || is[*big.Int](v) }

func isNumber(v value.Value) bool { return isInteger(v) || is[float64](v) }

func isScalar(v value.Value) bool {
	return v == nil || is[string](v) || isNumber(v) || is[value.Bytes](v)
}

// isForeign reports whether v is the host's, so that its class is unknown.
func isForeign(v value.Value) bool {
	return is[Object](v) || is[Func](v) || is[value.Secret](v)
}

// isPillar reports whether d is the variable pillar, which Salt before 3008 wraps in a Mapping.
func (r *renderer) isPillar(d *value.Dict) bool { return r.vars["pillar"] == value.Value(d) }

// hasOwnClass reports whether d may be of a subclass, and so print unlike a dict.
func (r *renderer) hasOwnClass(d *value.Dict) bool { return d.Ordered || r.isPillar(d) }

func asText(v value.Value) (string, bool) {
	if s, ok := v.(string); ok {
		return s, true
	}
	m, ok := v.(markup)
	return string(m), ok
}

func asInt(v value.Value) (int, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	n, ok := v.(int)
	return n, ok
}

// asItems returns the items of a list or tuple, which the caller must not change.
func asItems(v value.Value) ([]value.Value, bool) {
	switch v := v.(type) {
	case *value.List:
		return v.Items, true
	case value.Tuple:
		return v, true
	case *group:
		return v.pair, true
	}
	return nil, false
}

// unmarked returns markup as a plain string, and anything else as it is.
func unmarked(v value.Value) value.Value {
	if m, ok := v.(markup); ok {
		return string(m)
	}
	return v
}

// like returns s as markup if model is.
func like(model value.Value, s string) value.Value {
	if is[markup](model) {
		return markup(s)
	}
	return s
}

// misuse stops because the values can't be used in this way.
func (r *renderer) misuse(how string, values ...value.Value) value.Value {
	names := ""
	for i, v := range values {
		if u, ok := v.(*undefined); ok {
			r.fail("%s is undefined", u.name)
		}
		if i > 0 {
			names += " and "
		}
		names += value.TypeName(v)
	}
	return r.fail("%s can't be %s here", names, how)
}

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
	switch v := v.(type) {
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
