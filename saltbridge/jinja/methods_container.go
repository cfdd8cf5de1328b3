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
			start := r.bound(r.int(a[2]), n, 0, n, 0)
			return start + r.place(items[start:r.bound(r.int(a[3]), n, start, n, n)], a[1])
		}, 0, maxIndex),
	}
}

const maxIndex = 1 << 62

func (r *renderer) place(items []value.Value, x value.Value) int {
	i := r.position(items, x)
	if i < 0 {
		r.fail("the item is not in the list")
	}
	return i
}

// change makes a method of list that returns None.
func change(params string, fn func(r *renderer, list *value.List, a []value.Value)) *builtin {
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
	r.any(more, func(item value.Value) bool {
		list.Items = r.push(list.Items, item)
		return false
	})
}

func (r *renderer) removeAt(list *value.List, i int) value.Value {
	item := list.Items[i]
	r.scan(len(list.Items) - i)
	list.Items = slices.Delete(list.Items, i, i+1)
	return item
}

func listMethods() methods {
	m := tupleMethods()
	m["append"] = change("_", func(r *renderer, l *value.List, a []value.Value) { l.Items = r.push(l.Items, a[0]) })
	m["extend"] = change("_", func(r *renderer, l *value.List, a []value.Value) { r.extend(l, a[0]) })
	m["remove"] = change("_", func(r *renderer, l *value.List, a []value.Value) { r.removeAt(l, r.place(l.Items, a[0])) })
	m["clear"] = change("", func(_ *renderer, l *value.List, _ []value.Value) { l.Items = nil })
	m["reverse"] = change("", func(r *renderer, l *value.List, _ []value.Value) {
		r.scan(len(l.Items))
		slices.Reverse(l.Items)
	})
	m["insert"] = change("_ _", func(r *renderer, l *value.List, a []value.Value) {
		n := len(l.Items)
		i := r.bound(r.int(a[0]), n, 0, n, 0)
		r.scan(n - i)
		r.grow(slotBytes)
		l.Items = slices.Insert(l.Items, i, a[1])
	})
	m["copy"] = unary((*renderer).list)
	m["pop"] = def("_", func(r *renderer, a []value.Value) value.Value {
		l := receiver[*value.List](a)
		n := len(l.Items)
		i := r.bound(r.int(a[1]), n, -1, n, 0)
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

// update is Python's d.update(*args, **kwargs).
func (r *renderer) update(d *value.Dict, args []value.Value, kwargs *value.Dict) *value.Dict {
	merge := func(from *value.Dict) {
		for _, e := range from.Entries() {
			r.setItem(d, e.Key, e.Value)
		}
	}
	switch {
	case len(args) > 1:
		r.fail("expected at most one positional argument")
	case len(args) == 0:
	case is[*value.Dict](args[0]):
		merge(r.dict(args[0]))
	case is[*undefined](args[0]):
		r.misuse("merged", args[0])
	default:
		r.any(args[0], func(item value.Value) bool {
			pair := r.unpack(item, 2)
			r.setItem(d, pair[0], pair[1])
			return false
		})
	}
	merge(kwargs)
	return d
}

// removing notes that d is about to lose an entry.
func (r *renderer) removing(d *value.Dict) *value.Dict {
	if r.removals == nil {
		r.removals = map[*value.Dict]int{}
	}
	r.removals[d]++
	return d
}

func (r *renderer) remove(d *value.Dict, key value.Value) value.Value {
	// The entries after it move up, and are indexed again.
	r.step((d.Len() - d.Find(key)) / 4)
	v, _ := r.removing(d).Delete(key)
	return v
}

func viewOf(kind string) *builtin {
	return unary(func(r *renderer, v value.Value) *view { return &view{kind, r.dict(v)} })
}

func dictMethods() methods {
	return methods{
		"keys": viewOf("keys"), "values": viewOf("values"), "items": viewOf("items"),
		"get": def("_ _", func(r *renderer, a []value.Value) value.Value {
			if v, ok := r.dict(a[0]).Get(r.key(a[1])); ok {
				return v
			}
			return a[2]
		}, nil),
		"setdefault": def("_ _", func(r *renderer, a []value.Value) value.Value {
			d := r.dict(a[0])
			if v, ok := d.Get(r.key(a[1])); ok {
				return v
			}
			r.setItem(d, a[1], a[2])
			return a[2]
		}, nil),
		"update": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			r.update(r.dict(a[0]), a[1:], kwargs)
			return nil
		}),
		"pop": def("_ _", func(r *renderer, a []value.Value) value.Value {
			switch d, key := r.dict(a[0]), r.key(a[1]); {
			case d.Find(key) >= 0:
				return r.remove(d, key)
			case is[missing](a[2]):
				r.fail("there is no such key to pop")
			}
			return a[2]
		}, missing{}),
		"popitem": unary(func(r *renderer, v value.Value) value.Tuple {
			d := r.dict(v)
			if d.Len() == 0 {
				r.fail("there is no item to pop")
			}
			key := d.Entries()[d.Len()-1].Key
			return value.Tuple{key, r.remove(d, key)}
		}),
		"clear": unary(func(r *renderer, v value.Value) value.Value {
			r.removing(r.dict(v)).Clear()
			return nil
		}),
		"copy": unary(func(r *renderer, v value.Value) *value.Dict {
			r.grow(entryBytes * r.length(v))
			return r.dict(v).Clone()
		}),
		"fromkeys": def("_ _", func(r *renderer, a []value.Value) value.Value {
			d := &value.Dict{Ordered: r.dict(a[0]).Ordered}
			for _, key := range r.items(a[1]) {
				r.setItem(d, key, a[2])
			}
			return d
		}, nil),
	}
}
