package value

import (
	"iter"
	"maps"
	"slices"
)

// Below this many entries a scan beats a map.
const indexFrom = 9

// Dict is Python's dict: it keeps insertion order, and keys that Python holds
// equal are one key. Keys must be Hashable. The zero Dict is empty, and a nil
// *Dict reads as empty. Reads may run concurrently.
type Dict struct {
	entries []Entry
	index   map[any]int
	view    *View

	// Ordered marks Python's OrderedDict, which prints and dumps unlike a dict.
	Ordered bool
	// aggregated marks the result of a merge by the aggregate strategy.
	aggregated bool
}

// An Entry is one item of a Dict.
type Entry struct {
	Key, Value Value
	// Line is where the key stood in the text that it was read from, or 0.
	Line int
}

// NewDict returns an empty dict with room for size entries.
func NewDict(size int) *Dict { return &Dict{entries: make([]Entry, 0, size)} }

// DictOf returns the dict of alternating keys and values.
func DictOf(pairs ...Value) *Dict {
	d := NewDict(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

// Len returns the number of entries.
func (d *Dict) Len() int { return len(d.Entries()) }

// Entries returns the dict's own entries. A caller that owns the dict may
// assign to their Value and Line, never to their Key.
func (d *Dict) Entries() []Entry {
	if d == nil {
		return nil
	}
	if d.view != nil {
		d.view.readAll()
	}
	return d.entries
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for _, e := range d.Entries() {
			if !yield(e.Key, e.Value) {
				return
			}
		}
	}
}

// Find returns the position of key in Entries, or -1.
func (d *Dict) Find(key Value) int {
	switch {
	case d == nil:
		return -1
	case d.view != nil:
		return d.view.read(key)
	}
	return d.find(key)
}

func (d *Dict) find(key Value) int {
	if d.index != nil {
		if i, ok := d.index[hashKey(key)]; ok {
			return i
		}
		return -1
	}
	if name, ok := key.(string); ok {
		for i := range d.entries {
			if other, ok := d.entries[i].Key.(string); ok && other == name {
				return i
			}
		}
		return -1
	}
	return slices.IndexFunc(d.entries, func(e Entry) bool { return Equal(key, e.Key) })
}

// Get returns the value of key, and whether there is one.
func (d *Dict) Get(key Value) (Value, bool) {
	if i := d.Find(key); i >= 0 {
		return d.entries[i].Value, true
	}
	return nil, false
}

// Set is Python's d[key] = v: a key that exists keeps its place.
func (d *Dict) Set(key, v Value) { d.Put(Entry{Key: key, Value: v}) }

// Put is Set for an entry that has a line.
func (d *Dict) Put(e Entry) {
	if i := d.Find(e.Key); i >= 0 {
		d.entries[i].Value, d.entries[i].Line = e.Value, e.Line
		return
	}
	d.entries = append(d.entries, e)
	switch last := len(d.entries) - 1; {
	case d.index != nil:
		d.index[hashKey(e.Key)] = last
	case last >= indexFrom:
		d.index = make(map[any]int, cap(d.entries))
		d.indexTail(0)
	}
}

// Delete removes key and returns the value that it had.
func (d *Dict) Delete(key Value) (Value, bool) {
	i := d.Find(key)
	if i < 0 {
		return nil, false
	}
	old := d.Entries()[i].Value
	d.entries = slices.Delete(d.entries, i, i+1)
	if d.index != nil {
		delete(d.index, hashKey(key))
		d.indexTail(i)
	}
	return old, true
}

func (d *Dict) indexTail(from int) {
	for i := from; i < len(d.entries); i++ {
		d.index[hashKey(d.entries[i].Key)] = i
	}
}

// Clear removes every entry.
func (d *Dict) Clear() {
	if d.view != nil {
		d.view.readAll()
	}
	d.entries, d.index = nil, nil
}

// Clone is Python's d.copy(): a new dict of the same values.
func (d *Dict) Clone() *Dict {
	if d == nil {
		return &Dict{}
	}
	entries := slices.Clone(d.Entries())
	return &Dict{entries: entries, index: maps.Clone(d.index), Ordered: d.Ordered, aggregated: d.aggregated}
}
