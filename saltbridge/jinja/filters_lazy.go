package jinja

import (
	"slices"

	"pillard/saltbridge/value"
)

// lazyFilters return generators, and so do nothing until they are read.
func lazyFilters() methods {
	return methods{
		"map":    lazy(false, mapFilter),
		"select": selector(true, false), "reject": selector(false, false),
		"selectattr": selector(true, true), "rejectattr": selector(false, true),
		"items": unary(func(r *renderer, v value.Value) *generator {
			return lazily(func() iterator {
				if is[*undefined](v) {
					return exhausted
				}
				return r.iterate(&view{"items", r.dict(v)})
			})
		}),
		"batch": def("linecount fill_with", batch, nil),
		"slice": def("slices fill_with", columns, nil),
	}
}

func exhausted() (value.Value, bool) { return nil, false }

// lazy makes a filter that yields nothing for a false input, whatever its arguments.
func lazy(selects bool, start func(r *renderer, input value.Value, args []value.Value, kwargs *value.Dict) iterator) *builtin {
	return free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
		if kwargs.Find("value") >= 0 || kwargs.Find("context") >= 0 {
			r.fail("the filter does not take this keyword")
		}
		r.grow(entryBytes * len(a))
		a = slices.Clone(a)
		g := lazily(func() iterator {
			if !r.truth(a[0]) {
				return exhausted
			}
			return start(r, a[0], a[1:], kwargs)
		})
		source, chained := a[0].(*generator)
		g.borrows = (selects || len(a) == 1) && (!chained || source.borrows)
		return g
	})
}

func (r *renderer) mapped(v value.Value, fn func(value.Value) value.Value) *generator {
	next := r.iterate(v)
	return &generator{next: func() (value.Value, bool) {
		item, ok := next()
		if !ok {
			return nil, false
		}
		return fn(item), true
	}}
}

// withArguments returns the call of the filter or test that args[0] names, with the other arguments.
func (r *renderer) withArguments(table methods, args []value.Value, kwargs *value.Dict) func(value.Value) value.Value {
	b := r.builtinNamed(table, args[0])
	return func(v value.Value) value.Value {
		return r.apply(b, append(append(make([]value.Value, 0, len(args)+len(b.params)), v), args[1:]...), kwargs)
	}
}

func mapFilter(r *renderer, input value.Value, args []value.Value, kwargs *value.Dict) iterator {
	if len(args) > 0 {
		return r.mapped(input, r.withArguments(r.lib.filters, args, kwargs)).next
	}
	rest := kwargs.Clone()
	attribute, found := rest.Delete("attribute")
	fallback, _ := rest.Delete("default")
	if !found || rest.Len() > 0 {
		r.fail("map needs a filter or an attribute")
	}
	return r.mapped(input, r.getter(attribute, fallback)).next
}

func selector(keep, byAttribute bool) *builtin {
	return lazy(true, func(r *renderer, input value.Value, args []value.Value, kwargs *value.Dict) iterator {
		get, test := itself, itself
		if byAttribute {
			if len(args) == 0 {
				r.fail("the filter needs an attribute")
			}
			get, args = r.getter(args[0], nil), args[1:]
		}
		if len(args) > 0 {
			test = r.withArguments(r.lib.tests, args, kwargs)
		}
		next := r.iterate(input)
		return func() (value.Value, bool) {
			for item := range next.all {
				if r.truth(test(get(item))) == keep {
					return item, true
				}
			}
			return nil, false
		}
	})
}

func batch(r *renderer, a []value.Value) value.Value {
	input, size, fill := a[0], r.positive(a[1]), a[2]
	return lazily(func() iterator {
		next := r.iterate(input)
		// Jinja yields a batch only once it has read the item after it.
		item, more := next()
		return func() (value.Value, bool) {
			var row []value.Value
			for ; more && len(row) < size; item, more = next() {
				row = r.push(row, item)
			}
			for fill != nil && len(row) > 0 && len(row) < size {
				row = r.push(row, fill)
			}
			return &value.List{Items: row}, len(row) > 0
		}
	})
}

func columns(r *renderer, a []value.Value) value.Value {
	input, count, fill := a[0], r.positive(a[1]), a[2]
	return lazily(func() iterator {
		items := r.list(input).Items
		size, longer := len(items)/count, len(items)%count
		return r.byIndex(func() int { return count }, func(i int) value.Value {
			column := r.list(value.Tuple(items[i*size+min(i, longer) : (i+1)*size+min(i+1, longer)]))
			if fill != nil && i >= longer {
				column.Items = r.push(column.Items, fill)
			}
			return column
		})
	})
}
