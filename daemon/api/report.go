package api

import (
	"cmp"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (c *call) takeReport(req ops.Report) (ops.Receipt, error) {
	receipt := ops.Receipt{Lacking: []string{}}
	if err := cmp.Or(c.takeReturns(req.Returns), c.takeErrands(req.Errands)); err != nil {
		return receipt, err
	}
	if req.Ready {
		c.engine.ready(req.Others)
	}
	if req.Accepted == nil && len(req.Options)+len(req.Grains)+len(req.Started) == 0 {
		return receipt, nil
	}
	// What minions said themselves is newer than the master's cache, so it goes in first.
	c.writeJournal(c.ctx)
	var forgotten []string
	err := c.store.Update(c.ctx, func(tx *store.Tx) error {
		if req.Accepted != nil {
			forgotten, receipt.Lacking = c.putAccepted(tx, *req.Accepted)
		}
		for id, grains := range req.Grains {
			if m, _ := store.Minions().Get(tx.View, id); m != nil && len(m.Grains) == 0 && len(grains) <= maxGrains {
				m.Grains = grains
				store.Minions().Put(tx, m, id)
			}
		}
		if len(req.Options) == 0 {
			return nil
		}
		return c.putMaster(tx, req.Options)
	})
	if err != nil {
		return receipt, err
	}
	c.journal.forget(forgotten)
	return receipt, c.survey(func(s *survey) { s.noteStarts(req.Started) })
}

func (c *call) takeErrands(errands map[string][]ops.Input) error {
	for ticket, problems := range errands {
		var end errandEnd
		for _, problem := range problems {
			secrets, err := c.knownSecrets()
			if err != nil {
				return err
			}
			end.errors = append(end.errors, (&editor{secrets: secrets, room: maxTextBytes}).text(problem))
		}
		c.engine.finish(ticket, end)
	}
	return nil
}

// putAccepted makes the known minions those that this or another daemon's master has accepted.
func (c *call) putAccepted(tx *store.Tx, accepted []string) (forgotten, lacking []string) {
	accepted, lacking = sortedSet(accepted), []string{}
	for id := range lastParts(store.Minions().Scan(tx.Before), nil) {
		if _, stays := slices.BinarySearch(accepted, id); stays {
			continue
		}
		changeStanding(tx, id, func(s *model.Standing) {
			if s.AcceptedBy = slices.DeleteFunc(s.AcceptedBy, func(name string) bool { return name == c.name }); len(s.AcceptedBy) == 0 {
				forgotten = append(forgotten, id)
			}
		})
	}
	for _, id := range forgotten {
		store.Minions().Delete(tx, id)
		store.Standings().Delete(tx, id)
	}
	for _, id := range accepted {
		if checkText("minion ID", id) != nil {
			continue
		}
		m, _ := store.Minions().Get(tx.View, id) // a damaged one is replaced
		if m == nil {
			store.Minions().Put(tx, &model.Minion{ID: id}, id)
		}
		if m == nil || len(m.Grains) == 0 {
			lacking = append(lacking, id)
		}
		changeStanding(tx, id, func(s *model.Standing) { s.AcceptedBy = sortedSet(append(s.AcceptedBy, c.name)) })
	}
	return forgotten, lacking
}

// forget makes the next request of each minion count as its first.
func (j *journal) forget(minions []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range minions {
		delete(j.known, id)
	}
}
