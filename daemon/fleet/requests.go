package fleet

import (
	"bytes"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

const (
	// Past this many unwritten minions or deliveries, as when the disk is full, further ones are dropped.
	maxPending = 1 << 16
	// Minions choose their grains, and larger ones are not kept.
	maxGrains = 1 << 20
)

// A requestBuffer holds what minions and the master have said of themselves, until
// that is written. So no request waits for the disk.
type requestBuffer struct {
	seed maphash.Seed
	// flushing makes batches reach the store in order. It is taken before mu.
	flushing sync.Mutex

	mu sync.Mutex
	// known holds a hash of each minion's last request, and options the last request's options.
	known   map[string]uint64
	options []byte
	batch
}

type batch struct {
	minions map[string]ops.PillarRequest
	// master is the options, if they have changed.
	master []byte
}

// add keeps a minion's ordinary request, if it differs from its last one. withOptions says that its options are the master's own.
func (b *requestBuffer) add(req *ops.PillarRequest, view *store.View, withOptions bool) {
	sum := maphash.String(b.seed, req.Env)
	sum = sum*31 + maphash.Bytes(b.seed, req.Grains)
	sum = sum*31 + maphash.Bytes(b.seed, req.Pillar)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known[req.Minion] != sum && len(b.minions) < maxPending && len(req.Grains) <= maxGrains && b.ownEnv(req, view) {
		if b.minions == nil {
			b.minions = map[string]ops.PillarRequest{}
		}
		b.known[req.Minion], b.minions[req.Minion] = sum, *req
	}
	if withOptions && !bytes.Equal(b.options, req.Options) {
		b.options, b.master = req.Options, req.Options
	}
}

// ownEnv reports whether a request's pillarenv is the minion's own. A job may name any, and
// the master isn't told whose choice it is. So only a refresh moves a known minion into another.
func (b *requestBuffer) ownEnv(req *ops.PillarRequest, view *store.View) bool {
	if req.Env == "" || req.Purpose == ops.PurposeRefresh {
		return true
	}
	if pending, ok := b.minions[req.Minion]; ok {
		return pending.Env == req.Env
	}
	stored, _ := store.Minions().Get(view, req.Minion) // A damaged row is written anew.
	return stored == nil || stored.Env == req.Env
}

func (b *requestBuffer) take() batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.batch
	b.batch = batch{}
	return taken
}

// putBack returns a batch that could not be written. What has come since is newer, and wins.
func (b *requestBuffer) putBack(failed batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if failed.minions != nil {
		maps.Copy(failed.minions, b.minions)
		b.minions = failed.minions
	}
	if b.master == nil {
		b.master = failed.master
	}
}

// forget makes the next request of each minion count as its first.
func (b *requestBuffer) forget(minions []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range minions {
		delete(b.known, id)
	}
}

// CatchUp makes the call's view include every request that has been answered.
func (f *Fleet) CatchUp(c *gate.Call) error {
	f.Flush(c.Ctx)
	return c.Look()
}

// Flush writes the buffered requests. If that fails, they are kept for the next Flush.
func (f *Fleet) Flush(ctx context.Context) {
	f.requests.flushing.Lock()
	defer f.requests.flushing.Unlock()
	b := f.requests.take()
	if len(b.minions)+len(b.master) == 0 {
		return
	}
	var minions []*model.Minion
	for _, req := range b.minions {
		minions = append(minions, &model.Minion{ID: req.Minion, Grains: req.Grains, Env: req.Env, Skeleton: pillar.SkeletonOf(req.Pillar, f.config.Limits.Depth)})
	}
	err := f.store.Update(ctx, func(tx *store.Tx) error {
		for _, m := range minions {
			putMinion(tx, m)
		}
		if len(b.master) > 0 {
			return f.putMaster(tx, b.master)
		}
		return nil
	})
	if err != nil {
		if f.store.Unconfirmed() == nil {
			f.log.Error("can't store the minions' grains; will try again", "error", err)
		}
		f.requests.putBack(b)
	}
}

func putMinion(tx *store.Tx, m *model.Minion) {
	old, _ := store.Minions().Get(tx.View, m.ID)
	if old == nil || old.Env != m.Env || !slices.Equal(old.Grains, m.Grains) || !slices.Equal(old.Skeleton, m.Skeleton) {
		store.Minions().Put(tx, m, m.ID)
	}
}

// putMaster keeps the master's options, without what belongs to one request.
func (f *Fleet) putMaster(tx *store.Tx, options []byte) error {
	options, err := sls.ForEnv(options, "")
	if err != nil {
		return err
	}
	if old, _ := store.Masters().Get(tx.View); old == nil || !slices.Equal(old.Options, options) {
		decoded, _ := wire.Decode(options, f.config.Limits.Depth)
		dict, _ := decoded.(*value.Dict)
		first, _ := dict.Get("ext_pillar_first")
		store.Masters().Put(tx, &model.Master{Options: options, FilesLast: value.Truth(first)})
	}
	return nil
}
