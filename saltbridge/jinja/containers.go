package jinja

import (
	"math"

	"pillard/saltbridge/value"
)

func (r *renderer) newItems(capacity int) []value.Value {
	r.grow(product(capacity, slotBytes) + slotBytes)
	return make([]value.Value, 0, capacity)
}

func (r *renderer) push(items []value.Value, more ...value.Value) []value.Value {
	r.grow(len(more) * slotBytes)
	return append(items, more...)
}

// walk visits v and all that its lists, tuples and dicts hold, at the budget's expense.
func (r *renderer) walk(v value.Value, depth int, visit func(value.Value)) {
	r.nest(depth)
	visit(v)
	if d, ok := v.(*value.Dict); ok {
		for _, e := range d.Entries() {
			r.walk(e.Key, depth+1, visit)
			r.walk(e.Value, depth+1, visit)
		}
	}
	items, _ := asItems(v)
	for _, item := range items {
		r.walk(item, depth+1, visit)
	}
}

// checkPlain makes sure that other packages can be given v.
func (r *renderer) checkPlain(v value.Value) { r.walk(v, 0, r.checkOne) }

func (r *renderer) checkOne(v value.Value) {
	if !isScalar(v) && !isContainer(v) {
		r.misuse("passed on", v)
	}
}

// copy returns a tree like v that shares nothing. If leaf is given, it replaces
// keys and scalars, and tuples become lists, as in Salt's data.decode.
func (r *renderer) copy(v value.Value, depth int, leaf func(value.Value) value.Value) value.Value {
	r.nest(depth)
	if d, ok := v.(*value.Dict); ok {
		r.grow(entryBytes)
		copied := value.NewDict(d.Len())
		for _, e := range d.Entries() {
			r.setItem(copied, r.copy(e.Key, depth+1, leaf), r.copy(e.Value, depth+1, leaf))
		}
		return copied
	}
	items, ok := asItems(v)
	switch {
	case !ok && leaf == nil:
		return v
	case !ok:
		return leaf(v)
	}
	copies := r.newItems(len(items))
	for _, item := range items {
		copies = append(copies, r.copy(item, depth+1, leaf))
	}
	if leaf == nil && is[value.Tuple](v) {
		return value.Tuple(copies)
	}
	return &value.List{Items: copies}
}

// key checks that v can be looked up in a dict.
func (r *renderer) key(v value.Value) value.Value {
	if s, ok := v.(string); ok {
		r.scan(len(s))
		return v
	}
	v = unmarked(v)
	r.walk(v, 0, func(v value.Value) {
		if f, ok := v.(float64); ok && math.IsNaN(f) || !isScalar(v) && !is[value.Tuple](v) {
			r.misuse("used as a key", v)
		}
		r.payForScalar(v)
	})
	return v
}

func (r *renderer) setItem(d *value.Dict, key, v value.Value) {
	if is[markup](key) {
		r.refuse("markup as a key")
	}
	r.grow(entryBytes)
	d.Set(r.key(key), v)
}
