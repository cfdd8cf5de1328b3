package jinja

import (
	"slices"
	"strconv"
	"strings"

	"pillard/saltbridge/pystr"
	"pillard/saltbridge/value"
)

// getter follows an attribute such as "a.b.0". fallback, unless nil, replaces what is undefined.
func (r *renderer) getter(attribute, fallback value.Value) func(value.Value) value.Value {
	var parts []value.Value
	if path, ok := asText(attribute); ok {
		r.splitting(path, ".")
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
			if v = r.item(v, part); fallback != nil && is[*undefined](v) {
				v = fallback
			}
		}
		return v
	}
}

// sortKey is get, in lower case unless case matters.
func (r *renderer) sortKey(get func(value.Value) value.Value, caseSensitive value.Value) func(value.Value) value.Value {
	if r.truth(caseSensitive) {
		return get
	}
	return func(v value.Value) value.Value {
		v = get(v)
		if s, ok := asText(v); ok {
			return r.lower(s)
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

func sort(r *renderer, a []value.Value) value.Value {
	attributes := a[3:]
	if s, ok := asText(a[3]); ok {
		r.splitting(s, ",")
		attributes = r.texts(strings.Split(s, ",")).Items
	}
	var keys []func(value.Value) value.Value
	for _, attribute := range attributes {
		keys = append(keys, r.sortKey(r.getter(attribute, nil), a[2]))
	}
	if len(keys) == 1 {
		// Jinja's keys are lists, so equal values need no order.
		return r.sorted(a[0], keys[0], func(a, b value.Value) int {
			return r.orderItems([]value.Value{a}, []value.Value{b}, 0)
		}, r.flag(a[1]))
	}
	return r.sorted(a[0], func(v value.Value) value.Value {
		parts := r.newItems(len(keys))
		for _, key := range keys {
			parts = append(parts, key(v))
		}
		return value.Tuple(parts)
	}, r.order, r.flag(a[1]))
}

func dictSort(r *renderer, a []value.Value) value.Value {
	by := slices.Index([]string{"key", "value"}, r.text(a[2]))
	if by < 0 {
		r.fail("dictsort sorts by key or by value")
	}
	return r.sorted(&view{"items", r.dict(a[0])}, r.sortKey(r.getter(by, nil), a[1]), r.order, r.flag(a[3]))
}

func groupBy(r *renderer, a []value.Value) value.Value {
	get := r.getter(a[1], a[2])
	key := r.sortKey(get, a[3])
	groups := &value.List{}
	var members *value.List
	for _, item := range r.sorted(a[0], key, r.order, false).Items {
		if members == nil || !r.equal(key(members.Items[0]), key(item)) {
			members = &value.List{}
			groups.Items = r.push(groups.Items, &group{value.Tuple{get(item), members}})
		}
		members.Items = r.push(members.Items, item)
	}
	return groups
}
