package fleet

import (
	"slices"
	"time"

	"pillard/daemon/engine"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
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
	// A minion that holds errors runs no states, so it is tried again sooner.
	lastRetryWithErrors = time.Minute
)

// An attempt is the last try to refresh one minion automatically.
type attempt struct {
	inputs inputs
	// starts is the member's at the time.
	starts int
	at     time.Time
	// wait is how long to wait before another try with the same inputs.
	wait time.Duration
}

// A refresher is the state of automatic refresh, which one goroutine runs for as long as an engine is connected.
type refresher struct {
	fleet    *Fleet
	link     *engine.Link
	attempts map[string]attempt

	// stored and members are as they were at the last pass, and files as they were at lookedAt.
	stored, members store.Serials
	files           pillar.Snapshot
	lookedAt        time.Time
	// pending says that a minion may be behind, and more that the next batch need not wait.
	pending, more bool
}

func (f *Fleet) keepRefreshing(l *engine.Link) {
	r := &refresher{fleet: f, link: l, attempts: map[string]attempt{}}
	for f.engine.Pause(l.Context(), nil, refreshTick) {
		f.gate.Background(l.Context(), "refresh minions", r.pass)
	}
}

// pass refreshes one batch, if anything calls for it.
func (r *refresher) pass(c *gate.Call) error {
	f := r.fleet
	if current, _ := f.engine.Current(); current != r.link {
		return nil
	}
	if err := c.Look(); err != nil {
		return err
	}
	// Deliveries are left to Tend, so that a busy master does not cause a pass at every tick.
	list := f.update(c, func(*update) {})
	lookAgain := time.Since(r.lookedAt) >= filesSettle && (r.pending || f.config.Refresh.Files)
	if storedInputs(c.View) == r.stored && list.serials == r.members && !r.more && !lookAgain {
		return nil
	}
	r.stored, r.members = storedInputs(c.View), list.serials
	due, err := r.look(c, lookAgain)
	if err != nil || len(due) > 0 && f.source.Vanished() != nil {
		// The change has not been dealt with, and no later one need come.
		r.pending, r.more, r.lookedAt = true, false, time.Now()
		for _, id := range due {
			delete(r.attempts, id)
		}
		return err
	}
	if len(due) == 0 {
		return nil
	}
	again, err := f.refreshBatch(c, r.link, due, ops.RefreshRequest{}, &ops.Refreshed{})
	if err != nil {
		again = due
		r.pending, r.more, r.lookedAt = true, false, time.Now()
	}
	for _, id := range again {
		delete(r.attempts, id)
	}
	return err
}

// look picks the next batch. atFiles says that it is time to see whether the files have settled.
func (r *refresher) look(c *gate.Call, atFiles bool) (due []string, err error) {
	s, err := r.fleet.scan(c)
	if err != nil {
		return nil, err
	}
	settled := (atFiles || r.more) && s.snapshot() == r.files
	if atFiles {
		r.files, r.lookedAt = s.snapshot(), time.Now()
	}
	r.pending, r.more = false, false
	cfg := r.fleet.config.Refresh
	filesCount := cfg.Values && cfg.Files && settled && !s.files.Empty()
	var current []*member
	for _, m := range s.sorted {
		// Even with automatic refresh turned off, a minion that holds errors recovers.
		if !slices.Contains(m.state.AcceptedBy, r.fleet.name) || !cfg.Values && m.state.Held != broken {
			continue
		}
		changed := s.values(m) != m.state.Values
		if !changed && !filesCount {
			continue
		}
		want := s.want(m)
		if want.digest != 0 && want.digest == m.state.Held && want.digest != broken {
			current = append(current, m)
			continue
		}
		r.pending = r.pending || changed
		next, isDue := r.nextAttempt(s, m, changed, settled)
		// Errors that the daemon finds by itself last until an input changes.
		if !isDue || want.alone && want.digest == broken {
			continue
		}
		if len(due) == cfg.Batch {
			r.pending, r.more = true, true
			break
		}
		r.attempts[m.id], due = next, append(due, m.id)
	}
	s.settle(current)
	return due, s.failure()
}

// nextAttempt reports whether m is due for a try: at once if its inputs are new, and else after a wait that doubles.
func (r *refresher) nextAttempt(s *scan, m *member, valuesChanged, filesSettled bool) (attempt, bool) {
	last := r.attempts[m.id]
	next := attempt{inputs: s.inputsOf(m), starts: m.starts, at: time.Now(), wait: firstRetry}
	if last.starts != next.starts || last.inputs.stack != next.inputs.stack || filesSettled && last.inputs != next.inputs {
		return next, true
	}
	// A minion that has fetched since, with files that read the time, would never be found current.
	if !valuesChanged && m.got.Since.After(last.at) && m.got.Held == m.state.Held {
		return next, false
	}
	if m.got.Held == broken || m.state.Held == broken {
		last.wait = min(last.wait, lastRetryWithErrors)
	}
	next.wait = min(2*last.wait, lastRetry)
	return next, time.Since(last.at) >= last.wait
}
