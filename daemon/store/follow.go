package store

import (
	"context"
	"time"

	"pillard/daemon/repeat"
)

// followEvery bounds how old the replica is, when no request has it confirmed.
const followEvery = time.Second

// follow starts the work that goes on until close.
func (r *replica) follow() {
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	every := func(period time.Duration, work func()) { r.following.Go(func() { repeat.Every(ctx, period, work) }) }
	doubt := func(failure error) {
		r.trouble("can't tell the other masters that etcd lacks writes", r.ledger.Doubt(ctx, failure, r.head.Load(), r.keys.Load(), r.self.Load().Name))
	}
	doubt(r.checks.failure())
	r.following.Go(func() { r.keepChecking(ctx) })
	every(followEvery, func() {
		if err := r.confirm(ctx); err != nil {
			doubt(err)
		} else if err := r.announce(ctx); ctx.Err() == nil {
			r.trouble(notAnnounced, err)
		}
	})
	// By default etcd keeps its history for ever, and stops taking writes when that has filled its quota.
	var revision int64
	every(*r.config.KeepHistory, func() {
		var err error
		if revision, err = r.ledger.Compact(ctx, revision); ctx.Err() == nil {
			r.trouble("can't compact etcd's history", err)
		}
	})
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
	r.ledger.Close()
}
