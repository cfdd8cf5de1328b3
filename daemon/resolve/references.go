package resolve

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A referredSet is a set that the files name in salt['pillard.ref'], whether or not it is attached.
type referredSet struct {
	name   string
	exists bool
	layers []*layer
}

// referringKey names a stack and a compile's result.
type referringKey struct {
	stack *Stack
	base  uint64
}

// For returns s with the sets that base refers to, so that its ID and Referred cover them too.
// Whoever caches by a stack's ID what it gives over base must call For first.
func (s *Stack) For(base *sls.Result) *Stack {
	if len(base.References) == 0 || s.forResult != 0 && s.forResult == base.ID {
		return s
	}
	key := referringKey{s, base.ID}
	cacheable := s.index != nil && base.ID != 0
	if cacheable {
		if known, ok := s.index.referring.Get(key); ok {
			return known
		}
	}
	keys := map[string][]string{}
	for _, r := range base.References {
		if r.Set != "" {
			keys[r.Set] = append(keys[r.Set], r.Key)
		}
	}
	with := *s.Referring(slices.Sorted(maps.Keys(keys)))
	with.forResult, with.wanted = base.ID, nil
	for _, set := range with.referred {
		overlapping := overlaps(set.records())
		for _, name := range keys[set.name] {
			with.wanted = append(with.wanted, overlapping(name)...)
		}
	}
	if cacheable {
		s.index.referring.Add(key, &with)
	}
	return &with
}

// Referring returns s with some sets, in sorted order, as those that its files refer to.
func (s *Stack) Referring(sets []string) *Stack {
	if slices.Equal(sets, s.ReferredSets()) {
		return s
	}
	with := &Stack{index: s.index, scope: s.scope, groups: s.groups, layers: s.layers, declared: s.declared}
	for _, name := range sets {
		set := referredSet{name: name, exists: s.groups.sets[name] != nil}
		if set.exists {
			set.layers = s.index.layersOf(model.InSet(name), s.scope)
		}
		with.referred = append(with.referred, set)
	}
	return with.finished()
}

// OnlyReferred returns s without its layers and declarations, for a pillar that has those already.
func (s *Stack) OnlyReferred() *Stack {
	only := *s
	only.layers, only.declared = nil, &declared{}
	return only.finished()
}

// ReferredSets names the sets that the stack's files refer to.
func (s *Stack) ReferredSets() (names []string) {
	for _, set := range s.referred {
		names = append(names, set.name)
	}
	return names
}

// Referred returns the records that set= references read, after For. One may be there twice.
func (s *Stack) Referred() []*model.Record { return s.wanted }

// AppendReferred adds to a digest's input what changes whenever a record of the referred sets does, and is the same after a restart.
func (s *Stack) AppendReferred(text []byte) []byte {
	for _, set := range s.referred {
		for _, r := range set.records() {
			text = fmt.Appendf(text, "%q %d", r.Key(), r.Time.UnixNano())
			if r.Origin != nil {
				text = fmt.Append(text, value.Revealed(r.Value.V))
			}
		}
	}
	return text
}

func (set referredSet) records() (all []*model.Record) {
	for _, l := range set.layers {
		for _, p := range l.parts {
			all = append(all, p.from.Record)
		}
	}
	return all
}

// A setReader answers the set= references of one merge.
type setReader struct {
	in   Input
	sets map[string]*mergedSet
}

type mergedSet struct {
	values value.Value
	// failed holds the records whose values can't be had, and damaged fails every key.
	failed  map[*model.Record]error
	damaged error
}

func (s *Stack) newSetReader(in Input) setReader {
	reader, wanted := setReader{in, map[string]*mergedSet{}}, map[*model.Record]bool{}
	for _, r := range s.wanted {
		wanted[r] = true
	}
	for _, set := range s.referred {
		if !set.exists {
			continue
		}
		m := &mergedSet{failed: map[*model.Record]error{}}
		parts := []part{{from: &Origin{}, v: &value.Dict{}}}
		for _, l := range set.layers {
			if len(l.damaged) > 0 {
				m.damaged = errors.New(l.damaged[0])
			}
			for _, p := range l.parts {
				if r := p.from.Record; wanted[r] {
					var err error
					if p.v, err = in.valueOf(r); err != nil {
						m.failed[r] = err
					}
					p.v = in.of(l.project, p.v)
					parts = append(parts, p)
				}
			}
		}
		m.values, reader.sets[set.name] = merge(parts, nil), m
	}
	return reader
}

func (reader setReader) get(set, key string) (value.Value, bool, error) {
	m := reader.sets[set]
	switch {
	case reader.in.WithoutStore:
		return value.Secret{}, true, nil
	case m == nil:
		// A default would hide a mistyped name.
		return nil, false, errors.New("there is no such set")
	case m.damaged != nil:
		return nil, false, m.damaged
	}
	var first *model.Record
	for r := range m.failed {
		if model.Overlap(r.Name, key) && (first == nil || r.Name < first.Name) {
			first = r
		}
	}
	v, found := crossref.LookUp(m.values, key)
	return v, found, m.failed[first]
}

// InSet returns what a reference to a key of a set gives the stack's minion. fetch is as Input.Value.
func (s *Stack) InSet(set, key string, fetch func(*model.Record) (value.Value, error)) (value.Value, bool, error) {
	base := &sls.Result{References: []*crossref.Ref{{Set: set, Key: key}}}
	return s.For(base).newSetReader(Input{Value: fetch}).get(set, key)
}

// fill puts the values of the files' references into the merged pillar. unsure is as in crossref.Input.
func (s *Stack) fill(in Input, pillar *value.Dict, unsure func(key string, found bool) bool) crossref.Result {
	return crossref.Fill(crossref.Input{
		Refs: in.Base.References, Pillar: pillar, Files: in.Base.Pillar, InSet: s.newSetReader(in).get, Unsure: unsure,
	})
}

// A Link says that a key's value is made from a reference.
type Link struct {
	crossref.Use
	// Records are those of a set that it reads.
	Records []*model.Record
}

// retell gives the provenances of a merge their values with the references filled in. A key that a
// reference left out keeps its placeholder, spelled out.
func (s *Stack) retell(provenances []Provenance, base *sls.Result, filled crossref.Result) {
	describe := crossref.Describer(base.References)
	byHead := map[string][]crossref.Use{}
	for _, use := range filled.Uses {
		byHead[use.Path[0]] = append(byHead[use.Path[0]], use)
	}
	for i := range provenances {
		provenance := &provenances[i]
		key := strings.Join(provenance.Path, model.Separator)
		for _, use := range byHead[provenance.Path[0]] {
			if model.Within(use.Key(), key) {
				provenance.Links = append(provenance.Links, s.link(use))
			}
		}
		if v, found := Lookup(filled.Pillar, provenance.Path); found && provenance.Links != nil {
			provenance.Value = v
		}
		provenance.Value = describe(provenance.Value)
		for j := range provenance.Candidates {
			provenance.Candidates[j].Value = describe(provenance.Candidates[j].Value)
		}
		provenance.Path = slices.Clone(provenance.Path)
		for j, name := range provenance.Path {
			if crossref.Holds(name) {
				provenance.Path[j] = crossref.Describe(base.References, name)
			}
		}
	}
}

func (s *Stack) link(use crossref.Use) Link {
	l := Link{Use: use}
	for _, r := range s.wanted {
		if use.Reads(r.Target.ID, r.Name) && !slices.Contains(l.Records, r) {
			l.Records = append(l.Records, r)
		}
	}
	return l
}
