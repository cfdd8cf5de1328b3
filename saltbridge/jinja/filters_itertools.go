package jinja

import (
	"slices"

	"pillard/saltbridge/value"
)

func itertoolsFilters() methods {
	m := methods{
		"zip": variadic(func(r *renderer, a []value.Value) value.Value { return r.zip(a, missing{}) }),
		"zip_longest": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			return r.zip(a, r.onlyKeyword(kwargs, "fillvalue", nil))
		}),
		"compress": def("selectors", func(r *renderer, a []value.Value) value.Value {
			pairs := r.zip(a, missing{}).next
			return &generator{retries: true, next: func() (value.Value, bool) {
				for pair := range pairs.all {
					if r.truth(r.index(pair, 1)) {
						return r.index(pair, 0), true
					}
				}
				return nil, false
			}}
		}),
		"product": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			var pools [][]value.Value
			for _, v := range a {
				pools = append(pools, r.list(v).Items)
			}
			count := product(len(pools), r.positive(r.onlyKeyword(kwargs, "repeat", 1)))
			r.grow(product(count, slotBytes))
			pool := func(i int) []value.Value { return pools[i%len(pools)] }
			return r.choices(count, pool, func([]int, int) bool { return true })
		}),
		"permutations": chooser(func(chosen []int, next int) bool { return !slices.Contains(chosen, next) }, missing{}),
		"combinations": chooser(func(chosen []int, next int) bool { return len(chosen) == 0 || next > chosen[len(chosen)-1] }),
		"combinations_with_replacement": chooser(func(chosen []int, next int) bool {
			return len(chosen) == 0 || next >= chosen[len(chosen)-1]
		}),
	}
	for name, b := range m {
		m[name] = passingUndefined(b)
	}
	return m
}

// zip ends with its longest input or, if fill is missing, with its shortest.
func (r *renderer) zip(inputs []value.Value, fill value.Value) *generator {
	var all []iterator
	for _, v := range inputs {
		all = append(all, r.iterate(v))
	}
	return &generator{retries: is[missing](fill), next: func() (value.Value, bool) {
		row, more := r.newItems(len(all)), false
		for i, next := range all {
			item, ok := next()
			if !ok {
				if is[missing](fill) {
					return nil, false
				}
				item, all[i] = fill, exhausted
			}
			row, more = append(row, item), more || ok
		}
		return value.Tuple(row), more
	}}
}

func chooser(allows func(chosen []int, next int) bool, size ...value.Value) *builtin {
	return def("r", func(r *renderer, a []value.Value) value.Value {
		pool := r.list(a[0]).Items
		if is[missing](a[1]) {
			a[1] = len(pool)
		}
		return r.choices(r.positive(a[1]), func(int) []value.Value { return pool }, allows)
	}, size...)
}

// choices yields, in order, each way to take one allowed item from each of so many pools.
func (r *renderer) choices(pools int, pool func(int) []value.Value, allows func(chosen []int, next int) bool) *generator {
	var chosen []int
	next := 0
	return &generator{next: func() (value.Value, bool) {
		for {
			r.step(1 + len(chosen))
			switch depth := len(chosen); {
			case depth == pools:
				row := r.newItems(pools)
				for i, at := range chosen {
					row = append(row, pool(i)[at])
				}
				chosen, next = chosen[:depth-1], chosen[depth-1]+1
				return value.Tuple(row), true
			case next == len(pool(depth)):
				if depth == 0 {
					return nil, false
				}
				chosen, next = chosen[:depth-1], chosen[depth-1]+1
			case allows(chosen, next):
				chosen, next = append(chosen, next), 0
			default:
				next++
			}
		}
	}}
}
