package api

import (
	"bytes"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

const (
	journalEvery = 2 * time.Second
	// Past this many unwritten events or minions, as when the disk is full, further ones are dropped.
	maxPending = 1 << 16
	// Minions choose their grains, and larger ones are not kept.
	maxGrains = 1 << 20
)

// A journal collects what requests leave behind, so that none waits on the
// disk: audit events other than changes, and what minions said of themselves.
type journal struct {
	seed maphash.Seed
	// writing makes batches reach the store in order.
	writing sync.Mutex

	mu sync.Mutex
	// known holds a hash of each minion's last request, and options the last request's options.
	known   map[string]uint64
	options []byte
	batch
}

type batch struct {
	events  map[eventKey]*model.Event
	minions map[string]ops.PillarRequest
	// master is options, if they have changed.
	master  []byte
	dropped int
}

// Events with one key are counted as one.
type eventKey struct {
	kind, who, op, what string
	target              model.Target
	names               uint64
}

func newBatch() batch {
	return batch{events: map[eventKey]*model.Event{}, minions: map[string]ops.PillarRequest{}}
}

func newJournal() *journal {
	return &journal{seed: maphash.MakeSeed(), known: map[string]uint64{}, batch: newBatch()}
}

func (j *journal) hash(parts ...[]byte) (sum uint64) {
	for _, part := range parts {
		sum = sum*31 + maphash.Bytes(j.seed, part)
	}
	return sum
}

func (j *journal) record(e model.Event) {
	key := eventKey{kind: e.Kind, who: e.Who, op: e.Op, what: e.What, target: e.Target}
	for _, name := range e.Names {
		key.names = key.names*31 + maphash.String(j.seed, name)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch first := j.events[key]; {
	case first != nil:
		first.Count = max(first.Count, 1) + 1
	case len(j.events) < maxPending:
		kept := e
		j.events[key] = &kept
	default:
		j.dropped++
	}
}

// saw remembers an ordinary request, for render, explain and plan.
func (j *journal) saw(req ops.PillarRequest, view *store.View) {
	sum := j.hash(req.Grains, req.Pillar, []byte(req.Env))
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.known[req.Minion] != sum && len(j.minions) < maxPending && len(req.Grains) <= maxGrains && j.ownEnv(req, view) {
		j.known[req.Minion], j.minions[req.Minion] = sum, req
	}
	if !bytes.Equal(j.options, req.Options) {
		j.options, j.master = req.Options, req.Options
	}
}

// ownEnv reports whether a request's pillarenv is the minion's own. A job may name any, and
// the master isn't told whose choice it is. So only a refresh moves a known minion into another.
func (j *journal) ownEnv(req ops.PillarRequest, view *store.View) bool {
	if req.Env == "" || req.Purpose == ops.PurposeRefresh {
		return true
	}
	if pending, ok := j.minions[req.Minion]; ok {
		return pending.Env == req.Env
	}
	stored, _ := store.Minions().Get(view, req.Minion) // A damaged row is written anew.
	return stored == nil || stored.Env == req.Env
}

func (j *journal) take() batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := j.batch
	j.batch = newBatch()
	return taken
}

// putBack returns a batch that could not be written.
func (j *journal) putBack(failed batch) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for key, e := range j.events {
		if first := failed.events[key]; first != nil {
			first.Count = max(first.Count, 1) + max(e.Count, 1)
		} else {
			failed.events[key] = e
		}
	}
	maps.Copy(failed.minions, j.minions)
	j.events, j.minions = failed.events, failed.minions
	if j.master == nil {
		j.master = failed.master
	}
}

func (a *API) keepJournal(ctx context.Context) {
	tick := time.NewTicker(journalEvery)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
		a.writeJournal(context.WithoutCancel(ctx))
	}
}

// catchUp makes the call's view include every request that has been answered.
func (c *call) catchUp() error {
	c.writeJournal(c.ctx)
	return c.look()
}

func (a *API) writeJournal(ctx context.Context) {
	a.journal.writing.Lock()
	defer a.journal.writing.Unlock()
	b := a.journal.take()
	if b.dropped > 0 {
		a.log.Error("audit events were dropped, because too many were waiting", "events", b.dropped)
	}
	if len(b.events)+len(b.minions)+len(b.master) == 0 {
		return
	}
	var (
		events  []model.Event
		minions []*model.Minion
	)
	for e := range maps.Values(b.events) {
		events = append(events, *e)
	}
	for req := range maps.Values(b.minions) {
		minions = append(minions, &model.Minion{ID: req.Minion, Grains: req.Grains, Env: req.Env, Outline: a.outline(req.Pillar)})
	}
	err := a.store.Update(ctx, func(tx *store.Tx) error {
		a.putEvents(tx, events...)
		for _, m := range minions {
			putMinion(tx, m)
		}
		if len(b.master) > 0 {
			return a.putMaster(tx, b.master)
		}
		return nil
	})
	if err != nil {
		if a.unconfirmed() == nil {
			a.log.Error("can't write the audit trail; will try again", "error", err)
		}
		a.journal.putBack(b)
	}
}

func putMinion(tx *store.Tx, m *model.Minion) {
	old, _ := store.Minions().Get(tx.View, m.ID)
	if old == nil || old.Env != m.Env || !slices.Equal(old.Grains, m.Grains) || !slices.Equal(old.Outline, m.Outline) {
		store.Minions().Put(tx, m, m.ID)
	}
}

// putMaster keeps the master's options, without what belongs to one request.
func (a *API) putMaster(tx *store.Tx, options []byte) error {
	options, err := sls.ForEnv(options, "")
	if err != nil {
		return err
	}
	if old, _ := store.Masters().Get(tx.View); old == nil || !slices.Equal(old.Options, options) {
		decoded, _ := wire.Decode(options, a.config.Limits.Depth)
		dict, _ := decoded.(*value.Dict)
		first, _ := dict.Get("ext_pillar_first")
		store.Masters().Put(tx, &model.Master{Options: options, FilesLast: value.Truth(first)})
	}
	return nil
}

// outline returns a packed pillar with nil for all that is not a dict.
func (a *API) outline(pillar []byte) []byte {
	v, err := wire.Decode(pillar, a.config.Limits.Depth)
	if err != nil {
		return nil
	}
	data, _ := wire.Masked(mapOutline(v, nil)) // what was decoded can be encoded
	return data
}

// mapOutline returns v's dicts, with leaf in place of every other value.
func mapOutline(v, leaf value.Value) value.Value {
	d, ok := v.(*value.Dict)
	if !ok {
		return leaf
	}
	outline := value.NewDict(d.Len())
	for key, item := range d.All() {
		outline.Set(key, mapOutline(item, leaf))
	}
	return outline
}

// forget makes the next request of each minion count as its first.
func (j *journal) forget(minions []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range minions {
		delete(j.known, id)
	}
}
