package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pillard/daemon/config"
	"pillard/daemon/generate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// A site is one file, and records with which it overlaps, chosen at random.
type site struct {
	*rand.Rand
	lines   [6]string
	records [8]*model.Record
}

func (s *site) key() string { return fmt.Sprint("k", s.IntN(8), []string{"", ":x", ":y"}[s.IntN(3)]) }

func (s *site) leaf() string {
	switch s.IntN(8) {
	case 0:
		return fmt.Sprintf("{{ salt['pillard.ref']('%s', default=0) }}", s.key())
	case 1:
		return fmt.Sprintf("{{ salt['pillard.ref']('%s', set='%s', default=0) }}", s.key(), []string{"attached", "loose"}[s.IntN(2)])
	}
	return fmt.Sprint(s.IntN(3))
}

func (s *site) changeLine(i int) {
	s.lines[i] = fmt.Sprintf("k%d: {x: %s, y: %s}", i, s.leaf(), s.leaf())
}

func (s *site) changeRecord(i int) {
	target := []model.Target{model.Root(), model.OnMinion("web1"), model.InSet("attached"), model.InSet("loose")}[s.IntN(4)]
	r := &model.Record{Address: model.Address{Target: target, Env: model.BaseEnv, Name: s.key()}, Value: model.Held{V: 10 + s.IntN(3)}}
	if s.IntN(4) == 0 {
		r.Value.V, r.Seed, r.Recipe = value.Conceal(nil), &model.Held{V: value.Conceal(fmt.Sprint(s.Int()))}, &generate.Recipe{Length: 8}
	}
	s.records[i] = r
}

// sides returns a site before and after a change to a line, a record or both.
func (s *site) sides(t *testing.T) (before, after inspect.Side) {
	files := func() inspect.Side {
		return sideOf(map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": strings.Join(s.lines[:], "\n")})
	}
	for i := range s.lines {
		s.changeLine(i)
	}
	var view *store.View
	last, err := store.InMemory(func(tx *store.Tx) {
		store.Sets().Put(tx, &model.Set{Name: "attached", Attached: model.Reach{All: true}}, "attached")
		store.Sets().Put(tx, &model.Set{Name: "loose"}, "loose")
		for i := range s.records {
			s.changeRecord(i)
			store.Records().Put(tx, s.records[i], s.records[i].Key()...)
		}
		if view = tx.Snapshot(); s.IntN(3) > 0 {
			store.Records().Delete(tx, s.records[0].Key()...)
			s.changeRecord(0)
			store.Records().Put(tx, s.records[0], s.records[0].Key()...)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	before = files()
	if after = before; s.IntN(2) == 0 {
		s.changeLine(s.IntN(len(s.lines)))
		after = files()
	}
	before.Index, after.Index = resolve.NewIndex(view, nil), resolve.NewIndex(last, nil)
	return before, after
}

// Minions whose narrowed results have one key share a comparison, so they must compare alike too.
func TestNarrowedStacksCompareAsWholeOnes(t *testing.T) {
	spell := func(v value.Value) string {
		text, _ := value.Repr(value.MapLeaves(v, value.Revealed))
		return text
	}
	compare := func(was, will pillar.Result) string {
		old, now := was.Merge(), will.Merge()
		lines := []string{fmt.Sprint(old.Errors, now.Errors)}
		for _, d := range resolve.Diff(old.Pillar, now.Pillar, true) {
			lines = append(lines, fmt.Sprint(d.Path, spell(d.Before), spell(d.After)))
		}
		return strings.Join(model.SortedSet(lines), "\n")
	}
	for seed := range uint64(1000) {
		s := &site{Rand: rand.New(rand.NewPCG(seed, 0))}
		before, after := s.sides(t)
		renderer, narrower, shared := pillar.New(config.Default().Limits), &resolve.Narrower{}, map[[2]pillar.Key]string{}
		render := func(side inspect.Side, minion string) pillar.Result {
			req, _ := pillar.RequestOf(&model.Minion{ID: minion}, model.Master{})
			res, err := renderer.Render(t.Context(), side.Files, side.Index, req)
			if err != nil {
				t.Fatal(err)
			}
			return res
		}
		for _, minion := range []string{"web1", "web2", "web3"} {
			was, will := render(before, minion), render(after, minion)
			want, key, one := compare(was, will), s.key(), was
			one.Stack = narrower.Only(was.Stack, resolve.HeadsFor(was.Base, key))
			whole, _ := resolve.Lookup(was.Merge().Pillar, model.Path(key))
			if part, _ := resolve.Lookup(one.Merge().Pillar, model.Path(key)); spell(part) != spell(whole) {
				t.Fatalf("seed %d: %s of %s is %s, and not %s", seed, key, minion, spell(part), spell(whole))
			}

			was.Stack, will.Stack = narrower.Narrow(was.Stack, will.Stack, was.Base, will.Base)
			wasKey, _ := was.Key()
			willKey, _ := will.Key()
			pair := [2]pillar.Key{wasKey, willKey}
			if _, known := shared[pair]; !known {
				shared[pair] = compare(was, will)
			}
			if shared[pair] != want {
				t.Fatalf("seed %d: %s gets\n%s\nand not\n%s", seed, minion, shared[pair], want)
			}
		}
	}
}
