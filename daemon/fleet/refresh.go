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

// settle notes that m's stored values, as they are, call for no refresh.
func (s *scan) settle(m *member) {
	if values := s.fleet.renderer.Digest(s.stackOf(m), nil); values != m.stored.Values {
		s.change(m, func(st *model.MinionState) { st.Values = values })
	}
}

// refreshBatch refreshes those of some minions that need it and would get no
// errors. It returns those whose inputs changed while it looked.
func (f *Fleet) refreshBatch(c *gate.Call, l *engine.Link, ids []string, req ops.RefreshRequest, report *ops.Refreshed) (again []string, err error) {
	f.pacing.Lock()
	defer f.pacing.Unlock()
	if wait := time.Until(f.nextBatch); wait > 0 && !req.DryRun && !f.engine.Pause(c.Ctx, nil, wait) {
		return nil, engine.Gone()
	}
	began := time.Now()
	trials, err := f.tryOut(c, l, ids, req.DryRun)
	if err != nil {
		return nil, err
	}
	wanted := map[string]model.Digest{}
	err = f.scan(c, func(s *scan) {
		for _, m := range s.find(ids) {
			want := s.guess(m)
			problems, tried := trials[m.id]
			switch reached := m.seen.at.After(began); {
			case req.DryRun:
				want = s.want(m)
			case want.alone && !l.Others:
			case !tried || reached && m.seen.inputs != s.inputsOf(m):
				again, m.tried = append(again, m.id), inputs{}
				continue
			default:
				if !reached && len(problems) == 0 {
					problems = []string{"Salt compiles this pillar without pillard; run pillarctl setup, and restart the master"}
				}
				if len(problems) > 0 && (!reached || m.seen.digest != broken) {
					m.seen = expected{
						inputs: s.inputsOf(m), settings: s.settings(), digest: broken,
						errors: []string{"Salt's own part of the pillar has errors"}, inFull: problems,
					}
					m.judged, s.fleet.stateCounts.counts = nil, nil
				}
				want = &m.seen
			}
			switch {
			case want.digest == broken:
				report.Errors = append(report.Errors, shownMinion(c, m, ops.MinionErrors, want))
			case want.digest != 0 && want.digest == m.stored.Held && !req.Force:
				if report.Current++; !req.DryRun {
					s.settle(m)
				}
			default:
				wanted[m.id], report.Refreshed = want.digest, append(report.Refreshed, m.id)
			}
		}
	})
	if err != nil || len(wanted) == 0 || req.DryRun {
		return again, err
	}
	return again, f.askToRefresh(c, l, wanted, req.Force)
}

func (s *scan) find(ids []string) (found []*member) {
	for _, id := range ids {
		if m := s.fleet.members[id]; m != nil {
			found = append(found, m)
		}
	}
	return found
}

// tryOut has Salt compile each pillar whose errors the daemon can't rule out alone, and returns Salt's errors.
func (f *Fleet) tryOut(c *gate.Call, l *engine.Link, ids []string, dryRun bool) (map[string][]string, error) {
	if dryRun {
		return nil, nil
	}
	var unsure []*model.Minion
	f.Flush(c.Ctx)
	err := f.scan(c, func(s *scan) {
		for _, m := range s.find(ids) {
			if !s.guess(m).alone || l.Others {
				minion, _ := store.Minions().Get(s.View, m.id)
				unsure = append(unsure, &model.Minion{ID: m.id, Env: m.env(), Grains: cmp.Or(minion, &model.Minion{}).Grains})
			}
		}
	})
	trials := map[string][]string{}
	for i := 0; err == nil && i < len(unsure); i++ {
		var end engine.Outcome
		end, err = f.engine.Compile(c.Ctx, l, unsure[i], func(e *ops.CompileRequest) ops.Order { return ops.Order{Try: e} })
		trials[unsure[i].ID] = end.Errors
	}
	return trials, err
}

// askToRefresh leaves out the minions that a daemon has only just asked to fetch the same pillar.
func (f *Fleet) askToRefresh(c *gate.Call, l *engine.Link, wanted map[string]model.Digest, force bool) error {
	var ids []string
	err := f.store.Update(c.Ctx, func(tx *store.Tx) error {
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
		return nil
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
		err := f.scan(c, func(s *scan) {
			silent = slices.DeleteFunc(silent, func(id string) bool {
				m := s.fleet.members[id]
				return m != nil && m.stored.Since.After(began)
			})
		})
		if err != nil {
			return err
		}
	}
	slices.Sort(silent)
	report.NoAnswer = silent
	report.Refreshed = slices.DeleteFunc(report.Refreshed, func(id string) bool {
		_, found := slices.BinarySearch(silent, id)
		return found
	})
	return nil
}
