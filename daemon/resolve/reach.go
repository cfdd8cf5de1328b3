package resolve

import (
	"maps"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// Reach returns the minions that a target's records go to, outside any task.
func (g *groups) Reach(target model.Target) model.Reach {
	switch target.Kind {
	case model.KindRoot:
		return model.Reach{All: true}
	case model.KindMinion:
		return model.Reach{Minions: []string{target.ID}}
	case model.KindSet:
		if set := g.sets[target.ID]; set != nil {
			return set.Attached
		}
	}
	return model.Reach{}
}

// Touched returns a test for the minions whose stacks a write may change. x is the index of tx.Before.
func (x *Index) Touched(tx *store.Tx) func(minion string) bool {
	if groupSerials(tx.View) != x.serials || store.Hosts().Stats(tx.View).Serial != x.records[1] {
		return func(string) bool { return true }
	}
	reaches := map[model.Target]model.Reach{}
	for key := range store.Records().Written(tx) {
		target := model.AddressOf(key).Target
		reaches[target] = x.Reach(target)
	}
	all := slices.Collect(maps.Values(reaches))
	return func(minion string) bool {
		return slices.ContainsFunc(all, func(r model.Reach) bool { return x.Holds(r, minion) })
	}
}

// Holds reports whether a reach takes in a minion.
func (g *groups) Holds(r model.Reach, minion string) bool {
	return r.All || slices.Contains(r.Minions, minion) || len(r.Projects) > 0 && shares(r.Projects, g.ProjectsOf(minion))
}

func shares(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// Meet reports whether two reaches have a minion in common. Two projects have
// if a known minion is in both.
func (x *Index) Meet(a, b model.Reach) bool {
	switch {
	case a.Empty() || b.Empty():
		return false
	case a.All || b.All || shares(a.Projects, b.Projects),
		slices.ContainsFunc(a.Minions, func(id string) bool { return x.Holds(b, id) }),
		slices.ContainsFunc(b.Minions, func(id string) bool { return x.Holds(a, id) }):
		return true
	case len(a.Projects) == 0 || len(b.Projects) == 0:
		return false
	}
	return slices.ContainsFunc(a.Projects, func(project string) bool {
		met := x.neighbours()[project]
		return slices.ContainsFunc(b.Projects, func(other string) bool { return met[other] })
	})
}

// findNeighbours maps each project to the projects with which it shares a known minion.
func (x *Index) findNeighbours() map[string]map[string]bool {
	neighbours := map[string]map[string]bool{}
	for row := range store.Minions().Scan(x.view) {
		projects := x.ProjectsOf(row.Last())
		for i := 0; len(projects) > 1 && i < len(projects); i++ {
			if neighbours[projects[i]] == nil {
				neighbours[projects[i]] = map[string]bool{}
			}
			for _, other := range projects {
				neighbours[projects[i]][other] = true
			}
		}
	}
	return neighbours
}
