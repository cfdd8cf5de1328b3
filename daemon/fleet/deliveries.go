package fleet

import (
	"maps"
	"slices"
	"sync"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
)

// Observe notes how a request was answered: with made, or with err. It never waits for the disk.
// Only a minion's own ordinary request, or the engine's trial of one, tells anything of the minion.
func (f *Fleet) Observe(view *store.View, req *ops.PillarRequest, res pillar.Result, made *pillar.Answer, err error) {
	if !tellsOfMinion(req) || !req.Has(ops.StepValues) {
		return
	}
	if err == nil && req.Purpose != ops.PurposeTrial {
		// A request without a purpose may be an orchestration's, with that run's pillar= in its options.
		f.requests.add(req, view, req.Purpose != "" || !f.engine.Reported())
	}
	d := delivery{Result: res, env: req.Env, at: time.Now()}
	if err != nil {
		d.Base, d.errors = nil, []string{err.Error()}
	} else if d.errors = made.Errors; req.Errors && len(d.errors) == 0 {
		d.errors = []string{saltsErrors}
	}
	if f.OnDelivery != nil && len(d.errors) == 0 && req.Purpose != ops.PurposeTrial {
		f.OnDelivery(req, res)
	}
	in := &f.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if d.Base != nil {
		in.noteReferences(req.Minion, d.Base.References)
	}
	in.put(deliveryKey{req.Minion, req.Purpose}, d)
}

// saltsErrors stands for errors whose text the daemon does not have, or shows only to admins.
const saltsErrors = "Salt's own part of the pillar has errors"

// ObserveOutage notes a request that failed because the store could not be reached.
func (f *Fleet) ObserveOutage(req *ops.PillarRequest) {
	if tellsOfMinion(req) && req.Purpose != ops.PurposeTrial && len(req.Minion) <= model.MaxName {
		f.inbox.mu.Lock()
		defer f.inbox.mu.Unlock()
		f.inbox.put(deliveryKey{req.Minion, outage}, delivery{at: time.Now()})
	}
}

func tellsOfMinion(req *ops.PillarRequest) bool {
	return req.Task == "" && !req.OneOff && req.Purpose != ops.PurposeInspect
}

// A delivery is an answer that the master got. Its result is as far as the request came.
type delivery struct {
	pillar.Result
	env    string
	errors []string
	at     time.Time
}

type deliveryKey struct{ minion, purpose string }

// outage takes the place of the purpose for a request that got no answer from the store.
const outage = "outage"

// An inbox holds each minion's last delivery of each purpose, until a scan
// takes them. That is all that a request does for refresh.
type inbox struct {
	mu         sync.Mutex
	deliveries map[deliveryKey]delivery
	// references holds those of each minion's last delivery, if it had any. No scan takes them.
	references map[string][]*crossref.Ref
}

// put needs in.mu.
func (in *inbox) put(key deliveryKey, d delivery) {
	if in.deliveries == nil {
		in.deliveries = map[deliveryKey]delivery{}
	}
	if len(in.deliveries) < maxPending {
		in.deliveries[key] = d
	}
}

// A delivery waits this long for its minion to be stored.
const strangerWait = 5 * time.Minute

// take removes and returns the deliveries of the minions that are known.
func (in *inbox) take(known *members) map[deliveryKey]delivery {
	in.mu.Lock()
	taken := in.deliveries
	in.deliveries = nil
	in.mu.Unlock()
	for key, d := range taken {
		if known.find(key.minion) != nil {
			continue
		}
		delete(taken, key)
		in.mu.Lock()
		if _, newer := in.deliveries[key]; !newer && time.Since(d.at) < strangerWait {
			in.put(key, d)
		}
		in.mu.Unlock()
	}
	return taken
}

// hasStrangers reports whether some delivery is for a minion that view lacks.
func (in *inbox) hasStrangers(view *store.View) bool {
	in.mu.Lock()
	keys := slices.Collect(maps.Keys(in.deliveries))
	in.mu.Unlock()
	return slices.ContainsFunc(keys, func(key deliveryKey) bool {
		_, known := store.Minions().Find(view, key.minion)
		return !known
	})
}

// learn returns the members with every delivery so far applied, and points c at their view of the store.
func (f *Fleet) learn(c *gate.Call) *members {
	if f.inbox.hasStrangers(f.store.Last()) && f.store.Unconfirmed() == nil {
		f.Flush(c.Ctx)
	}
	return f.update(c, func(u *update) {
		taken := f.inbox.take(u.members)
		for _, key := range slices.SortedFunc(maps.Keys(taken), func(a, b deliveryKey) int { return taken[a].at.Compare(taken[b].at) }) {
			u.apply(u.edit(key.minion), key.purpose, taken[key])
		}
	})
}

// apply learns from a delivery what a minion would get and, from a refresh, what it holds.
func (u *update) apply(m *member, purpose string, d delivery) {
	if purpose == outage {
		m.missedPillar(d.at)
		return
	}
	if d.Stack == nil {
		d.Stack = u.call.Index.Stack(resolve.Scope{Minion: m.id, Env: d.env}).Referring(m.state.Sets)
	}
	seen, values := u.expectedOf(d), u.renderer.Digest(d.Stack, nil)
	got := model.MinionState{Held: seen.digest, Since: d.at, Env: d.env, Sets: d.Stack.ReferredSets(), Values: values}
	if len(d.errors) > 0 {
		// Errors may pass, as when Vault comes back, so it is owed a refresh.
		got.Values = owed
	}
	// Until a minion is known to hold a pillar, its last one tells best what it depends on.
	isNew := m.unsaved != nil && m.unsaved.initial
	if m.state.Held == 0 && m.state.Values != owed && (isNew || d.Base != nil && !slices.Equal(m.state.Sets, got.Sets)) {
		m.settle(values, got.Sets)
	}
	if purpose == ops.PurposeRefresh {
		m.hold(got)
	}
	if purpose != ops.PurposeTrial {
		m.got = got
	}
	// One job's choice of another environment says nothing of the pillar that the minion holds.
	if d.env == m.env() || m.state.Held == 0 {
		m.seen = seen
	}
}

func (u *update) expectedOf(d delivery) *expected {
	e := &expected{
		inputs: inputs{d.Files, d.Stack.ID, d.env}, sets: d.Stack.ReferredSets(), settings: settingsOf(u.call.View),
		digest: broken, errors: d.errors, inFull: d.errors, at: d.at,
	}
	switch {
	case d.Base == nil:
	case len(d.errors) > 0:
		e.inFull, e.problems = pillar.ErrorsInFull(d.Base, resolve.Outcome{Errors: d.errors}), d.Base.Problems
	default:
		e.digest = u.renderer.Digest(d.Stack, d.Base)
	}
	return e
}

// missedPillar notes that m asked for its pillar and got only an error. If it was starting, it holds
// that error. If it was refreshing, it holds an older pillar. Either way it is owed a refresh.
func (m *member) missedPillar(at time.Time) {
	m.got = model.MinionState{Held: broken, Since: at, Env: m.env(), Sets: m.state.Sets, Values: owed}
	if m.state.Held != broken {
		m.hold(model.MinionState{Sets: m.state.Sets, Values: owed})
	}
}

// A minion announces its start within this time of fetching its pillar.
const startsWithin = 2 * time.Minute

// started is needed because the request of a starting minion looks just like that of pillar.items.
func (m *member) started() {
	if m.starts++; time.Since(m.got.Since) >= startsWithin {
		// This daemon did not serve it, so it started while the daemon was down.
		m.missedPillar(time.Now())
	}
	m.hold(m.got)
}
