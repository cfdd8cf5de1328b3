// Package changes records how the pillars that minions are sent change: when, at which keys, and
// through which file, commit or write. It keeps no value, and its history is bounded.
//
// A request only leaves its result in a queue, and only if that differs from the minion's last.
// All else is done in the background.
package changes

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
)

const (
	// The history is at most this large. The oldest changes go first.
	maxBytes = 8 << 20
	// One change names at most this many keys.
	maxKeys = 100
	// Of the different pillars that a minion is sent between two calls of Tend, the last few are compared.
	maxQueued = 8
	// Minions past this many are not followed.
	maxMinions = 1 << 16
)

// Deps are what a History works with.
type Deps struct {
	Store    *store.Store
	Secrets  *secrets.Keeper
	Source   pillar.Source
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
	// Name tells this daemon from others that share the store.
	Name string
}

// A History is safe for concurrent use.
type History struct {
	deps Deps

	// queueing guards what requests touch. It is taken after mu.
	queueing sync.Mutex
	last     map[string]identity
	queue    map[string][]delivery

	// mu is held while deliveries are compared and stored, and guards the rest.
	mu        sync.Mutex
	forest    forest
	baselines map[string]baseline
	// minions is the serial of the table of minions when the deleted ones were last dropped.
	minions uint64
}

// An identity differs between two results if their pillars may.
type identity struct {
	key   pillar.Key
	files pillar.Snapshot
	env   string
}

// A delivery is a pillar that a minion was sent, with the request that it was rendered from.
type delivery struct {
	res pillar.Result
	req pillar.Request
	at  time.Time
}

// A baseline is the last pillar of a minion that was compared.
type baseline struct {
	tree  *tree
	files pillar.Snapshot
	stack *resolve.Stack
}

// New returns a history that follows the fleet's deliveries. Its owner must call Tend now and then.
func New(d Deps) *History {
	h := &History{deps: d, last: map[string]identity{}, forest: newForest(), baselines: map[string]baseline{}}
	d.Fleet.OnDelivery = h.observe
	return h
}

// observe queues a pillar without errors that a minion was sent.
func (h *History) observe(req *ops.PillarRequest, res pillar.Result) {
	key, _ := res.Key()
	now := identity{key, res.Files, req.Env}
	h.queueing.Lock()
	defer h.queueing.Unlock()
	last, known := h.last[req.Minion]
	// One job may ask for another pillarenv, which is no change to the minion's own pillar.
	if last == now || known && last.env != now.env && req.Purpose != ops.PurposeRefresh || !known && len(h.last) == maxMinions {
		return
	}
	if h.last[req.Minion] = now; h.queue == nil {
		h.queue = map[string][]delivery{}
	}
	queued := h.queue[req.Minion]
	h.queue[req.Minion] = append(queued[max(0, len(queued)-maxQueued+1):], delivery{res.Unfetched(), pillar.Request{
		Scope: resolve.Scope{Minion: req.Minion, Env: req.Env}, Grains: req.Grains, Pillar: req.Pillar, Master: model.Master{Options: req.Options},
	}, time.Now()})
}

// Tend compares the queued pillars with those before them, and stores the differences.
func (h *History) Tend(c *gate.Call) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer clear(h.forest.made)
	// While the store is away, the queue waits.
	if err := h.deps.Store.Unconfirmed(); err != nil {
		return err
	}
	h.queueing.Lock()
	queue := h.queue
	h.queue = nil
	h.queueing.Unlock()
	c.LookLast()
	gone := h.deletedMinions(c.View)
	if len(queue)+len(gone) == 0 {
		return nil
	}
	b := batch{causes: h.newCauses(c), baselines: map[string]baseline{}, lasts: map[string]*model.LastPillar{}, changes: map[digest]*model.PillarChange{}}
	trees := map[pillar.Key]*tree{}
	for id, deliveries := range queue {
		// A damaged row is replaced.
		last, _ := store.LastPillars().Get(c.View, id)
		before := h.baselines[id]
		for _, d := range deliveries {
			key, repeatable := d.res.Key()
			if trees[key] == nil || !repeatable {
				trees[key] = h.baselineOf(d.res).tree
			}
			before, last = b.add(d, baseline{trees[key], d.res.Files, d.res.Stack}, before, last)
		}
		b.baselines[id] = before
	}
	if err := h.deps.Store.Update(c.Ctx, func(tx *store.Tx) error {
		b.put(tx, h.deps.Name, gone)
		return nil
	}); err != nil {
		// The baselines stay, so each minion's next request finds the change again.
		h.forget(slices.Collect(maps.Keys(queue)))
		return err
	}
	maps.Copy(h.baselines, b.baselines)
	for _, id := range gone {
		delete(h.baselines, id)
	}
	h.forget(gone)
	return nil
}

func (h *History) baselineOf(res pillar.Result) baseline {
	return baseline{h.forest.treeOf(res.Merge().Pillar), res.Files, res.Stack}
}

func (h *History) forget(minions []string) {
	h.queueing.Lock()
	defer h.queueing.Unlock()
	for _, id := range minions {
		delete(h.last, id)
	}
}

// deletedMinions names the minions that have a last pillar, and are no longer known.
func (h *History) deletedMinions(view *store.View) (gone []string) {
	if serial := store.Minions().Stats(view).Serial; serial != h.minions {
		h.minions = serial
		for row := range store.LastPillars().Scan(view) {
			if _, known := store.Minions().Find(view, row.Last()); known {
				continue
			}
			// A new minion's own row may be written a little later.
			if last, err := row.Open(); err != nil || time.Since(last.Time) > time.Minute {
				gone = append(gone, row.Last())
			}
		}
	}
	return gone
}

// A batch is what one call of Tend has to store.
type batch struct {
	causes    *causes
	baselines map[string]baseline
	lasts     map[string]*model.LastPillar
	// changes groups the minions that changed alike.
	changes map[digest]*model.PillarChange
}

// add compares a delivery with the minion's baseline and its stored last pillar, and returns the next of both.
func (b *batch) add(d delivery, now, before baseline, last *model.LastPillar) (baseline, *model.LastPillar) {
	// Another master may have recorded this change already.
	if last != nil && bytes.Equal(last.Digest, now.tree.digest[:]) {
		return now, last
	}
	id := d.req.Minion
	b.lasts[id] = &model.LastPillar{Digest: now.tree.digest[:], Env: d.req.Env, Time: d.at}
	if last != nil {
		signature, change := b.causes.between(d, before, now, last.Time)
		// A minion may make the same change twice in one batch, and each needs a row.
		for b.changes[signature] != nil && !b.changes[signature].Minions[id].IsZero() {
			signature[0]++
		}
		if b.changes[signature] == nil {
			b.changes[signature] = &model.PillarChange{Minions: map[string]time.Time{}, Keys: change.Keys, More: change.More}
		}
		b.changes[signature].Minions[id] = d.at
	}
	return now, b.lasts[id]
}

func (b *batch) put(tx *store.Tx, daemon string, gone []string) {
	for _, id := range gone {
		store.LastPillars().Delete(tx, id)
	}
	for id, last := range b.lasts {
		store.LastPillars().Put(tx, last, id)
	}
	now := timeKey(time.Now())
	for signature, change := range b.changes {
		store.PillarChanges().Put(tx, change, now, fmt.Sprintf("%s %x", daemon, signature))
	}
	var old [][]string
	excess := store.PillarChanges().Stats(tx.View).Bytes - maxBytes
	for row := range store.PillarChanges().Scan(tx.View) {
		if excess <= 0 {
			break
		}
		old, excess = append(old, row.Key()), excess-row.Size()
	}
	for _, key := range old {
		store.PillarChanges().Delete(tx, key...)
	}
}

func timeKey(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// Recall finds the baselines again after a start. It renders each minion, and
// keeps the result if that is the pillar which the minion was last sent.
func (h *History) Recall(c *gate.Call) error {
	c.LookLast()
	for row := range store.LastPillars().Scan(c.View) {
		last, err := row.Open()
		if err != nil || c.Ctx.Err() != nil {
			continue
		}
		if d, whole := h.renderNow(c, row.Last(), last.Env); whole {
			h.mu.Lock()
			if now := h.baselineOf(d.res); h.baselines[row.Last()].tree == nil && bytes.Equal(now.tree.digest[:], last.Digest) {
				h.baselines[row.Last()] = now
			}
			clear(h.forest.made)
			h.mu.Unlock()
		}
	}
	return nil
}

// renderNow returns what a known minion would be sent now, and reports whether the daemon alone can tell all of that.
func (h *History) renderNow(c *gate.Call, id, env string) (d delivery, whole bool) {
	stored, _ := store.Minions().Get(c.View, id) // Nothing can be told of a damaged one.
	master, err := pillar.StoredMaster(c.View)
	if stored == nil || err != nil {
		return d, false
	}
	minion := *stored
	minion.Env = env
	if d.req, err = pillar.RequestOf(&minion, master); err != nil {
		return d, false
	}
	d.req.Keys = h.deps.Secrets.Keys(c)
	if d.res, err = h.deps.Renderer.Render(c.Ctx, h.deps.Source.Snapshot(), c.Index, d.req); err != nil {
		return d, false
	}
	d.res, d.at = d.res.Unfetched(), time.Now()
	_, repeatable := d.res.Key()
	return d, repeatable && !d.res.Base.NeedsSalt && len(d.res.Base.Errors) == 0
}
