package jinja

import "pillard/saltbridge/value"

// saltSetFilters give a list for lists, but a set for tuples, text and generators.
func saltSetFilters() methods {
	return methods{
		"unique": unary(func(r *renderer, v value.Value) value.Value {
			if r.hashable(v) {
				return r.newSet(v)
			}
			return r.unique(v)
		}),
		"union":                setOperation(func(_, _ bool) bool { return true }, true),
		"intersect":            setOperation(func(inA, inB bool) bool { return inA && inB }, false),
		"difference":           setOperation(func(inA, inB bool) bool { return inA && !inB }, false),
		"symmetric_difference": setOperation(func(inA, inB bool) bool { return inA != inB }, true),
	}
}

// hashable is isinstance(v, Hashable), by which Salt's filters choose between a set and a list.
func (r *renderer) hashable(v value.Value) bool {
	switch v := v.(type) {
	case *value.List, *set:
		return false
	case *value.Dict:
		if !v.Ordered {
			return false
		}
	case *view:
		return v.kind == "values"
	case value.Tuple, markup, *generator, *span, *undefined:
		return true
	}
	if !isScalar(v) {
		r.refuse("whether this value is hashable")
	}
	return true
}

func (r *renderer) newSet(v value.Value) *set {
	s := &set{&value.Dict{}}
	for _, item := range r.items(v) {
		r.setItem(s.members, item, nil)
	}
	return s
}

// members answers "in" for a growing list, without a search for each string.
type members struct {
	*renderer
	texts  map[string]bool
	others []value.Value
}

func (m *members) has(v value.Value) bool {
	if s, ok := asText(v); ok && m.texts[s] {
		return true
	}
	m.payForScalar(m.forComparison(v))
	return m.position(m.others, v) >= 0
}

func (m *members) add(v value.Value) {
	m.grow(entryBytes)
	if s, ok := asText(v); ok {
		m.texts[s] = true
	} else {
		m.others = append(m.others, v)
	}
}

func (r *renderer) membersOf(items []value.Value) *members {
	m := &members{renderer: r, texts: map[string]bool{}}
	for _, item := range items {
		m.add(item)
	}
	return m
}

func (r *renderer) unique(v value.Value) *value.List {
	seen, out := r.membersOf(nil), &value.List{}
	for _, item := range r.items(v) {
		if !seen.has(item) {
			seen.add(item)
			out.Items = r.push(out.Items, item)
		}
	}
	return out
}

// setOperation keeps some items of its first input or, with both, of the two.
func setOperation(keeps func(inA, inB bool) bool, both bool) *builtin {
	return def("lst2", func(r *renderer, a []value.Value) value.Value {
		x, y := a[0], a[1]
		sets := r.hashable(x) && r.hashable(y)
		if sets {
			x, y = r.list(r.newSet(x).members), r.list(r.newSet(y).members)
		}
		candidates, inY := x, func(v value.Value) bool { return r.contains(y, v) }
		if list, ok := y.(*value.List); ok {
			inY = r.membersOf(list.Items).has
		}
		inX := func(value.Value) bool { return true }
		if both {
			candidates, inX = r.concatenate(x, y), r.membersOf(r.items(x)).has
		}
		kept := &value.List{}
		for v := range r.iterate(candidates).all {
			// Which of 1, 1.0 and True a set keeps depends on the sets' sizes.
			if sets && !is[string](v) && (!is[int](v) || r.anyItem(y, func(v value.Value) bool { return !is[int](v) && !is[string](v) })) {
				r.refuse("a set of such values")
			}
			if keeps(inX(v), inY(v)) {
				kept.Items = r.push(kept.Items, v)
			}
		}
		if sets {
			return r.newSet(kept)
		}
		return r.unique(kept)
	})
}
