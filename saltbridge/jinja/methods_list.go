package jinja

import (
	"slices"

	"pillard/saltbridge/value"
)

func tupleMethods() methods {
	return methods{
		"count": def("_", func(r *renderer, a []value.Value) value.Value {
			count := 0
			for _, item := range r.items(a[0]) {
				if r.equal(item, a[1]) {
					count++
				}
			}
			return count
		}),
		"index": def("_ _ _", func(r *renderer, a []value.Value) value.Value {
			items, _ := asItems(a[0])
			n := len(items)
			start := r.clampIndex(r.int(a[2]), n, 0, n, 0)
			return start + r.mustFind(items[start:r.clampIndex(r.int(a[3]), n, start, n, n)], a[1])
		}, 0, maxIndex),
	}
}

const maxIndex = 1 << 62

func (r *renderer) mustFind(items []value.Value, x value.Value) int {
	i := r.position(items, x)
	if i < 0 {
		r.fail("the item is not in the list")
	}
	return i
}

// listChanger makes a method of list that returns None.
func listChanger(params string, fn func(r *renderer, list *value.List, a []value.Value)) *builtin {
	return def(params, func(r *renderer, a []value.Value) value.Value {
		fn(r, receiver[*value.List](a), a[1:])
		return nil
	})
}

func (r *renderer) extend(list *value.List, more value.Value) {
	if items, ok := asItems(more); ok {
		list.Items = r.push(list.Items, items...)
		return
	}
	// A generator may be reading this very list.
	for item := range r.iterate(more).all {
		list.Items = r.push(list.Items, item)
	}
}

func (r *renderer) removeAt(list *value.List, i int) value.Value {
	item := list.Items[i]
	r.scan(len(list.Items) - i)
	list.Items = slices.Delete(list.Items, i, i+1)
	return item
}

func listMethods() methods {
	m := tupleMethods()
	m["append"] = listChanger("_", func(r *renderer, l *value.List, a []value.Value) { l.Items = r.push(l.Items, a[0]) })
	m["extend"] = listChanger("_", func(r *renderer, l *value.List, a []value.Value) { r.extend(l, a[0]) })
	m["remove"] = listChanger("_", func(r *renderer, l *value.List, a []value.Value) { r.removeAt(l, r.mustFind(l.Items, a[0])) })
	m["clear"] = listChanger("", func(_ *renderer, l *value.List, _ []value.Value) { l.Items = nil })
	m["reverse"] = listChanger("", func(r *renderer, l *value.List, _ []value.Value) {
		r.scan(len(l.Items))
		slices.Reverse(l.Items)
	})
	m["insert"] = listChanger("_ _", func(r *renderer, l *value.List, a []value.Value) {
		n := len(l.Items)
		i := r.clampIndex(r.int(a[0]), n, 0, n, 0)
		r.scan(n - i)
		r.grow(slotBytes)
		l.Items = slices.Insert(l.Items, i, a[1])
	})
	m["copy"] = unary((*renderer).list)
	m["pop"] = def("_", func(r *renderer, a []value.Value) value.Value {
		l := receiver[*value.List](a)
		n := len(l.Items)
		i := r.clampIndex(r.int(a[1]), n, -1, n, 0)
		if i < 0 || i == n {
			r.fail("there is no such item to pop")
		}
		return r.removeAt(l, i)
	}, -1)
	m["sort"] = free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
		reverse, given := kwargs.Get("reverse")
		if len(a) > 1 || kwargs.Len() > 1 || kwargs.Len() == 1 && !given {
			r.refuse("sorting with these arguments")
		}
		receiver[*value.List](a).Items = r.sorted(a[0], itself, r.order, given && r.flag(reverse)).Items
		return nil
	})
	return m
}
