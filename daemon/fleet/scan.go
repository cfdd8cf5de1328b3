package fleet

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

// A member is one known minion.
type member struct {
	id string
	// row is the serial of its model.Minion, which gave lastEnv.
	row     uint64
	lastEnv string
	stored  *model.MinionState
	// seen is the last compile that the master asked for, and guess the last that the daemon made alone.
	seen, guess expected
	// got is its last ordinary delivery, which it holds if it was starting.
	got model.MinionState
	// judged is its state, or nil if that must be worked out again.
	judged *expected
	state  string
	attempts
}

// env is that of the pillar that m holds. A single job may have asked for another since.
func (m *member) env() string {
	if m.stored.Held != 0 {
		return m.stored.Env
	}
	return m.lastEnv
}

// A scan is one look at the fleet, with every answer so far taken into account.
type scan struct {
	*gate.Call
	fleet *Fleet
	// files, master and keys are set on first use, since that waits for the file watcher.
	watched bool
	files   pillar.Snapshot
	master  model.Master
	keys    sls.Keys
	changes map[string][]func(*model.MinionState)
	err     error
}

// scan calls do, which may be nil, and stores what it changed.
func (f *Fleet) scan(c *gate.Call, do func(*scan)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &scan{Call: c, fleet: f}
	deliveries := f.inbox.take()
	for key := range deliveries {
		if f.members[key.minion] == nil {
			f.Flush(c.Ctx)
			break
		}
	}
	if err := s.load(); err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(deliveries), func(a, b deliveryKey) int { return deliveries[a].at.Compare(deliveries[b].at) }) {
		if m := f.members[key.minion]; m != nil {
			s.apply(m, key.purpose, deliveries[key])
		}
	}
	if err := s.commit(); err != nil || do == nil {
		return err
	}
	do(s)
	return cmp.Or(s.err, s.commit())
}

// load brings the members up to date with the store.
func (s *scan) load() error {
	if err := s.Look(); err != nil {
		return err
	}
	f, serials := s.fleet, [2]uint64{store.Minions().Stats(s.View).Serial, store.MinionStates().Stats(s.View).Serial}
	if f.loaded == serials {
		return nil
	}
	s.loadMinions()
	s.loadStates()
	f.loaded, f.stateCounts.counts = serials, nil
	return nil
}

// loadMinions walks the table beside the members. This runs each second while
// minions ask, so one that has not changed must cost next to nothing.
func (s *scan) loadMinions() {
	f := s.fleet
	old := f.sorted
	f.sorted = make([]*member, 0, store.Minions().Stats(s.View).Rows)
	for row := range store.Minions().Scan(s.View) {
		id := row.Last()
		for ; len(old) > 0 && old[0].id < id; old = old[1:] {
			delete(f.members, old[0].id)
		}
		var m *member
		if len(old) > 0 && old[0].id == id {
			m, old = old[0], old[1:]
		} else {
			m = &member{id: id}
			f.members[id] = m
		}
		if m.row != row.Serial() {
			minion, _ := row.Open() // guess reports a damaged one
			m.row, m.lastEnv, m.judged = row.Serial(), cmp.Or(minion, &model.Minion{}).Env, nil
		}
		f.sorted = append(f.sorted, m)
	}
	for _, gone := range old {
		delete(f.members, gone.id)
	}
}

// loadStates likewise gives each member its stored state.
func (s *scan) loadStates() {
	rest := s.fleet.sorted
	next := func(stored *model.MinionState) {
		m := rest[0]
		if rest = rest[1:]; stored != m.stored || stored == nil {
			m.stored, m.judged = cmp.Or(stored, &model.MinionState{}), nil
		}
		// Only what changes after a minion is first seen is a reason to refresh it.
		if m.stored.Values == 0 {
			values := s.fleet.renderer.Digest(s.stackOf(m), nil)
			s.change(m, func(st *model.MinionState) { st.Values = cmp.Or(st.Values, values) })
		}
	}
	for row := range store.MinionStates().Scan(s.View) {
		id := row.Last()
		for len(rest) > 0 && rest[0].id < id {
			next(nil)
		}
		if len(rest) > 0 && rest[0].id == id {
			stored, _ := row.Open() // a damaged one is replaced
			next(stored)
		}
	}
	for len(rest) > 0 {
		next(nil)
	}
}

func (s *scan) stackOf(m *member) *resolve.Stack {
	return s.Index.Stack(resolve.Scope{Minion: m.id, Env: m.env()}).Referring(m.stored.Sets)
}

// apply learns from a delivery what a minion would get and, from a refresh, what it holds.
func (s *scan) apply(m *member, purpose string, d delivery) {
	if d.Stack == nil {
		d.Stack = s.Index.Stack(resolve.Scope{Minion: m.id, Env: d.env})
	}
	seen := s.expectedOf(d)
	got := model.MinionState{Held: seen.digest, Since: d.at, Env: d.env, Sets: d.Stack.ReferredSets(), Values: s.fleet.renderer.Digest(d.Stack, nil)}
	if len(d.errors) > 0 {
		// Errors may pass, as when Vault comes back, so it is owed a refresh.
		got.Values = owed
	}
	// Until a minion is known to hold a pillar, its last one tells best what it depends on.
	if m.stored.Values == 0 || m.stored.Held == 0 && m.stored.Values != owed && d.Base != nil && !slices.Equal(m.stored.Sets, got.Sets) {
		s.change(m, func(st *model.MinionState) { st.Sets, st.Values = got.Sets, s.fleet.renderer.Digest(d.Stack, nil) })
	}
	switch purpose {
	case ops.PurposeTrial:
	case ops.PurposeRefresh:
		s.hold(m, got)
		fallthrough
	default:
		m.got = got
	}
	// One job's choice of another environment says nothing of the pillar that the minion holds.
	if d.env == m.env() || purpose == ops.PurposeRefresh || m.stored.Held == 0 {
		// Most requests tell nothing new, and must not cost the next page a new count.
		if m.seen.inputs != seen.inputs || m.seen.digest != seen.digest || m.seen.settings != seen.settings {
			m.judged, s.fleet.stateCounts.counts = nil, nil
		}
		m.seen = seen
	}
}

func (s *scan) hold(m *member, got model.MinionState) {
	s.change(m, func(st *model.MinionState) {
		st.Held, st.Since, st.Env, st.Values, st.Asked, st.AskedFor = got.Held, got.Since, got.Env, got.Values, time.Time{}, 0
		st.Sets = got.Sets
	})
}

// A minion announces its start within this time of fetching its pillar.
const startsWithin = 2 * time.Minute

// noteStarts is needed because the request of a starting minion looks just like that of pillar.items.
func (s *scan) noteStarts(ids []string) {
	for _, id := range ids {
		m := s.fleet.members[id]
		if m == nil {
			continue
		}
		if m.attempts = (attempts{}); time.Since(m.got.Since) < startsWithin {
			s.hold(m, m.got)
		} else {
			// It may have started while the daemon was down, and got errors.
			s.hold(m, model.MinionState{Values: owed})
		}
	}
}

func (s *scan) change(m *member, change func(*model.MinionState)) {
	if s.changes == nil {
		s.changes = map[string][]func(*model.MinionState){}
	}
	s.changes[m.id] = append(s.changes[m.id], change)
}

func (s *scan) commit() error {
	if len(s.changes) == 0 {
		return nil
	}
	err := s.fleet.store.Update(s.Ctx, func(tx *store.Tx) error {
		for id, changes := range s.changes {
			if _, known := store.Minions().Find(tx.View, id); known {
				changeState(tx, id, changes...)
			}
		}
		return nil
	})
	if s.changes = nil; err != nil {
		s.fleet.loaded = [2]uint64{}
		return err
	}
	return s.load()
}

func changeState(tx *store.Tx, id string, changes ...func(*model.MinionState)) {
	old, _ := store.MinionStates().Get(tx.View, id) // a damaged one is replaced
	next := *cmp.Or(old, &model.MinionState{})
	next.AcceptedBy = slices.Clone(next.AcceptedBy)
	for _, change := range changes {
		change(&next)
	}
	if old == nil || !reflect.DeepEqual(*old, next) {
		store.MinionStates().Put(tx, &next, id)
	}
}
