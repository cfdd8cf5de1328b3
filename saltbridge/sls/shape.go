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
	d, _ := v.(*value.Dict)
	entries := d.Entries()
	for i := range entries {
		visit(entries[i].Key, &entries[i].Value)
	}
	list, _ := value.Items(v)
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

// aliases groups the paths to each of the candidates that v holds more than once.
func aliases(v value.Value, candidates map[value.Value]bool) [][]wire.Path {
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
