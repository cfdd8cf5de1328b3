package jinja

import (
	"slices"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// An iterator returns the next item, or false at its end.
type iterator func() (value.Value, bool)

// all ranges over what is left.
func (next iterator) all(yield func(value.Value) bool) {
	for {
		if item, ok := next(); !ok || !yield(item) {
			return
		}
	}
}

// A generator computes its items when asked, and gives each only once.
type generator struct {
	start   func() iterator
	next    iterator
	running bool
	done    bool
	// borrows says that its lists are not made in passing, but live elsewhere.
	borrows bool
	// retries says that, like zip, it reads its inputs again when asked after its end.
	retries bool
}

func (*generator) TypeName() string { return "generator" }

// lazily calls start when the first item is wanted.
func lazily(start func() iterator) *generator { return &generator{start: start} }

func (r *renderer) resume(g *generator) (value.Value, bool) {
	if g.done {
		return nil, false
	}
	if g.running {
		r.fail("a generator needs its own items")
	}
	r.enter()
	g.running = true
	if g.next == nil {
		g.next = g.start()
	}
	item, ok := g.next()
	g.running, g.done = false, !ok && !g.retries
	r.leave()
	return item, ok
}

// byIndex yields at(0), at(1) and so on while they are below what length then is.
func (r *renderer) byIndex(length func() int, at func(int) value.Value) iterator {
	i := 0
	return func() (value.Value, bool) {
		r.step(1)
		if i < 0 || i >= length() {
			i = -1
			return nil, false
		}
		i++
		return at(i - 1), true
	}
}

func (r *renderer) iterate(v value.Value) iterator {
	switch v := v.(type) {
	case *value.List:
		return r.byIndex(func() int { return len(v.Items) }, func(i int) value.Value { return v.Items[i] })
	case value.Tuple, *group, *span, value.Bytes:
		length := r.length(v)
		return r.byIndex(func() int { return length }, func(i int) value.Value { return r.index(v, i) })
	case *value.Dict:
		return r.iterateView(&view{"keys", v}, false)
	case *view:
		return r.iterateView(v, false)
	case *generator:
		return func() (value.Value, bool) { return r.resume(v) }
	case string, markup:
		rest := r.text(v)
		return func() (value.Value, bool) {
			r.step(1)
			_, size := utf8.DecodeRuneInString(rest)
			char := rest[:size]
			rest = rest[size:]
			return char, size > 0
		}
	case *set:
		if v.members.Len() > 1 {
			r.refuse("the order of a set")
		}
		return r.iterate(v.members)
	case *undefined:
		if v.lenient {
			return r.iterate(value.Tuple{})
		}
	}
	r.misuse("looped over", v)
	return nil
}

func (r *renderer) iterateView(v *view, backwards bool) iterator {
	d := v.dict
	if backwards && r.isPillar(d) {
		r.refuse("reversing the pillar")
	}
	length, removals := d.Len(), r.removals[d]
	return r.byIndex(func() int {
		if d.Len() != length || r.removals[d] != removals {
			r.fail("a dict changed its keys during a loop over it")
		}
		return length
	}, func(i int) value.Value {
		if backwards {
			i = length - 1 - i
		}
		switch e := &d.Entries()[i]; v.kind {
		case "keys":
			return e.Key
		case "values":
			return e.Value
		default:
			r.grow(2 * slotBytes)
			return value.Tuple{e.Key, e.Value}
		}
	})
}

// backwards is Python's reversed, or nil where that does not take v.
func (r *renderer) backwards(v value.Value) iterator {
	switch v := v.(type) {
	case *value.Dict:
		return r.iterateView(&view{"keys", v}, true)
	case *view:
		return r.iterateView(v, true)
	case *value.List, value.Tuple, *group, *span, value.Bytes, string, markup:
		length := r.length(v)
		return r.byIndex(func() int { return length }, func(i int) value.Value {
			if r.length(v) < length {
				r.refuse("a list that shrinks while it is reversed")
			}
			return r.index(v, length-1-i)
		})
	case *generator, *set:
	default:
		r.misuse("reversed", v)
	}
	return nil
}

func (r *renderer) drain(next iterator) []value.Value {
	var items []value.Value
	for item := range next.all {
		items = r.push(items, item)
	}
	return items
}

// items returns all items of v, which the caller must not change.
func (r *renderer) items(v value.Value) []value.Value {
	if items, ok := asItems(v); ok {
		r.step(len(items))
		return slices.Clip(items)
	}
	return r.drain(r.iterate(v))
}

// list is Python's list(v).
func (r *renderer) list(v value.Value) *value.List {
	if items, ok := asItems(v); ok {
		return &value.List{Items: append(r.newItems(len(items)), items...)}
	}
	return &value.List{Items: r.items(v)}
}

// inAnyOrder lets a set be read by what does not mind its order.
func inAnyOrder(v value.Value) value.Value {
	if s, ok := v.(*set); ok {
		return s.members
	}
	return v
}

// iterable reports whether Python's iter takes v.
func (r *renderer) iterable(v value.Value) bool {
	switch v.(type) {
	case nil, bool, int, float64, *macro, *module, *namespace, *bound:
		return false
	case *value.Dict, *view, *set:
		return true
	}
	return !isNumber(v) && r.iterate(v) != nil
}

// anyItem reads items of v until one passes.
func (r *renderer) anyItem(v value.Value, passes func(value.Value) bool) bool {
	for item := range r.iterate(v).all {
		if passes(item) {
			return true
		}
	}
	return false
}
