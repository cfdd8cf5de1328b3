package resolve

import (
	"cmp"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// Hiding returns the records that replace all or part of r for some minion that r reaches.
func (x *Index) Hiding(r *model.Record) []*model.Record {
	var hiding []*model.Record
	reach, meets := x.Reach(r.Target), map[model.Target]bool{}
	consider := func(prefix ...string) {
		for row := range store.Records().Scan(x.view, prefix...) {
			if !model.Overlap(row.Last(), r.Name) {
				continue
			}
			other, err := row.Open()
			if err != nil || !x.stronger(other.Address, r.Address) || !replaces(other, r) {
				continue
			}
			if _, known := meets[other.Target]; !known {
				meets[other.Target] = other.Target == r.Target || x.Meet(reach, x.Reach(other.Target))
			}
			if meets[other.Target] {
				hiding = append(hiding, other)
			}
		}
	}
	if r.Target.Kind != model.KindMinion {
		consider()
		return hiding
	}
	consider(r.Target.Kind, r.Target.ID)
	for _, set := range x.setsOf(r.Target.ID, x.ProjectsOf(r.Target.ID)) {
		consider(model.KindSet, set.Name)
	}
	return hiding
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
	lower, upper := &Origin{Rank: RankRoot, Record: under}, &Origin{Rank: RankMinion, Record: over}
	t := &tracer{stories: new([]Story)}
	merge([]part{{from: lower, path: model.Path(under.Name), v: under.Value.V}, {from: upper, path: model.Path(over.Name), v: over.Value.V}}, t)
	for _, story := range *t.stories {
		if story.Offers[len(story.Offers)-1].Lost != "" {
			return true
		}
	}
	return false
}
