package sls

import "pillard/saltbridge/value"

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
