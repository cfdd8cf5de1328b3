package resolve

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// Hiding takes records of one target. It yields each with every stored record
// that replaces all or part of it for some minion.
func (x *Index) Hiding(records []*model.Record) iter.Seq2[*model.Record, *model.Record] {
	target := records[0].Target
	prefixes := [][]string{nil}
	if target.Kind == model.KindMinion {
		prefixes = [][]string{{target.Kind, target.ID}}
		for _, set := range x.setsOf(target.ID, x.ProjectsOf(target.ID)) {
			prefixes = append(prefixes, []string{model.KindSet, set.Name})
		}
	}
	overlapping := overlaps(records)
	meets := map[model.Target]bool{target: true}
	hides := func(row store.Row[model.Record], r *model.Record) bool {
		at := model.AddressOf(row.Key())
		if _, known := meets[at.Target]; !known {
			meets[at.Target] = x.Rank(at.Target) >= x.Rank(target) && x.Meet(x.Reach(target), x.Reach(at.Target))
		}
		return meets[at.Target] && x.stronger(at, r.Address)
	}
	return func(yield func(hidden, by *model.Record) bool) {
		for _, prefix := range prefixes {
			for row := range store.Records().Scan(x.view, prefix...) {
				for _, r := range overlapping(row.Last()) {
					if !hides(row, r) {
						continue
					}
					if other, err := row.Open(); err == nil && replaces(other, r) && !yield(r, other) {
						return
					}
				}
			}
		}
	}
}

// overlaps returns a function that finds the records whose names overlap a name, without trying each.
func overlaps(records []*model.Record) func(name string) []*model.Record {
	named, inside, heads := map[string][]*model.Record{}, map[string][]*model.Record{}, map[string]bool{}
	for _, r := range records {
		heads[head(r.Name)] = true
		named[r.Name] = append(named[r.Name], r)
		for outer := range model.Outer(r.Name) {
			inside[outer] = append(inside[outer], r)
		}
	}
	return func(name string) []*model.Record {
		if !heads[head(name)] {
			return nil
		}
		found := slices.Concat(named[name], inside[name])
		for outer := range model.Outer(name) {
			found = append(found, named[outer]...)
		}
		return found
	}
}

func head(name string) string {
	first, _, _ := strings.Cut(name, model.Separator)
	return first
}

// stronger reports whether a is merged after b in some environment.
func (x *Index) stronger(a, b model.Address) bool {
	if a.Env != b.Env && a.Env != model.AnyEnv && b.Env != model.AnyEnv {
		return false
	}
	named := func(at model.Address) int {
		if at.Env == model.AnyEnv {
			return 0
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(x.Rank(a.Target), x.Rank(b.Target)), strings.Compare(b.Target.ID, a.Target.ID),
		cmp.Compare(named(a), named(b)), cmp.Compare(len(a.Name), len(b.Name)),
	) > 0
}

// replaces reports whether merging over onto under loses some of under.
func replaces(over, under *model.Record) bool {
	t := &tracer{provenances: new([]Provenance)}
	merge([]part{partOf(under, RankRoot), partOf(over, RankMinion)}, t)
	for _, provenance := range *t.provenances {
		if provenance.Candidates[len(provenance.Candidates)-1].Lost != "" {
			return true
		}
	}
	return false
}

// Replaces reports whether the value v, stored under the name outer, hides all that lower layers have at name.
func Replaces(outer string, v value.Value, name string) bool {
	if !model.Within(name, outer) {
		return false
	}
	path := model.Path(name)[len(model.Path(outer)):]
	for n := range len(path) + 1 {
		inner, found := Lookup(v, path[:n])
		if secret, ok := inner.(value.Secret); ok {
			inner = secret.Reveal()
		}
		if _, isDict := inner.(*value.Dict); !isDict {
			return found
		}
	}
	return false
}
