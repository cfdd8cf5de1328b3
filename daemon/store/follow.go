package store

import (
	"context"
	"errors"
	"time"

	"pillard/daemon/repeat"
	"pillard/daemon/store/etcdstore"
)

// followEvery is how often an idle replica checks etcd.
const followEvery = time.Second

// follow starts the background work, which runs until close.
func (r *replica) follow() {
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	raiseAlarm := func(failure error) {
		r.warnings.set(noAlarm, r.etcd.RaiseAlarm(ctx, failure, r.head.Load(), r.keys.Load(), r.self.Load().Name))
	}
	raiseAlarm(r.checks.failure())
	r.following.Go(func() { r.keepChecking(ctx) })
	poll := func() {
		if err := r.confirm(ctx); err != nil {
			raiseAlarm(err)
		} else if err := r.announce(ctx); ctx.Err() == nil {
			r.warnings.set(notAnnounced, err)
		}
	}
	r.following.Go(func() { repeat.Every(ctx, followEvery, poll) })
	if *r.config.KeepHistory > 0 {
		r.following.Go(func() { r.keepCompacting(ctx) })
	}
}

// keepCompacting drops etcd's history once it is older than keep_history. By default
// etcd keeps it for ever, and stops taking writes when it has filled the quota.
func (r *replica) keepCompacting(ctx context.Context) {
	var revision int64
	compact := func() {
		var err error
		// An outage has its own message.
		if revision, err = r.etcd.Compact(ctx, revision); err == nil || errors.Is(err, etcdstore.ErrMayNotCompact) {
			r.warnings.set(notCompacted, err)
		}
	}
	compact() // This compacts nothing yet, but lets doctor say at once if it won't.
	repeat.Every(ctx, *r.config.KeepHistory, compact)
}

func (r *replica) close() {
	self := *r.self.Load()
	self.Mailbox = ""
	r.self.Store(&self)
	if r.checks.failure() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), r.config.Timeout)
		_ = r.announce(ctx) // The others also notice silence.
		cancel()
	}
	r.stop()
	r.following.Wait()
	r.etcd.Close()
}
