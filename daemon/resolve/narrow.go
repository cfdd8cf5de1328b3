package resolve

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/model"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/sls"
)

// A Narrower cuts stacks down to what a comparison needs. Minions that differ
// only in other keys then have stacks of one ID, and can share the work. It
// keeps what it has cut, so it is for one job. The zero Narrower is ready, and
// is safe for concurrent use.
type Narrower struct {
	layers sync.Map // from cut to *layer
}

type cut struct {
	layer *layer
	wanted
}

// wanted names some first keys: those that two stacks declare, and a sorted list of others.
type wanted struct {
	was, will *declared
	others    string
}

// Narrow returns two stacks with only the records under the first keys at which they or their
// files differ, that are declared, or that take part in a reference. Resolved over those files,
// they give the same errors and the same Diff as the whole stacks.
func (n *Narrower) Narrow(was, will *Stack, filesWas, filesWill *sls.Result) (*Stack, *Stack) {
	heads := Heads{}
	heads.addReferences(filesWas)
	if filesWas != filesWill {
		heads.addReferences(filesWill)
		for _, d := range Diff(filesWas.Pillar, filesWill.Pillar, true) {
			heads[d.Path[0]] = true
		}
	}
	differingHeads(was.layers, will.layers, heads)
	w := wanted{was.declared, will.declared, heads.String()}
	keeps := func(head string) bool { return heads[head] || was.declared.heads[head] || will.declared.heads[head] }
	return n.only(was, w, keeps), n.only(will, w, keeps)
}

func differingHeads(a, b []*layer, heads Heads) {
	a, b = trimCommon(a, b, func(x, y *layer) bool { return x.digest == y.digest })
	var parts []part
	if len(a) == 1 && len(b) == 1 {
		was, will := trimCommon(a[0].parts, b[0].parts, func(x, y part) bool { return x.from.Record == y.from.Record })
		parts = slices.Concat(was, will)
	} else {
		for _, l := range slices.Concat(a, b) {
			parts = append(parts, l.parts...)
		}
	}
	for _, p := range parts {
		heads[head(p.from.Record.Name)] = true
	}
}

// trimCommon drops what a and b both begin or end with.
func trimCommon[T any](a, b []T, same func(T, T) bool) ([]T, []T) {
	for len(a) > 0 && len(b) > 0 && same(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && same(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

func (n *Narrower) only(s *Stack, w wanted, keeps func(head string) bool) *Stack {
	narrow := *s
	narrow.layers = nil
	for _, l := range s.layers {
		if kept := n.cutLayer(l, w, keeps); kept != nil {
			narrow.layers = append(narrow.layers, kept)
		}
	}
	return narrow.finished()
}

func (n *Narrower) cutLayer(l *layer, w wanted, keeps func(head string) bool) *layer {
	if l.perMinion {
		return l.only(keeps) // No other minion has this layer.
	}
	known, ok := n.layers.Load(cut{l, w})
	if !ok {
		known, _ = n.layers.LoadOrStore(cut{l, w}, l.only(keeps))
	}
	return known.(*layer)
}

func (l *layer) only(keeps func(head string) bool) *layer {
	kept, own := &layer{damaged: l.damaged, project: l.project}, false
	for i, p := range l.parts {
		if r := p.from.Record; keeps(head(r.Name)) {
			kept.add(p, l.serials[i])
			own = own || r.Origin != nil
		}
	}
	// All minions' records of a per-minion secret have one serial, and only l's digest tells them apart.
	if kept = kept.finished(); own {
		kept.digest = sha256.Sum256(slices.Concat(kept.digest[:], l.digest[:]))
	}
	return kept
}

// Only returns s with only the records under heads, and under the declared keys.
func (n *Narrower) Only(s *Stack, heads Heads) *Stack {
	return n.only(s, wanted{s.declared, nil, heads.String()}, func(head string) bool { return heads[head] || s.declared.heads[head] })
}

// Heads is a set of top-level keys.
type Heads map[string]bool

// HeadsFor returns the top-level keys that the value of name, and the references to it, can depend on.
func HeadsFor(files *sls.Result, name string) Heads {
	heads := Heads{head(name): true}
	heads.addReferences(files)
	return heads
}

// addReferences adds the keys that a reference reads, and those whose values have one.
func (h Heads) addReferences(files *sls.Result) {
	if len(files.References) == 0 {
		return
	}
	for _, r := range files.References {
		if r.Set == "" {
			h[head(r.Key)] = true
		}
	}
	for _, e := range files.Pillar.Entries() {
		if crossref.MayBeInEntry(e) {
			h[KeyText(e.Key)] = true
		}
	}
}

func (h Heads) String() string { return strings.Join(slices.Sorted(maps.Keys(h)), model.Separator) }
