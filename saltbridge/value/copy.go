package value

import (
	"math"
	"math/big"
	"slices"
)

// DeepCopy is Python's copy.deepcopy: a list or dict that v holds twice is
// held twice by the copy, and cycles stay cycles.
func DeepCopy(v Value) Value { return MapLeaves(v, nil) }

// MapLeaves is DeepCopy with each value that is no list, tuple or dict put
// through leaf. Keys stay as they are.
func MapLeaves(v Value, leaf func(Value) Value) Value {
	c := copier{leaf: leaf}
	return c.copy(v)
}

type copier struct {
	leaf   func(Value) Value
	copies map[Value]Value
}

func (c *copier) copy(v Value) Value {
	switch old := v.(type) {
	case *Dict:
		if done, ok := c.copies[v]; ok {
			return done
		}
		d := old.Clone()
		c.note(v, d)
		for i := range d.entries {
			d.entries[i].Value = c.copy(d.entries[i].Value)
		}
		return d
	case *List:
		if done, ok := c.copies[v]; ok {
			return done
		}
		list := &List{}
		c.note(v, list)
		list.Items = c.items(old.Items)
		return list
	case Tuple:
		return Tuple(c.items(old))
	}
	if c.leaf != nil {
		return c.leaf(v)
	}
	return v
}

func (c *copier) note(old, fresh Value) {
	if c.copies == nil {
		c.copies = map[Value]Value{}
	}
	c.copies[old] = fresh
}

func (c *copier) items(old []Value) []Value {
	items := make([]Value, len(old))
	for i, item := range old {
		items[i] = c.copy(item)
	}
	return items
}

// Identical reports whether a and b have the same types, order and values at
// every depth. One of them must be free of cycles.
func Identical(a, b Value) bool {
	switch a := a.(type) {
	case nil, bool, int, string, Bytes:
		return a == b
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case *big.Int:
		b, ok := b.(*big.Int)
		return ok && a.Cmp(b) == 0
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, Identical))
	case Tuple:
		b, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, b, Identical)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && (a == b || slices.EqualFunc(a.Entries(), b.Entries(), func(x, y Entry) bool {
			return Identical(x.Key, y.Key) && Identical(x.Value, y.Value)
		}))
	case Secret:
		b, ok := b.(Secret)
		return ok && Identical(a.Reveal(), b.Reveal())
	}
	return false
}
