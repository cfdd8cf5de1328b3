package resolve

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/model"
	"pillard/saltbridge/value"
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

// Narrow returns two stacks with only the records under the first keys at which
// they or their files differ, or that are declared. Resolved over those files,
// they give the same errors and the same Diff as the whole stacks.
func (n *Narrower) Narrow(was, will *Stack, filesWas, filesWill *value.Dict) (*Stack, *Stack) {
	// A reference can read any key, and a layer with per-minion records is shared with no one.
	if was.referring || will.referring || slices.ContainsFunc(slices.Concat(was.layers, will.layers), func(l *layer) bool { return l.perMinion }) {
		return was, will
	}
	heads := map[string]bool{}
	if filesWas != filesWill {
		for _, d := range Diff(filesWas, filesWill, true) {
			heads[d.Path[0]] = true
		}
	}
	differingHeads(was.layers, will.layers, heads)
	w := wanted{was.declared, will.declared, strings.Join(slices.Sorted(maps.Keys(heads)), model.Separator)}
	keeps := func(head string) bool { return heads[head] || was.declared.heads[head] || will.declared.heads[head] }
	return n.only(was, w, keeps), n.only(will, w, keeps)
}

func differingHeads(a, b []*layer, heads map[string]bool) {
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
	narrow := &Stack{index: s.index, scope: s.scope, groups: s.groups, declared: s.declared}
	for _, l := range s.layers {
		known, ok := n.layers.Load(cut{l, w})
		if !ok {
			known, _ = n.layers.LoadOrStore(cut{l, w}, l.only(keeps))
		}
		if kept := known.(*layer); kept != nil {
			narrow.layers = append(narrow.layers, kept)
		}
	}
	return narrow.finished()
}

func (l *layer) only(keeps func(head string) bool) *layer {
	kept := &layer{damaged: l.damaged, project: l.project}
	for i, p := range l.parts {
		if keeps(head(p.from.Record.Name)) {
			kept.add(p, l.serials[i])
		}
	}
	return kept.finished()
}

// Only returns s with only the records under the first key of name, and under the declared keys.
// It gives the same value for name as the whole stack.
func (n *Narrower) Only(s *Stack, name string) *Stack {
	if s.referring || slices.ContainsFunc(s.layers, func(l *layer) bool { return l.perMinion }) {
		return s
	}
	first := head(name)
	return n.only(s, wanted{s.declared, nil, first}, func(head string) bool { return head == first || s.declared.heads[head] })
}
