package changes

import (
	"bytes"
	"cmp"
	"slices"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// Register adds the package's operation to g.
func (h *History) Register(g *gate.Gate) {
	gate.Read(g, ops.Changes, gate.NewRule("whoever may read the minion", func(c *gate.Call, req ops.ChangesRequest) error {
		return c.Need(model.Read, model.OnMinion(req.Minion))
	}), h.list)
}

func (h *History) list(c *gate.Call, req ops.ChangesRequest) ([]ops.PillarChange, error) {
	if err := cmp.Or(model.CheckMinion(req.Minion), h.Tend(c), h.deps.Fleet.CatchUp(c)); err != nil {
		return nil, err
	}
	if _, known := store.Minions().Find(c.View, req.Minion); !known {
		visible := func(id string) bool { return c.May(model.Read, c.Index.ProjectsOf(id)...) }
		return nil, errs.NotFoundNear(req.Minion, store.LastParts(store.Minions().Scan(c.View), visible), "there is no known minion %.120q", req.Minion)
	}
	found := append([]ops.PillarChange{}, h.pending(c, req.Minion)...)
	for row := range store.PillarChanges().Backward(c.View) {
		// A change is stored after it happened, so no older row can be wanted.
		if !req.Since.IsZero() && row.Key()[0] < timeKey(req.Since) {
			break
		}
		// One damaged row must not hide the rest. pillarctl check names it.
		if change, err := row.Open(); err == nil {
			if at, has := change.Minions[req.Minion]; has && !at.Before(req.Since) {
				found = append(found, ops.PillarChange{Time: at, Keys: change.Keys, More: change.More})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b ops.PillarChange) int { return b.Time.Compare(a.Time) })
	found = found[:min(len(found), ops.PageSize(req.Limit))]
	for i := range found {
		found[i].Keys = shownKeys(c, found[i].Keys)
	}
	return found, nil
}

// pending returns the change that a minion would get if it asked now, if there is one and the daemon can tell.
func (h *History) pending(c *gate.Call, id string) []ops.PillarChange {
	last, _ := store.LastPillars().Get(c.View, id) // Nothing can be told from a damaged one.
	if last == nil {
		return nil
	}
	d, whole := h.renderNow(c, id, last.Env)
	if !whole {
		return nil
	}
	h.mu.Lock()
	before, now := h.baselines[id], h.baselineOf(d.res)
	h.mu.Unlock()
	if bytes.Equal(now.tree.digest[:], last.Digest) {
		return nil
	}
	_, change := h.newCauses(c).between(d, before, now, last.Time)
	return []ops.PillarChange{{Time: d.at, Pending: true, Keys: change.Keys, More: change.More}}
}

// shownKeys hides from a team the records and authors of other projects, as explain does.
func shownKeys(c *gate.Call, keys []model.KeyChange) []model.KeyChange {
	shown := append([]model.KeyChange{}, keys...)
	for i, k := range shown {
		if k.Target != (model.Target{}) && !sees(c, k.Target) || k.Project != "" && !c.May(model.Read, k.Project) {
			shown[i] = model.KeyChange{Key: k.Key, How: k.How, Source: "another project"}
		}
	}
	return shown
}

// sees is c.Sees, but for a set that has been removed: no one can tell any longer whose it was.
func sees(c *gate.Call, target model.Target) bool {
	return c.Admin || c.Sees(target) && (target.Kind != model.KindSet || c.Index.Set(target.ID) != nil)
}
