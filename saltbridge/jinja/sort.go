package jinja

import (
	"cmp"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// sorted is Python's sorted, with the order given by compare.
func (r *renderer) sorted(v value.Value, key func(value.Value) value.Value, compare func(a, b value.Value) int, reverse bool) *value.List {
	type keyed struct {
		key, item value.Value
		place     int
	}
	list := r.list(inAnyOrder(v))
	r.grow(len(list.Items) * entryBytes)
	all := make([]keyed, len(list.Items))
	for i, item := range list.Items {
		all[i] = keyed{key(item), item, i}
	}
	slices.SortFunc(all, func(a, b keyed) int {
		sign := compare(a.key, b.key)
		switch {
		case sign == 0 && a.place != b.place && is[*set](v):
			r.refuse("the order of a set")
		case reverse:
			sign = -sign
		}
		return cmp.Or(sign, a.place-b.place)
	})
	for i := range all {
		list.Items[i] = all[i].item
	}
	return list
}

func itself(v value.Value) value.Value { return v }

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

func sort(r *renderer, a []value.Value) value.Value {
	attributes := a[3:]
	if s, ok := asText(a[3]); ok {
		r.payForSplit(s, ",")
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
