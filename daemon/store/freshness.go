package store

import (
	"context"
	"sync"
	"time"

	"pillard/saltbridge/errs"
)

// checks lets concurrent requests share one read of etcd's head. A request never shares a
// read that had begun before it arrived, since that could miss a write.
type checks struct {
	// wanted gets a signal each time that next is set.
	wanted chan struct{}

	mu sync.Mutex
	// next is the check that has not started yet, or nil.
	next *check
	// confirmed is when the last check that succeeded began. failed is the error of the last check.
	confirmed time.Time
	failed    error

	count, staleAnswers int64
}

type check struct {
	done chan struct{}
	err  error
}

func (c *checks) join() *check {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &check{done: make(chan struct{})}
		c.wanted <- struct{}{}
	}
	return c.next
}

func (c *checks) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

// keepChecking runs the checks, one at a time, until ctx ends.
func (r *replica) keepChecking(ctx context.Context) {
	c := &r.checks
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wanted:
		}
		c.mu.Lock()
		this := c.next
		c.next = nil
		c.mu.Unlock()
		this.err = r.check(ctx)
		close(this.done)
	}
}

// check is catchUp with a record of the outcome.
func (r *replica) check(ctx context.Context) error {
	began := time.Now()
	err := r.catchUp(ctx)
	c := &r.checks
	c.mu.Lock()
	before := c.failed
	if c.failed, c.count = err, c.count+1; err == nil {
		c.confirmed = began
	}
	c.mu.Unlock()
	switch {
	case ctx.Err() != nil, r.store.file == nil:
	case err == nil && before != nil:
		r.log.Info("the replica is in step with etcd again")
	case err != nil && (before == nil || errs.From(before).Hint != errs.From(err).Hint):
		r.log.Error("etcd does not confirm the replica", "error", err, "hint", errs.From(err).Hint)
	}
	return err
}

// confirm returns nil once the replica has every write that was made before the call.
func (r *replica) confirm(ctx context.Context) error {
	mine := r.checks.join()
	// Wait for a long catch-up, but once a check has failed, don't keep the master's workers waiting.
	recheck := time.NewTicker(r.config.Timeout / 5)
	defer recheck.Stop()
	for {
		select {
		case <-mine.done:
			return mine.err
		case <-ctx.Done():
			return ctx.Err()
		case <-recheck.C:
			if err := r.checks.failure(); err != nil {
				return err
			}
		}
	}
}

// confirmRead is confirm for a read, which stale_for may allow without etcd.
func (r *replica) confirmRead(ctx context.Context) error {
	if r.config.StaleFor > 0 && r.allowStale() {
		return nil
	}
	err := r.confirm(ctx)
	if err != nil && r.allowStale() {
		return nil
	}
	return err
}

// allowStale reports whether a read may go without etcd, and counts it.
func (r *replica) allowStale() bool {
	c := &r.checks
	c.mu.Lock()
	defer c.mu.Unlock()
	stale := r.stale()
	if stale {
		c.staleAnswers++
	}
	return stale
}

// stale needs checks.mu.
func (r *replica) stale() bool {
	age := time.Since(r.checks.confirmed)
	return r.checks.failed != nil && age >= 0 && age < r.config.StaleFor
}
