package fleet

import (
	"slices"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

// TakeReport stores what the engine says of the master and its minions. It returns the accepted minions whose grains are not known.
func (f *Fleet) TakeReport(c *gate.Call, req ops.Report) (lacking []string, err error) {
	lacking = []string{}
	if req.Accepted == nil && len(req.Keys)+len(req.Options)+len(req.Grains)+len(req.Started)+len(req.Failed) == 0 {
		return lacking, nil
	}
	// What minions said themselves is newer than the master's cache, so it goes in first.
	f.Flush(c.Ctx)
	var forgotten []string
	err = f.store.Update(c.Ctx, func(tx *store.Tx) error {
		if req.Accepted != nil {
			forgotten, lacking = f.putAccepted(tx, *req.Accepted)
		}
		f.putHosts(tx, req, forgotten)
		for id, grains := range req.Grains {
			if stored, _ := store.Minions().Get(tx.View, id); stored != nil && len(stored.Grains) == 0 && len(grains) <= maxGrains {
				m := *stored
				m.Grains = grains
				store.Minions().Put(tx, &m, id)
			}
		}
		if len(req.Options) == 0 {
			return nil
		}
		return f.putMaster(tx, req.Options)
	})
	if err != nil {
		return lacking, err
	}
	f.requests.forget(forgotten)
	f.inbox.forget(forgotten)
	f.learn(c)
	f.update(c, func(u *update) {
		for _, id := range req.Failed {
			if m := u.edit(id); m != nil {
				m.missedPillar(time.Now())
			}
		}
		for _, id := range req.Started {
			if m := u.edit(id); m != nil {
				m.started()
			}
		}
	})
	return lacking, f.save(c, nil)
}

// putAccepted makes the known minions those that this or another daemon's master has accepted.
func (f *Fleet) putAccepted(tx *store.Tx, accepted []string) (forgotten, lacking []string) {
	accepted, lacking = model.SortedSet(accepted), []string{}
	for id := range store.LastParts(store.Minions().Scan(tx.Before), nil) {
		if _, stays := slices.BinarySearch(accepted, id); stays {
			continue
		}
		changeState(tx, id, func(s *model.MinionState) {
			if s.AcceptedBy = slices.DeleteFunc(s.AcceptedBy, func(name string) bool { return name == f.name }); len(s.AcceptedBy) == 0 {
				forgotten = append(forgotten, id)
			}
		})
	}
	for _, id := range forgotten {
		store.Minions().Delete(tx, id)
		store.MinionStates().Delete(tx, id)
	}
	for _, id := range accepted {
		if model.CheckText("minion ID", id) != nil {
			continue
		}
		m, _ := store.Minions().Get(tx.View, id) // a damaged one is replaced
		if m == nil {
			store.Minions().Put(tx, &model.Minion{ID: id}, id)
		}
		if m == nil || len(m.Grains) == 0 {
			lacking = append(lacking, id)
		}
		changeState(tx, id, func(s *model.MinionState) { s.AcceptedBy = model.SortedSet(append(s.AcceptedBy, f.name)) })
	}
	return forgotten, lacking
}
