package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/engine"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// refreshBatch refreshes those of some minions that need it and would get no
// errors. It returns those whose inputs changed while it looked.
func (f *Fleet) refreshBatch(c *gate.Call, l *engine.Link, ids []string, req ops.RefreshRequest, report *ops.Refreshed) (again []string, err error) {
	f.pacing.Lock()
	defer f.pacing.Unlock()
	if wait := time.Until(f.nextBatch); wait > 0 && !req.DryRun && !f.engine.Pause(c.Ctx, nil, wait) {
		return nil, engine.Gone()
	}
	began := time.Now()
	var trials map[string][]string
	if !req.DryRun {
		if trials, err = f.tryOut(c, l, ids); err != nil {
			return nil, err
		}
	}
	s, err := f.scan(c)
	if err != nil {
		return nil, err
	}
	wanted := map[string]model.Digest{}
	var current []*member
	for _, m := range s.findAll(ids) {
		want := s.guess(m)
		if req.DryRun {
			want = s.want(m)
		} else if !want.alone || l.Others {
			problems, tried := trials[m.id]
			if want = s.afterTrial(m, began, problems); !tried || want == nil {
				again = append(again, m.id)
				continue
			}
		}
		switch {
		case want.digest == broken:
			report.Errors = append(report.Errors, shownMinion(c, m, ops.MinionErrors, want))
		case want.digest != 0 && want.digest == m.state.Held && !req.Force:
			report.Current, current = report.Current+1, append(current, m)
		default:
			wanted[m.id], report.Refreshed = want.digest, append(report.Refreshed, m.id)
		}
	}
	if err := s.failure(); err != nil || req.DryRun {
		return again, err
	}
	s.settle(current)
	if len(wanted) == 0 {
		return again, nil
	}
	// This comes last, since a root may have gone while the pillars were compiled.
	if err := f.source.Vanished(); err != nil && !req.Force {
		return again, err
	}
	return again, f.askToRefresh(c, l, wanted, req.Force)
}

func (s *scan) findAll(ids []string) (found []*member) {
	for _, id := range ids {
		if m := s.find(id); m != nil {
			found = append(found, m)
		}
	}
	return found
}

// tryOut has Salt compile each pillar whose errors the daemon can't rule out alone, and returns Salt's errors.
func (f *Fleet) tryOut(c *gate.Call, l *engine.Link, ids []string) (map[string][]string, error) {
	f.Flush(c.Ctx)
	s, err := f.scan(c)
	if err != nil {
		return nil, err
	}
	trials := map[string][]string{}
	for _, m := range s.findAll(ids) {
		if !s.guess(m).alone || l.Others {
			minion, _ := s.minion(m) // Salt is asked about a damaged one without its grains.
			if trials[m.id], err = f.try(c, l, minion); err != nil {
				return nil, err
			}
		}
	}
	return trials, s.failure()
}

// try has the engine compile a minion's whole pillar, through the shim, and returns its errors.
func (f *Fleet) try(c *gate.Call, l *engine.Link, minion *model.Minion) ([]string, error) {
	outcome, err := f.engine.Compile(c.Ctx, l, minion, func(r *ops.CompileRequest) ops.Order { return ops.Order{Try: r} })
	return outcome.Errors, err
}

// afterTrial returns what m would get, given the errors of a trial that began
// at some time. It returns nil if m's inputs have changed since.
func (s *scan) afterTrial(m *member, began time.Time, problems []string) *expected {
	reached := m.seen.at.After(began)
	switch {
	case reached && !s.seenIsFresh(m):
		return nil
	case reached && (len(problems) == 0 || m.seen.digest == broken && !slices.Contains(m.seen.errors, saltsErrors)):
		return m.seen
	case len(problems) == 0:
		problems = []string{"Salt compiles this pillar without pillard; run pillarctl setup, and restart the master"}
	}
	failed := &expected{
		inputs: s.inputsOf(m), sets: m.state.Sets, settings: s.settings, digest: broken,
		errors: []string{saltsErrors}, inFull: problems,
	}
	s.update(func(u *update) {
		if now := u.find(m.id); now != nil && now.seen == m.seen {
			u.edit(m.id).seen = failed
		}
	})
	return failed
}

// askToRefresh leaves out the minions that a daemon has only just asked to fetch the same pillar.
func (f *Fleet) askToRefresh(c *gate.Call, l *engine.Link, wanted map[string]model.Digest, force bool) error {
	var ids []string
	err := f.save(c, func(tx *store.Tx) {
		ids = nil
		for id, digest := range wanted {
			if _, known := store.Minions().Find(tx.View, id); !known {
				continue
			}
			changeState(tx, id, func(st *model.MinionState) {
				if force || st.Held != digest && (st.AskedFor != digest || time.Since(st.Asked) > firstRetry/2) {
					st.Asked, st.AskedFor, ids = time.Now(), digest, append(ids, id)
				}
			})
		}
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	f.nextBatch = time.Now().Add(f.config.Refresh.Pause)
	f.log.Debug("refreshing minions", "minions", ids)
	return l.Send(ops.Order{Refresh: model.SortedSet(ids)})
}

func (f *Fleet) refresh(c *gate.Call, req ops.RefreshRequest) (ops.Refreshed, error) {
	report := ops.Refreshed{Refreshed: []string{}, NoAnswer: []string{}, Errors: []ops.Minion{}}
	l, err := f.engine.Await(c.Ctx)
	if err != nil && !req.DryRun {
		return report, err
	}
	if err := f.source.Vanished(); err != nil && !req.Force {
		return report, errs.From(err).WithTerminalHint("to refresh without it, add --force")
	}
	queue, err := f.refreshable(c, req)
	if err != nil {
		return report, err
	}
	// Inputs that change all the time must not keep the call going.
	const rounds = 3
	began, total := time.Now(), len(queue)
	for round := 0; round < rounds && len(queue) > 0; round++ {
		var again []string
		left := len(queue)
		for batch := range slices.Chunk(queue, f.config.Refresh.Batch) {
			changed, err := f.refreshBatch(c, l, batch, req, &report)
			again, left = append(again, changed...), left-len(batch)
			if err := cmp.Or(err, c.Progress(total-left-len(again), total)); err != nil {
				return report, err
			}
		}
		queue = again
	}
	for _, id := range queue {
		report.Errors = append(report.Errors, ops.Minion{ID: id, State: ops.MinionUnknown, Errors: []string{"its pillar kept changing while it was checked"}})
	}
	if req.DryRun || len(report.Refreshed) == 0 {
		return report, nil
	}
	c.Record(model.EventChange, fmt.Sprintf("asked %s to refresh", english.Plural(len(report.Refreshed), "minion", "")))
	return report, f.awaitRefreshes(c, &report, began)
}

// refreshable names the minions that a request is about.
func (f *Fleet) refreshable(c *gate.Call, req ops.RefreshRequest) (ids []string, err error) {
	if err := f.CatchUp(c); err != nil {
		return nil, err
	}
	known := store.LastParts(store.Minions().Scan(c.View), nil)
	for _, id := range req.Minions {
		if _, found := store.Minions().Find(c.View, id); !found {
			return nil, cmp.Or(model.CheckMinion(id), error(errs.NotFoundNear(id, known, "there is no known minion %.120q", id)))
		}
	}
	switch ids = model.SortedSet(req.Minions); {
	case req.Project != "":
		return c.MinionsOf(req.Project, ids)
	case len(ids) == 0:
		return slices.Collect(known), nil
	}
	return ids, nil
}

// awaitRefreshes moves the minions that don't fetch their pillar in time to NoAnswer.
func (f *Fleet) awaitRefreshes(c *gate.Call, report *ops.Refreshed, began time.Time) error {
	silent := slices.Clone(report.Refreshed)
	for until := time.Now().Add(firstRetry); len(silent) > 0 && time.Now().Before(until) && f.engine.Pause(c.Ctx, nil, refreshTick/2); {
		s, err := f.scan(c)
		if err != nil {
			return err
		}
		silent = slices.DeleteFunc(silent, func(id string) bool {
			m := s.find(id)
			return m != nil && m.state.Since.After(began)
		})
	}
	slices.Sort(silent)
	report.NoAnswer = silent
	report.Refreshed = slices.DeleteFunc(report.Refreshed, func(id string) bool {
		_, found := slices.BinarySearch(silent, id)
		return found
	})
	return nil
}
