package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

// errLeaseGone says that the source no longer honours a lease.
var errLeaseGone = errors.New("the lease has been revoked")

// A lease is the limited life of a credential that a fetch created.
type lease struct {
	term time.Duration
	// extend returns the time left, and is nil if the lease can't be renewed.
	extend func(context.Context) (time.Duration, error)
	revoke func(context.Context) error
}

// usableUntil stops short of the end, so that no minion gets a credential that is about to die.
func (l *lease) usableUntil(from time.Time, left time.Duration) time.Time {
	return from.Add(left - l.term/4)
}

// renew keeps e's lease alive until it is released or reaches its greatest age.
func (r *Resolver) renew(at place, e *entry) {
	l := e.lease
	for end := time.Now().Add(l.term); time.Now().Before(end); {
		select {
		case <-r.life.Done():
			return
		case <-time.After(max(time.Until(end)/2, l.term/16)):
		}
		r.mu.Lock()
		_, held := r.leases[l]
		r.mu.Unlock()
		if !held {
			return
		}
		if l.extend == nil {
			continue
		}
		ctx, cancel := context.WithTimeout(r.life, fetchTimeout)
		asked := time.Now()
		left, err := l.extend(ctx)
		cancel()
		if err != nil && !errors.Is(err, errLeaseGone) {
			r.log.Warn("can't renew a lease", "source", at.source, "path", at.path, "error", err)
			continue
		}
		end = asked.Add(left)
		r.mu.Lock()
		e.until = l.usableUntil(asked, left)
		r.mu.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.leases, l)
}

// release forgets the places that it chooses, under the lock. A lease that can't be revoked is no longer renewed.
func (r *Resolver) release(ctx context.Context, chosen func(place) bool) error {
	r.mu.Lock()
	maps.DeleteFunc(r.entries, func(at place, _ *entry) bool { return chosen(at) })
	ending := maps.Clone(r.leases)
	maps.DeleteFunc(ending, func(_ *lease, at place) bool { return !chosen(at) })
	maps.DeleteFunc(r.leases, func(_ *lease, at place) bool { return chosen(at) })
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var failures []error
	for l, at := range ending {
		if err := l.revoke(ctx); err != nil {
			failures = append(failures, fmt.Errorf("source %s: the lease of %s is not revoked, but will run out: %w", at.source, at.path, err))
		}
	}
	return errors.Join(failures...)
}
