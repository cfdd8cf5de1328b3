package jinja

import (
	"math/big"
	"slices"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// attr is x.name: the attribute, or else the item. key is name as a Value.
func (r *renderer) attr(x value.Value, name string, key value.Value) value.Value {
	if v, ok := r.findAttr(x, name); ok {
		return v
	}
	if v, ok := r.findItem(x, key); ok {
		return v
	}
	return r.undefined(name)
}

// attrOf is attr for a name that is a value, and so must stay out of errors.
func (r *renderer) attrOf(x value.Value, name string) value.Value {
	if v, ok := r.findAttr(x, name); ok {
		return v
	}
	return r.item(x, name)
}

// item is x[key]: the item, or else the attribute.
func (r *renderer) item(x, key value.Value) value.Value {
	if v, ok := r.findItem(x, key); ok {
		return v
	}
	if name, ok := asText(key); ok {
		if v, ok := r.findAttr(x, name); ok {
			return v
		}
	}
	return r.undefined("an item")
}

func (r *renderer) method(x value.Value, name string) *builtin {
	switch x := x.(type) {
	case string:
		return r.lib.str[name]
	case *value.Dict:
		if x.Ordered {
			return r.lib.ordered[name]
		}
		return r.lib.dict[name]
	case *value.List:
		return r.lib.list[name]
	case value.Tuple, *group:
		return r.lib.tuple[name]
	case markup:
		return r.lib.markup[name]
	case value.Bytes:
		return r.lib.bytes[name]
	case *loop:
		return r.lib.loop[name]
	case *cycler:
		return r.lib.cycler[name]
	}
	return nil
}

func (r *renderer) findAttr(x value.Value, name string) (value.Value, bool) {
	if b := r.method(x, name); b != nil {
		return &bound{b, x}, true
	}
	if strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_") && !isScalar(x) && !isContainer(x) {
		r.refuse("a private attribute")
	}
	switch x := x.(type) {
	case nil, string, markup, value.Bytes, *value.List, value.Tuple, *value.Dict:
		return nil, false
	case bool, int, *big.Int, float64:
		return r.numberAttr(x, name)
	case *Unknown:
		u := r.derive("attribute", x, name)
		u.attribute = name
		return u, true
	case *namespace:
		return x.fields.Get(name)
	case *module:
		return x.vars[name].value, x.vars[name].exported
	case *loop:
		return r.loopAttr(x, name)
	case Object:
		v, found, err := x.Attr(name)
		return r.must(v, err), found
	case *group:
		i := slices.Index([]string{"grouper", "list"}, name)
		return x.pair[max(i, 0)], i >= 0
	case *cycler:
		if name == "current" {
			return x.items[x.position], true
		}
	case *templateSelf:
		return r.blockCall(x.context, x.context.blocks[name]), true
	case *blockCall:
		return r.blockCall(x.context, x.versions[1:]), name == "super"
	case *bound:
		if x.name == "dict" && name == "fromkeys" {
			return &bound{r.lib.dict[name], &value.Dict{}}, true
		}
	case *macro:
		if name == "name" && x.node.Name != nil {
			return x.node.Name.Name, true
		}
	}
	return r.misuse("asked for an attribute", x), false
}

func (r *renderer) findItem(x, key value.Value) (value.Value, bool) {
	if is[*Unknown](x) {
		return r.derive("item", x, key), true
	}
	if !isScalar(key) && !isContainer(key) && !is[markup](key) {
		r.misuse("used as a key", key)
	}
	switch x := x.(type) {
	case *value.Dict:
		if is[*value.List](key) {
			return nil, false
		}
		return x.Get(r.key(key))
	case *value.List, value.Tuple, *group, string, markup, value.Bytes, *span:
		i, ok := asInt(key)
		if !ok {
			return nil, false
		}
		length := r.length(x)
		if i < 0 {
			i += length
		}
		if i < 0 || i >= length {
			return nil, false
		}
		return r.index(x, i), true
	case Object:
		v, found, err := x.Item(r.key(key))
		return r.must(v, err), found
	case nil, bool, int, *big.Int, float64, *namespace, *module, *loop, *view, *set, *generator, *macro, *cycler, *blockCall:
		return nil, false
	case *templateSelf:
		if name, ok := asText(key); ok {
			return r.findAttr(x, name)
		}
	}
	return r.misuse("indexed", x), false
}

// index returns an item of a sequence that has it.
func (r *renderer) index(x value.Value, i int) value.Value {
	if items, ok := asItems(x); ok {
		return items[i]
	}
	switch x := x.(type) {
	case *span:
		return x.start + i*x.step
	case value.Bytes:
		return int(x[i])
	}
	s := r.text(x)
	s = s[pystr.Offset(s, i):]
	return like(x, s[:pystr.Offset(s, 1)])
}

// clampIndex places a slice's start or stop within low and high.
func (r *renderer) clampIndex(v value.Value, length, low, high, otherwise int) int {
	if v == nil {
		return otherwise
	}
	i := r.int(v)
	if i < 0 {
		i += length
	}
	return min(max(i, low), high)
}

func (r *renderer) slice(x, start, stop, step value.Value) value.Value {
	length, by := r.length(x), 1
	if step != nil {
		by = min(max(r.int(step), -length-1), length+1)
		if by == 0 {
			r.fail("a slice's step can't be zero")
		}
	}
	from, to := r.clampIndex(start, length, 0, length, 0), r.clampIndex(stop, length, 0, length, length)
	if by < 0 {
		from, to = r.clampIndex(start, length, -1, length-1, length-1), r.clampIndex(stop, length, -1, length-1, -1)
	}
	picked := newSpan(from, to, by)
	switch x := x.(type) {
	case *value.List:
		return &value.List{Items: pick(r, x.Items, picked)}
	case value.Tuple:
		return value.Tuple(pick(r, x, picked))
	case value.Bytes:
		return value.Bytes(pick(r, []byte(x), picked))
	}
	s := r.text(x)
	if by != 1 {
		return like(x, string(pick(r, []rune(s), picked)))
	}
	s = s[pystr.Offset(s, from):]
	return like(x, s[:pystr.Offset(s, picked.length)])
}

func pick[T any](r *renderer, items []T, at *span) []T {
	r.grow(at.length * slotBytes)
	out := make([]T, at.length)
	for i := range out {
		out[i] = items[at.start+i*at.step]
	}
	return out
}

// newSpan takes bounds that are far from overflow.
func newSpan(start, stop, step int) *span {
	s := &span{start: start, stop: stop, step: step}
	switch {
	case step > 0 && start < stop:
		s.length = (stop-start-1)/step + 1
	case step < 0 && start > stop:
		s.length = (start-stop-1)/-step + 1
	}
	return s
}
