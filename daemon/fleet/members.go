package fleet

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
)

// A member is one known minion. It never changes: an update replaces it with a changed copy.
type member struct {
	id string
	// row is the serial of its model.Minion, which gave lastEnv.
	row     uint64
	lastEnv string

	// state is saved, its row in the store, with unsaved applied.
	state   model.MinionState
	saved   *model.MinionState
	unsaved *change

	// seen is the last compile that the master asked for. It is never nil.
	seen *expected
	// got is the last pillar that it was sent, which it holds if it was starting.
	got model.MinionState
	// starts counts the times that it has started.
	starts int

	// cache is shared by all copies.
	cache *memberCache
}

// A memberCache holds what scans have worked out. Each entry names all that it was made from.
type memberCache struct {
	guess atomic.Pointer[expected]
	state atomic.Pointer[memberState]
}

// env is the pillarenv of the pillar that m holds. A single job may have asked for another since.
func (m *member) env() string {
	if m.state.Held != 0 {
		return m.state.Env
	}
	return m.lastEnv
}

// A change is what this daemon has learned of a minion's state, and has yet to store.
type change struct {
	// to has the new Values and Sets and, if holds is set, the pillar that the minion holds.
	to    model.MinionState
	holds bool
	// initial is for a minion that is seen for the first time. It gives way to what another master has stored.
	initial bool
}

func (c *change) applyTo(st *model.MinionState) {
	if c == nil || c.initial && st.Values != 0 {
		return
	}
	st.Values, st.Sets = c.to.Values, c.to.Sets
	if c.holds {
		st.Held, st.Since, st.Env, st.Asked, st.AskedFor = c.to.Held, c.to.Since, c.to.Env, time.Time{}, 0
	}
}

// hold notes the pillar that m holds.
func (m *member) hold(got model.MinionState) { m.change(&change{to: got, holds: true}) }

// settle notes stored values that call for no refresh of m.
func (m *member) settle(values model.Digest, sets []string) {
	var next change
	if m.unsaved != nil {
		next = *m.unsaved
	}
	next.to.Values, next.to.Sets, next.initial = values, sets, false
	m.change(&next)
}

func (m *member) change(c *change) {
	m.unsaved, m.state = c, *cmp.Or(m.saved, &model.MinionState{})
	c.applyTo(&m.state)
}

// members is a list of members by ID. It never changes either, so a scan reads it without a lock.
type members struct {
	sorted []*member
	// serials are those of the tables of minions and of their states, when it was loaded.
	serials store.Serials
	// counts caches the members by state.
	counts atomic.Pointer[counts]
}

func position(sorted []*member, id string) (int, bool) {
	return slices.BinarySearchFunc(sorted, id, func(m *member, id string) int { return strings.Compare(m.id, id) })
}

// find returns a member, or nil.
func (l *members) find(id string) *member {
	if i, found := position(l.sorted, id); found {
		return l.sorted[i]
	}
	return nil
}

// An update makes the next list of members. Fleet.mu is held for it.
type update struct {
	*members
	call     *gate.Call
	renderer *pillar.Renderer
	// copied says that members is the update's own.
	copied bool
}

// update loads the members from the store as this daemon has it, lets do change them, and returns
// the result. It points c at the same view. do must neither compile nor write to the store.
func (f *Fleet) update(c *gate.Call, do func(*update)) *members {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.LookLast()
	u := &update{members: f.members, call: c, renderer: f.renderer}
	u.load()
	do(u)
	f.members = u.members
	return u.members
}

// edit returns a member for changing, or nil.
func (u *update) edit(id string) *member {
	i, found := position(u.sorted, id)
	if !found {
		return nil
	}
	if !u.copied {
		u.members, u.copied = &members{sorted: slices.Clone(u.sorted), serials: u.serials}, true
	}
	u.sorted[i] = new(*u.sorted[i])
	return u.sorted[i]
}

// load walks the table of minions beside the members. This runs each second while
// minions ask, so one that has not changed must cost next to nothing.
func (u *update) load() {
	view := u.call.View
	serials := store.SerialsOf(view, store.Minions(), store.MinionStates())
	if serials == u.serials {
		return
	}
	old, states := u.sorted, slices.Collect(store.MinionStates().Scan(view))
	next := &members{sorted: make([]*member, 0, store.Minions().Stats(view).Rows), serials: serials}
	for row := range store.Minions().Scan(view) {
		id := row.Last()
		for len(old) > 0 && old[0].id < id {
			old = old[1:]
		}
		for len(states) > 0 && states[0].Last() < id {
			states = states[1:]
		}
		var (
			m     *member
			saved *model.MinionState
		)
		if len(old) > 0 && old[0].id == id {
			m = old[0]
		}
		if len(states) > 0 && states[0].Last() == id {
			saved, _ = states[0].Open() // a damaged one is replaced
		}
		if m == nil || m.row != row.Serial() || m.saved != saved {
			m = u.reload(m, row, saved)
		}
		next.sorted = append(next.sorted, m)
	}
	u.members, u.copied = next, true
}

// reload returns the member for some rows, with what old, which may be nil, had learned.
func (u *update) reload(old *member, row store.Row[model.Minion], saved *model.MinionState) *member {
	m := &member{id: row.Last(), seen: &expected{}, cache: &memberCache{}}
	if old != nil {
		*m = *old
	}
	if m.row != row.Serial() {
		minion, _ := row.Open() // guess reports a damaged one
		m.row, m.lastEnv = row.Serial(), cmp.Or(minion, &model.Minion{}).Env
	}
	m.saved = saved
	m.change(m.unsaved)
	// Only what changes after a minion is first seen is a reason to refresh it.
	if m.state.Values == 0 {
		values := u.renderer.Digest(stackOf(u.call, m), nil)
		m.change(&change{to: model.MinionState{Values: values, Sets: m.state.Sets}, initial: true})
	}
	return m
}

// stackOf returns m's stored values.
func stackOf(c *gate.Call, m *member) *resolve.Stack {
	return c.Index.Stack(resolve.Scope{Minion: m.id, Env: m.env()}).Referring(m.state.Sets)
}

// save stores the members' changes, and in the same transaction what also writes, if it is not nil.
// If that fails, the changes stay with the members for the next save.
func (f *Fleet) save(c *gate.Call, also func(*store.Tx)) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	var changed []*member
	for _, m := range f.update(c, func(*update) {}).sorted {
		if m.unsaved != nil {
			changed = append(changed, m)
		}
	}
	if len(changed) == 0 && also == nil {
		return nil
	}
	err := f.store.Update(c.Ctx, func(tx *store.Tx) error {
		for _, m := range changed {
			if _, known := store.Minions().Find(tx.View, m.id); known {
				changeState(tx, m.id, m.unsaved.applyTo)
			}
		}
		if also != nil {
			also(tx)
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.update(c, func(u *update) {
		for _, m := range changed {
			if now := u.find(m.id); now != nil && now.unsaved == m.unsaved {
				u.edit(m.id).change(nil)
			}
		}
	})
	return nil
}

// changeState changes a copy of a minion's stored state, and writes it if it differs.
func changeState(tx *store.Tx, id string, change func(*model.MinionState)) {
	old, _ := store.MinionStates().Get(tx.View, id) // a damaged one is replaced
	next := *cmp.Or(old, &model.MinionState{})
	next.AcceptedBy = slices.Clone(next.AcceptedBy)
	change(&next)
	if old == nil || !reflect.DeepEqual(*old, next) {
		store.MinionStates().Put(tx, &next, id)
	}
}
