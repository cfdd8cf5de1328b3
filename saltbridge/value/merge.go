package value

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// A Strategy is one of Salt's ways to merge two dicts.
type Strategy int

// The strategies, as pillar_source_merging_strategy names them.
const (
	Recurse   Strategy = iota
	Overwrite          // a top-level key is replaced whole
	Aggregate          // the same, unless both values are results of this strategy
	Pairs              // "list": the first dict's keys, with both values in a list
)

// A Merger merges as salt.utils.dictupdate does. The zero Merger recurses and
// replaces lists. A Secret is a leaf, whatever it holds.
type Merger struct {
	Strategy Strategy
	// Lists appends the items that a list lacks, where it would be replaced.
	Lists bool
	// Writable, if set, gives the dict to change in place of each one that would be.
	Writable func(*Dict) *Dict
	// Step, if set, is told of the work done, and may stop it.
	Step func(n int) error
}

// NewMerger reads the arguments of dictupdate.merge. Like Salt, it recurses
// without merging lists for "none" and for a name that it does not know.
func NewMerger(strategy, renderer string, lists bool) Merger {
	switch strategy {
	case "smart":
		if renderer == "yamlex" || strings.HasSuffix(renderer, "|yamlex") || strings.HasPrefix(renderer, "yamlex_") {
			return Merger{Strategy: Aggregate}
		}
		return Merger{Lists: lists}
	case "recurse":
		return Merger{Lists: lists}
	case "overwrite":
		return Merger{Strategy: Overwrite, Lists: lists}
	case "aggregate":
		return Merger{Strategy: Aggregate}
	case "list":
		return Merger{Strategy: Pairs}
	}
	return Merger{}
}

// Python gives up at about this depth, and so does a merge of cyclic values.
const mergeDepth = 900

var errMergeDepth = errors.New("values nest too deeply to merge")

// Merge is dictupdate.merge. The result shares values with b, and Overwrite
// changes a, as in Salt.
func (m Merger) Merge(a, b *Dict) (*Dict, error) {
	switch m.Strategy {
	case Pairs:
		return pairs(a, b), nil
	case Aggregate:
		return aggregate(a, b), nil
	case Overwrite:
		ReplaceShared(a, b)
	case Recurse:
	}
	return m.Update(DeepCopy(a).(*Dict), b)
}

// ReplaceShared gives each key of a that b has too the value that it has in b.
func ReplaceShared(a, b *Dict) {
	for _, e := range b.Entries() {
		if a.Find(e.Key) >= 0 {
			a.Put(e)
		}
	}
}

// Update is dictupdate.update: it merges upd into dest in place, so a dict that
// dest holds twice changes in both places. It ignores Strategy.
func (m Merger) Update(dest, upd *Dict) (*Dict, error) { return m.update(dest, upd, 0) }

func (m Merger) update(dest, upd *Dict, depth int) (*Dict, error) {
	if depth > mergeDepth {
		return nil, errMergeDepth
	}
	if m.Writable != nil {
		dest = m.Writable(dest)
	}
	entries := upd.Entries()
	err := m.step(1 + len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		e := entries[i]
		old, _ := dest.Get(e.Key)
		if e.Value, err = m.combine(old, e.Value, depth); err == nil {
			dest.Put(e)
		}
	}
	return dest, err
}

func (m Merger) combine(old, v Value, depth int) (Value, error) {
	dict, isDict := v.(*Dict)
	switch old := old.(type) {
	case *Dict:
		if isDict {
			return m.update(old, dict, depth+1)
		}
	case *List:
		if list, ok := v.(*List); ok && m.Lists {
			return m.extend(old, list)
		}
	}
	return v, nil
}

func (m Merger) extend(old, more *List) (*List, error) {
	merged := DeepCopy(old).(*List)
	had := merged.Items
	for _, item := range more.Items {
		var err error
		if !slices.ContainsFunc(had, func(other Value) bool { return m.equal(item, other, 0, &err) }) {
			merged.Items = append(merged.Items, item)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// equal is Python's test for list membership. It sees through secrets, which
// Salt holds as plain values.
func (m Merger) equal(a, b Value, depth int, err *error) bool {
	if *err == nil {
		*err = m.step(1)
	}
	if depth > mergeDepth {
		*err = errMergeDepth
	}
	if *err != nil {
		return false
	}
	inner := func(a, b Value) bool { return m.equal(a, b, depth+1, err) }
	b = Revealed(b)
	switch a := Revealed(a).(type) {
	case *List:
		b, ok := b.(*List)
		return ok && slices.EqualFunc(a.Items, b.Items, inner)
	case Tuple:
		b, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, b, inner)
	case *Dict:
		b, ok := b.(*Dict)
		if ok && a.Ordered && b.Ordered {
			return slices.EqualFunc(a.Entries(), b.Entries(), func(x, y Entry) bool { return inner(x.Key, y.Key) && inner(x.Value, y.Value) })
		}
		return ok && a.Len() == b.Len() && !slices.ContainsFunc(a.Entries(), func(e Entry) bool {
			other, found := b.Get(e.Key)
			return !found || !inner(e.Value, other)
		})
	case float64:
		// YAML makes one NaN object, and an object is a member by identity.
		if other, ok := b.(float64); ok && math.IsNaN(a) {
			return math.IsNaN(other)
		}
		return Equal(a, b)
	default:
		return Equal(a, b)
	}
}

func (m Merger) step(n int) error {
	if m.Step == nil {
		return nil
	}
	return m.Step(n)
}

func pairs(a, b *Dict) *Dict {
	merged := NewDict(a.Len())
	for _, e := range a.Entries() {
		if other, ok := b.Get(e.Key); ok {
			e.Value = NewList(e.Value, other)
		}
		merged.Put(e)
	}
	return merged
}

// aggregate is yamlex's merge of two values that are marked as aggregates.
func aggregate(a, b *Dict) *Dict {
	merged := aggregateInto(a.Clone(), a, b)
	merged.aggregated, merged.Ordered = true, true
	return merged
}

func aggregateInto(merged, a, b *Dict) *Dict {
	for _, e := range b.Entries() {
		old, _ := a.Get(e.Key)
		inA, okA := old.(*Dict)
		inB, okB := e.Value.(*Dict)
		switch {
		case okA && okB && inA.aggregated && inB.aggregated:
			e.Value = aggregate(inA, inB)
		case okA && okB && inA != inB:
			e.Value = aggregateInto(inB.Clone(), inA, inB)
		}
		merged.Put(e)
	}
	return merged
}
