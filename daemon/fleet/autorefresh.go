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
)

// attempts is how automatic refresh has fared with one minion.
type attempts struct {
	// tried is the inputs that it last dealt with. If that left it behind, it tries again at retry.
	tried   inputs
	retry   time.Time
	backoff time.Duration
}

// noteTry notes a try with some inputs. The wait after it doubles, unless they are new.
func (a *attempts) noteTry(in inputs, isNew bool, now time.Time) {
	if a.backoff = min(2*a.backoff, lastRetry); isNew || a.backoff == 0 {
		a.backoff = firstRetry
	}
	a.tried, a.retry = in, now.Add(a.backoff)
}

// A refresher is what automatic refresh remembers from one pass to the next.
type refresher struct {
	fleet *Fleet
	link  *engine.Link
	// seen is the store at the last pass.
	seen fleetSerials
	// files is the pillar roots as they were at lookedAt.
	files    pillar.Snapshot
	lookedAt time.Time
	// pending says that a minion may be behind, and more that it need not wait.
	pending, more bool
}

type fleetSerials struct {
	inputs          [7]uint64
	minions, states uint64
}

// KeepRefreshing runs while an engine is connected.
func (f *Fleet) KeepRefreshing(l *engine.Link) {
	r := &refresher{fleet: f, link: l}
	for f.engine.Pause(l.Context(), nil, refreshTick) {
		f.gate.Background(l.Context(), "refresh minions", r.pass)
	}
}

// pass refreshes one batch, if anything calls for it.
func (r *refresher) pass(c *gate.Call) error {
	if current, _ := r.fleet.engine.Current(); current != r.link {
		return nil
	}
	if err := c.Look(); err != nil {
		return err
	}
	now := fleetSerials{serialsOf(c.View), store.Minions().Stats(c.View).Serial, store.MinionStates().Stats(c.View).Serial}
	lookAgain := time.Since(r.lookedAt) >= filesSettle && (r.pending || r.fleet.config.Refresh.Files)
	if now == r.seen && !r.more && !lookAgain {
		return nil
	}
	r.seen = now
	var due []string
	err := r.fleet.scan(c, func(s *scan) {
		settled := (lookAgain || r.more) && s.watch() == r.files
		if lookAgain {
			r.files, r.lookedAt = s.watch(), time.Now()
		}
		due, r.pending, r.more = s.due(settled)
	})
	if err != nil {
		// The change has not been dealt with, and no later one need come.
		r.pending, r.more, r.lookedAt = true, false, time.Now()
		return err
	}
	if len(due) > 0 {
		_, err = r.fleet.refreshBatch(c, r.link, due, ops.RefreshRequest{}, &ops.Refreshed{})
	}
	return err
}

// due picks the next batch for automatic refresh. A change to the files counts once they have settled.
func (s *scan) due(settled bool) (due []string, pending, more bool) {
	now := time.Now()
	filesCount := s.fleet.config.Refresh.Files && settled && s.files.Tree != nil
	for _, m := range s.fleet.sorted {
		if !slices.Contains(m.stored.AcceptedBy, s.fleet.name) {
			continue
		}
		changed := s.valuesChanged(m)
		if !changed && !filesCount {
			continue
		}
		in, want := s.inputsOf(m), s.want(m)
		if want.digest != 0 && want.digest == m.stored.Held && want.digest != broken {
			s.settle(m)
			continue
		}
		pending = pending || changed
		isNew := m.tried.stack != in.stack || settled && m.tried != in
		// A minion that has fetched since, with files that read the clock, would never be found current.
		fetched := !changed && m.got.Since.After(m.retry.Add(-m.backoff)) && m.got.Held == m.stored.Held
		if !isNew && (fetched || now.Before(m.retry)) {
			continue
		}
		// Errors that the daemon finds by itself last until an input changes.
		if s.guess(m).alone && want.digest == broken && want == &m.guess {
			continue
		}
		if len(due) == s.fleet.config.Refresh.Batch {
			return due, true, true
		}
		m.noteTry(in, isNew, now)
		due = append(due, m.id)
	}
	return due, pending, false
}
