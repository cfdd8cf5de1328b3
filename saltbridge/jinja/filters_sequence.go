package jinja

import (
	"slices"
	"strconv"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// getter follows an attribute such as "a.b.0". fallback, unless nil, replaces what is undefined.
func (r *renderer) getter(attribute, fallback value.Value) func(value.Value) value.Value {
	var parts []value.Value
	if path, ok := asText(attribute); ok {
		r.payForSplit(path, ".")
		for part := range strings.SplitSeq(path, ".") {
			if !pystr.IsASCII(part) || len(part) > 18 && strings.Trim(part, digits) == "" {
				r.refuse("such an attribute")
			}
			if n, err := strconv.ParseUint(part, 10, 63); err == nil {
				parts = append(parts, int(n))
			} else {
				parts = append(parts, part)
			}
		}
	} else if attribute != nil {
		parts = append(parts, attribute)
	}
	return func(v value.Value) value.Value {
		r.step(len(parts))
		for _, part := range parts {
			v = r.item(v, part)
			if fallback != nil && is[*undefined](v) {
				v = fallback
			}
		}
		return v
	}
}

func sequenceFilters() methods {
	return methods{
		"length": unary((*renderer).length), "count": unary((*renderer).length),
		"list":  unary((*renderer).list),
		"first": unary(func(r *renderer, v value.Value) value.Value { return r.first(r.iterate(v)) }),
		"last": unary(func(r *renderer, v value.Value) value.Value {
			next := r.backwards(v)
			if next == nil {
				r.misuse("reversed", v)
			}
			return r.first(next)
		}),
		"reverse": unary(reverse),
		"join": def("d attribute", func(r *renderer, a []value.Value) value.Value {
			sep := r.str(a[1])
			if a[2] == nil && !is[*generator](a[0]) {
				return r.join(r.items(a[0]), sep, r.str)
			}
			get := r.getter(a[2], nil)
			return r.join(r.items(r.mapped(a[0], func(v value.Value) value.Value { return r.str(get(v)) })), sep, r.str)
		}, "", nil),
		"sort":     def("reverse case_sensitive attribute", sort, false, false, nil),
		"dictsort": def("case_sensitive by reverse", dictSort, false, "key", false),
		"groupby":  def("attribute default case_sensitive", groupBy, nil, false),
		// Salt replaces Jinja's min and max by Python's.
		"min": extreme(-1), "max": extreme(1),
	}
}

func (r *renderer) first(next iterator) value.Value {
	if item, ok := next(); ok {
		return item
	}
	return r.undefined("an item of an empty sequence")
}

func reverse(r *renderer, v value.Value) value.Value {
	if s, ok := asText(v); ok {
		r.grow(5 * len(s))
		return like(v, pystr.Reverse(s))
	}
	if next := r.backwards(v); next != nil {
		return &generator{next: next}
	}
	list := r.list(v)
	slices.Reverse(list.Items)
	return list
}

func extreme(sign int) *builtin {
	return unary(func(r *renderer, v value.Value) value.Value {
		items := r.items(inAnyOrder(v))
		if len(items) == 0 {
			r.fail("an empty sequence has no least or greatest item")
		}
		best := items[0]
		for _, item := range items[1:] {
			if r.order(item, best)*sign > 0 {
				best = item
			}
		}
		return best
	})
}
