package api

import (
	"cmp"
	"slices"

	"pillard/daemon/engine"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/results"
	"pillard/daemon/store"
)

func (c *call) takeReport(req ops.Report) (ops.Receipt, error) {
	receipt := ops.Receipt{Lacking: []string{}}
	if err := cmp.Or(c.takeReturns(req.Returns), c.takeErrands(req.Errands)); err != nil {
		return receipt, err
	}
	if req.Ready {
		c.engine.Ready(req.Others)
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
		var end engine.Outcome
		for _, problem := range problems {
			secrets, err := c.knownSecrets()
			if err != nil {
				return err
			}
			end.Errors = append(end.Errors, results.Text(problem, secrets))
		}
		c.engine.Finish(ticket, end)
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

// takeReturns stores minions' results. One that its task does not wait for is dropped.
func (c *call) takeReturns(returns []ops.Return) error {
	if len(returns) == 0 {
		return nil
	}
	secrets, err := c.knownSecrets()
	if err != nil {
		return err
	}
	byTask := map[string][]*model.Result{}
	for _, r := range returns {
		if c.unmaskable[r.Task] && r.Status != model.NoAnswer {
			r.Steps, r.Messages = nil, []ops.Input{ops.Input("the details are withheld: " + cantMask)}
		}
		if task, _ := store.Tasks().Get(c.view, r.Task); task != nil {
			room := results.Room(int(c.config.Tasks.ResultsBytes), task.Minions)
			byTask[r.Task] = append(byTask[r.Task], results.Of(r, secrets, room, c.config.Limits.Depth))
		}
	}
	var ended []string
	err = c.store.Update(c.ctx, func(tx *store.Tx) error {
		ended = nil
		for id, list := range byTask {
			if putResults(tx, id, list) {
				ended = append(ended, id)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range ended {
		c.release(c.view, id)
	}
	c.engine.News.Ring()
	return nil
}
