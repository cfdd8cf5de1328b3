package jinja

import "pillard/saltbridge/value"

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
		for item := range r.iterate(args[0]).all {
			pair := r.unpack(item, 2)
			r.setItem(d, pair[0], pair[1])
		}
	}
	merge(kwargs)
	return d
}

// noteRemoval notes that d is about to lose an entry.
func (r *renderer) noteRemoval(d *value.Dict) *value.Dict {
	if r.removals == nil {
		r.removals = map[*value.Dict]int{}
	}
	r.removals[d]++
	return d
}

func (r *renderer) remove(d *value.Dict, key value.Value) value.Value {
	// The entries after it move up, and are indexed again.
	r.step((d.Len() - d.Find(key)) / 4)
	v, _ := r.noteRemoval(d).Delete(key)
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
			r.noteRemoval(r.dict(v)).Clear()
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
