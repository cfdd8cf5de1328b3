package api

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
)

// A fleet is what the daemon has worked out about the known minions. Only their
// standings are stored: the rest is made again as it is needed.
type fleet struct {
	inbox inbox
	// pacing is held for a batch of refreshes, and nextBatch is when another may go.
	pacing    sync.Mutex
	nextBatch time.Time

	// mu is held for a survey, and guards the rest.
	mu      sync.Mutex
	members map[string]*member
	sorted  []*member
	// rolled is the serials of the minions and the standings that members shows.
	rolled  [2]uint64
	digests *lru.Cache[answerKey, model.Digest]
	census  census
}

func newFleet() *fleet {
	digests, _ := lru.New[answerKey, model.Digest](1 << 16) // fails only for a size below one
	return &fleet{members: map[string]*member{}, digests: digests}
}

// A member is one known minion.
type member struct {
	id string
	// row is the serial of its model.Minion, which gave lastEnv.
	row      uint64
	lastEnv  string
	standing *model.Standing
	// seen is the last compile that the master asked for, and guess the last that the daemon made alone.
	seen, guess forecast
	// got is its last ordinary delivery, which it holds if it was starting.
	got model.Standing
	// verdict is its state, or nil if that must be worked out again.
	verdict *forecast
	state   string
	attempts
}

// env is that of the pillar that m holds. A single job may have asked for another since.
func (m *member) env() string {
	if m.standing.Held != 0 {
		return m.standing.Env
	}
	return m.lastEnv
}

// A survey is one look at the fleet, with every answer so far taken into account.
type survey struct {
	*call
	// preview is made on first use, since that waits for the file watcher.
	preview  *preview
	revision revision
	changes  map[string][]func(*model.Standing)
	err      error
}

// survey calls do, which may be nil, and stores what it changed.
func (c *call) survey(do func(*survey)) error {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	s := &survey{call: c}
	deliveries := c.fleet.inbox.take()
	for key := range deliveries {
		if c.fleet.members[key.minion] == nil {
			c.writeJournal(c.ctx)
			break
		}
	}
	if err := s.roll(); err != nil {
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(deliveries), func(a, b deliveryKey) int { return deliveries[a].at.Compare(deliveries[b].at) }) {
		if m := c.fleet.members[key.minion]; m != nil {
			s.absorb(m, key.purpose, deliveries[key])
		}
	}
	if err := s.commit(); err != nil || do == nil {
		return err
	}
	do(s)
	return cmp.Or(s.err, s.commit())
}

// roll brings the members up to date with the store.
func (s *survey) roll() error {
	if err := s.look(); err != nil {
		return err
	}
	f, serials := s.fleet, [2]uint64{store.Minions().Stats(s.view).Serial, store.Standings().Stats(s.view).Serial}
	if f.rolled == serials {
		return nil
	}
	s.rollMinions()
	s.rollStandings()
	f.rolled, f.census.counts = serials, nil
	return nil
}

// rollMinions walks the table beside the members. This runs each second while
// minions ask, so one that has not changed must cost next to nothing.
func (s *survey) rollMinions() {
	f := s.fleet
	old := f.sorted
	f.sorted = make([]*member, 0, store.Minions().Stats(s.view).Rows)
	for row := range store.Minions().Scan(s.view) {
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
			m.row, m.lastEnv, m.verdict = row.Serial(), cmp.Or(minion, &model.Minion{}).Env, nil
		}
		f.sorted = append(f.sorted, m)
	}
	for _, gone := range old {
		delete(f.members, gone.id)
	}
}

// rollStandings likewise gives each member its standing.
func (s *survey) rollStandings() {
	rest := s.fleet.sorted
	next := func(standing *model.Standing) {
		m := rest[0]
		if rest = rest[1:]; standing != m.standing || standing == nil {
			m.standing, m.verdict = cmp.Or(standing, &model.Standing{}), nil
		}
		// Only what changes after a minion is first seen is a reason to refresh it.
		if m.standing.Values == 0 {
			values := s.digest(s.stackOf(m), nil)
			s.change(m, func(st *model.Standing) { st.Values = cmp.Or(st.Values, values) })
		}
	}
	for row := range store.Standings().Scan(s.view) {
		id := row.Last()
		for len(rest) > 0 && rest[0].id < id {
			next(nil)
		}
		if len(rest) > 0 && rest[0].id == id {
			standing, _ := row.Open() // a damaged one is replaced
			next(standing)
		}
	}
	for len(rest) > 0 {
		next(nil)
	}
}

func (s *survey) stackOf(m *member) *resolve.Stack {
	return s.index.Stack(resolve.Scope{Minion: m.id, Env: m.env()})
}

// absorb learns from a delivery what a minion would get and, from a refresh, what it holds.
func (s *survey) absorb(m *member, purpose string, d delivery) {
	if d.stack == nil {
		d.stack = s.index.Stack(resolve.Scope{Minion: m.id, Env: d.env})
	}
	seen := s.forecastOf(d)
	got := model.Standing{Held: seen.digest, Since: d.at, Env: d.env, Values: s.digest(d.stack, nil)}
	if len(d.errors) > 0 {
		// Errors may pass, as when Vault comes back, so it is owed a refresh.
		got.Values = owed
	}
	if m.standing.Values == 0 {
		s.change(m, func(st *model.Standing) { st.Values = s.digest(d.stack, nil) })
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
	if d.env == m.env() || purpose == ops.PurposeRefresh || m.standing.Held == 0 {
		// Most requests tell nothing new, and must not cost the next page a new count.
		if m.seen.inputs != seen.inputs || m.seen.digest != seen.digest || m.seen.settings != seen.settings {
			m.verdict, s.fleet.census.counts = nil, nil
		}
		m.seen = seen
	}
}

func (s *survey) hold(m *member, got model.Standing) {
	s.change(m, func(st *model.Standing) {
		st.Held, st.Since, st.Env, st.Values, st.Asked, st.AskedFor = got.Held, got.Since, got.Env, got.Values, time.Time{}, 0
	})
}

// A minion announces its start within this time of fetching its pillar.
const startsWithin = 2 * time.Minute

// noteStarts is needed because the request of a starting minion looks just like that of pillar.items.
func (s *survey) noteStarts(ids []string) {
	for _, id := range ids {
		m := s.fleet.members[id]
		if m == nil {
			continue
		}
		if m.attempts = (attempts{}); time.Since(m.got.Since) < startsWithin {
			s.hold(m, m.got)
		} else {
			// It may have started while the daemon was down, and got errors.
			s.hold(m, model.Standing{Values: owed})
		}
	}
}

func (s *survey) change(m *member, change func(*model.Standing)) {
	if s.changes == nil {
		s.changes = map[string][]func(*model.Standing){}
	}
	s.changes[m.id] = append(s.changes[m.id], change)
}

func (s *survey) commit() error {
	if len(s.changes) == 0 {
		return nil
	}
	err := s.store.Update(s.ctx, func(tx *store.Tx) error {
		for id, changes := range s.changes {
			if _, known := store.Minions().Find(tx.View, id); known {
				changeStanding(tx, id, changes...)
			}
		}
		return nil
	})
	if s.changes = nil; err != nil {
		s.fleet.rolled = [2]uint64{}
		return err
	}
	return s.roll()
}

func changeStanding(tx *store.Tx, id string, changes ...func(*model.Standing)) {
	old, _ := store.Standings().Get(tx.View, id) // a damaged one is replaced
	next := *cmp.Or(old, &model.Standing{})
	next.AcceptedBy = slices.Clone(next.AcceptedBy)
	for _, change := range changes {
		change(&next)
	}
	if old == nil || !reflect.DeepEqual(*old, next) {
		store.Standings().Put(tx, &next, id)
	}
}
