package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/engine"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

const (
	// The store is looked at this often, so that a burst of writes makes few refreshes.
	refreshTick = 250 * time.Millisecond
	// The files must stay as they are for this long, so that half a git pull reaches no one.
	filesSettle = 2 * time.Second
	// A minion gets this long to fetch its pillar. It is then asked again, each time after twice as long.
	firstRetry = 15 * time.Second
	lastRetry  = time.Hour
)

// attempts is how automatic refresh has fared with one minion.
type attempts struct {
	// tried is the inputs that it last dealt with. If that left it behind, it tries again at retry.
	tried   inputs
	retry   time.Time
	backoff time.Duration
}

// keepRefreshing runs while an engine is connected.
func (a *API) keepRefreshing(l *engine.Link) {
	var (
		serials  [8]uint64
		files    revision
		lookedAt time.Time
		// pending says that a minion is behind, and more that it need not wait.
		pending, more bool
	)
	pass := func(c *call) error {
		if current, _ := c.engine.Current(); current != l {
			return nil
		}
		if err := c.look(); err != nil {
			return err
		}
		now := [8]uint64{6: store.Minions().Stats(c.view).Serial, 7: store.Standings().Stats(c.view).Serial}
		*(*[6]uint64)(now[:]) = serialsOf(c.view)
		rested := time.Since(lookedAt) >= filesSettle
		if now == serials && !more && (!rested || !pending && !c.config.Refresh.Files) {
			return nil
		}
		var due []string
		err := c.survey(func(s *survey) {
			settled := false
			if rested && (pending || c.config.Refresh.Files) {
				settled, files, lookedAt = s.watch() == files, s.watch(), time.Now()
			} else if more {
				settled = s.watch() == files
			}
			due, pending, more = s.due(settled)
		})
		if serials = now; err != nil || len(due) == 0 {
			return err
		}
		_, err = c.refreshBatch(l, due, ops.RefreshRequest{}, &ops.Refreshed{})
		return err
	}
	for idle := (&call{API: a, ctx: l.Context()}); idle.pause(nil, refreshTick); {
		a.chore(l.Context(), "refresh minions", pass)
	}
}

// due picks the next batch for automatic refresh. A change to the files counts once they have settled.
func (s *survey) due(settled bool) (due []string, pending, more bool) {
	now := time.Now()
	for _, m := range s.fleet.sorted {
		if !s.accepted(m) {
			continue
		}
		changed := s.valuesChanged(m)
		if !changed && (!s.config.Refresh.Files || !settled || s.revision.tree == nil) {
			continue
		}
		in, want := s.inputsOf(m), s.want(m)
		if want.digest != 0 && want.digest == m.standing.Held && want.digest != broken {
			s.settle(m)
			continue
		}
		pending = pending || changed
		fresh := m.tried.stack != in.stack || settled && m.tried != in
		// A minion that has fetched since, with files that read the clock, would never be found current.
		done := !changed && m.got.Since.After(m.retry.Add(-m.backoff)) && m.got.Held == m.standing.Held
		if !fresh && (done || now.Before(m.retry)) || s.guess(m).alone && want.digest == broken && want == &m.guess {
			continue
		}
		if len(due) == s.config.Refresh.Batch {
			return due, true, true
		}
		if m.backoff = min(2*m.backoff, lastRetry); fresh || m.backoff == 0 {
			m.backoff = firstRetry
		}
		m.tried, m.retry, due = in, now.Add(m.backoff), append(due, m.id)
	}
	return due, pending, false
}

func (s *survey) accepted(m *member) bool { return slices.Contains(m.standing.AcceptedBy, s.name) }

// settle notes that m's stored values, as they are, call for no refresh.
func (s *survey) settle(m *member) {
	if values := s.digest(s.stackOf(m), nil); values != m.standing.Values {
		s.change(m, func(st *model.Standing) { st.Values = values })
	}
}

// refreshBatch refreshes those of some minions that need it and would get no
// errors. It returns those whose inputs changed while it looked.
func (c *call) refreshBatch(l *engine.Link, ids []string, req ops.RefreshRequest, report *ops.Refreshed) (again []string, err error) {
	c.fleet.pacing.Lock()
	defer c.fleet.pacing.Unlock()
	if wait := time.Until(c.fleet.nextBatch); wait > 0 && !req.DryRun && !c.pause(nil, wait) {
		return nil, engine.Gone()
	}
	began := time.Now()
	trials, err := c.tryOut(l, ids, req.DryRun)
	if err != nil {
		return nil, err
	}
	wanted := map[string]model.Digest{}
	err = c.survey(func(s *survey) {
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
					m.seen = forecast{
						inputs: s.inputsOf(m), settings: s.settings(), digest: broken,
						errors: []string{"Salt's own part of the pillar has errors"}, inFull: problems,
					}
					m.verdict, s.fleet.census.counts = nil, nil
				}
				want = &m.seen
			}
			switch {
			case want.digest == broken:
				report.Errors = append(report.Errors, c.shownMinion(m, ops.MinionErrors, want))
			case want.digest != 0 && want.digest == m.standing.Held && !req.Force:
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
	return again, c.askToRefresh(l, wanted, req.Force)
}

func (s *survey) find(ids []string) (found []*member) {
	for _, id := range ids {
		if m := s.fleet.members[id]; m != nil {
			found = append(found, m)
		}
	}
	return found
}

// tryOut has Salt compile each pillar whose errors the daemon can't rule out alone, and returns Salt's errors.
func (c *call) tryOut(l *engine.Link, ids []string, dryRun bool) (map[string][]string, error) {
	if dryRun {
		return nil, nil
	}
	var unsure []*model.Minion
	c.writeJournal(c.ctx)
	err := c.survey(func(s *survey) {
		for _, m := range s.find(ids) {
			if !s.guess(m).alone || l.Others {
				minion, _ := store.Minions().Get(s.view, m.id)
				unsure = append(unsure, &model.Minion{ID: m.id, Env: m.env(), Grains: cmp.Or(minion, &model.Minion{}).Grains})
			}
		}
	})
	trials := map[string][]string{}
	for i := 0; err == nil && i < len(unsure); i++ {
		var end engine.Outcome
		end, err = c.errand(l, unsure[i], func(e *ops.Errand) ops.Order { return ops.Order{Try: e} })
		trials[unsure[i].ID] = end.Errors
	}
	return trials, err
}

// askToRefresh leaves out the minions that a daemon has only just asked to fetch the same pillar.
func (c *call) askToRefresh(l *engine.Link, wanted map[string]model.Digest, force bool) error {
	var ids []string
	err := c.store.Update(c.ctx, func(tx *store.Tx) error {
		ids = nil
		for id, digest := range wanted {
			if _, known := store.Minions().Find(tx.View, id); !known {
				continue
			}
			changeStanding(tx, id, func(st *model.Standing) {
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
	c.fleet.nextBatch = time.Now().Add(c.config.Refresh.Pause)
	c.log.Debug("refreshing minions", "minions", ids)
	return l.Send(ops.Order{Refresh: sortedSet(ids)})
}

func (c *call) refresh(req ops.RefreshRequest) (ops.Refreshed, error) {
	report := ops.Refreshed{Refreshed: []string{}, NoAnswer: []string{}, Errors: []ops.Minion{}}
	l, err := c.engine.Await(c.ctx)
	if err != nil && !req.DryRun {
		return report, err
	}
	queue, err := c.refreshable(req)
	if err != nil {
		return report, err
	}
	// Inputs that change all the time must not keep the call going.
	const rounds = 3
	began, total := time.Now(), len(queue)
	for round := 0; round < rounds && len(queue) > 0; round++ {
		var again []string
		left := len(queue)
		for batch := range slices.Chunk(queue, c.config.Refresh.Batch) {
			changed, err := c.refreshBatch(l, batch, req, &report)
			again, left = append(again, changed...), left-len(batch)
			if err := cmp.Or(err, c.progress(total-left-len(again), total)); err != nil {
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
	c.journal.record(c.newEvent(model.EventChange, fmt.Sprintf("asked %s to refresh", english.Plural(len(report.Refreshed), "minion", ""))))
	return report, c.awaitRefreshes(&report, began)
}

// refreshable names the minions that a request is about.
func (c *call) refreshable(req ops.RefreshRequest) (ids []string, err error) {
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	known := lastParts(store.Minions().Scan(c.view), nil)
	for _, id := range req.Minions {
		if _, found := store.Minions().Find(c.view, id); !found {
			return nil, cmp.Or(checkMinion(id), error(notFound(id, known, "there is no known minion %.120q", id)))
		}
	}
	switch ids = sortedSet(req.Minions); {
	case req.Project != "":
		return c.minionsOf(req.Project, ids)
	case len(ids) == 0:
		return slices.Collect(known), nil
	}
	return ids, nil
}

// awaitRefreshes moves the minions that don't fetch their pillar in time to NoAnswer.
func (c *call) awaitRefreshes(report *ops.Refreshed, began time.Time) error {
	silent := slices.Clone(report.Refreshed)
	for until := time.Now().Add(firstRetry); len(silent) > 0 && time.Now().Before(until) && c.pause(nil, refreshTick/2); {
		err := c.survey(func(s *survey) {
			silent = slices.DeleteFunc(silent, func(id string) bool {
				m := s.fleet.members[id]
				return m != nil && m.standing.Since.After(began)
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
