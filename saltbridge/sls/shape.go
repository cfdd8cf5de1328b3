package sls

import (
	"slices"

	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A shape carries what msgpack drops. It has a number for each list and dict,
// in the order of a walk from the top: one of these, or the place of the same
// object earlier in the walk, which is not entered again.
const (
	plainShape   = -1
	orderedShape = -2
)

// children calls visit with the key or index of each value that v holds, and
// where that value is kept.
func children(v value.Value, visit func(key value.Value, child *value.Value)) {
	var list []value.Value
	switch v := v.(type) {
	case *value.Dict:
		entries := v.Entries()
		for i := range entries {
			visit(entries[i].Key, &entries[i].Value)
		}
	case *value.List:
		list = v.Items
	case value.Tuple:
		list = v
	}
	for i := range list {
		visit(i, &list[i])
	}
}

// mutable reports whether v is a list or a dict, and so has an identity.
func mutable(v value.Value) bool {
	switch v.(type) {
	case *value.Dict, *value.List:
		return true
	}
	return false
}

func shapeOf(v value.Value) *value.List {
	shape, places := value.NewList(), map[value.Value]int{}
	var walk func(_ value.Value, at *value.Value)
	walk = func(_ value.Value, at *value.Value) {
		if mutable(*at) {
			if place, met := places[*at]; met {
				shape.Items = append(shape.Items, place)
				return
			}
			places[*at] = len(shape.Items)
			code := plainShape
			if d, ok := (*at).(*value.Dict); ok && d.Ordered {
				code = orderedShape
			}
			shape.Items = append(shape.Items, code)
		}
		children(*at, walk)
	}
	walk(nil, &v)
	return shape
}

// reshape gives v, fresh from the wire, its shape.
func reshape(v, shape value.Value) {
	codes := items(shape)
	// An object is entered here once it is complete, so that no cycle can form.
	built := make([]value.Value, len(codes))
	next := 0
	var walk func(_ value.Value, at *value.Value)
	walk = func(_ value.Value, at *value.Value) {
		if !mutable(*at) || next == len(codes) {
			children(*at, walk)
			return
		}
		place := next
		next++
		code, _ := codes[place].(int)
		if code >= 0 && code < place && built[code] != nil {
			*at = built[code]
			return
		}
		if d, ok := (*at).(*value.Dict); ok {
			d.Ordered = code == orderedShape
		}
		children(*at, walk)
		built[place] = *at
	}
	if len(codes) > 0 {
		walk(nil, &v)
	}
}

// A size is what a value costs.
type size struct {
	// nodes and text count its values and their text, with aliases expanded.
	nodes, text int
	// bytes estimates its memory.
	bytes int
	// aliased says that it holds some list or dict twice.
	aliased bool
	secret  bool
}

// Estimates of memory, with the slack that growing slices and maps leave.
const (
	dictBytes    = 64
	entryBytes   = 72
	indexedBytes = 48
	itemBytes    = 40
)

func dictSize(d *value.Dict) int {
	if d.Len() > 8 {
		return dictBytes + d.Len()*(entryBytes+indexedBytes)
	}
	return dictBytes + d.Len()*entryBytes
}

// measure looks for aliases only if there may be some, as that costs the most.
func measure(v value.Value, aliases bool) size {
	var m measurer
	if aliases {
		m.met = map[value.Value][2]int{}
	}
	m.add(v)
	return m.size
}

type measurer struct {
	size
	met map[value.Value][2]int
}

func (m *measurer) add(v value.Value) {
	noted := m.met != nil && mutable(v)
	if noted {
		if cost, ok := m.met[v]; ok {
			m.nodes, m.text, m.aliased = m.nodes+cost[0], m.text+cost[1], true
			return
		}
	}
	before := m.size
	m.nodes++
	switch v := v.(type) {
	case string:
		m.text, m.bytes = m.text+len(v), m.bytes+len(v)
	case value.Bytes:
		m.text, m.bytes = m.text+len(v), m.bytes+len(v)
	case value.Secret:
		m.secret = true
		m.add(v.Reveal())
	case value.Tuple:
		m.addItems(v)
	case *value.List:
		m.addItems(v.Items)
	case *value.Dict:
		m.bytes += dictSize(v)
		for _, e := range v.Entries() {
			m.add(e.Key)
			m.add(e.Value)
		}
	}
	if noted {
		m.met[v] = [2]int{m.nodes - before.nodes, m.text - before.text}
	}
}

func (m *measurer) addItems(list []value.Value) {
	m.bytes += (1 + len(list)) * itemBytes
	for _, item := range list {
		m.add(item)
	}
}

// twins groups the paths to each of the candidates that v holds more than once.
func twins(v value.Value, candidates map[value.Value]bool) [][]wire.Path {
	var groups [][]wire.Path
	var path wire.Path
	groupOf := map[value.Value]int{}
	var walk func(key value.Value, at *value.Value)
	walk = func(key value.Value, at *value.Value) {
		if !mutable(*at) {
			return
		}
		path = append(path, key)
		defer func() { path = path[:len(path)-1] }()
		if group, met := groupOf[*at]; met {
			groups[group] = append(groups[group], slices.Clone(path))
			return
		}
		if candidates[*at] {
			groupOf[*at] = len(groups)
			groups = append(groups, []wire.Path{slices.Clone(path)})
		}
		children(*at, walk)
	}
	children(v, walk)
	return slices.DeleteFunc(groups, func(paths []wire.Path) bool { return len(paths) < 2 })
}
