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
	// confirm returns errLeaseGone if the source has ended the lease early, or may have.
	// With any other result it gives the time, if known, when the source will end it.
	confirm func(context.Context) (time.Time, error)
}

const (
	// confirmEvery is the longest that a lease is served without asking whether it was revoked.
	confirmEvery   = time.Second
	confirmTimeout = 2 * time.Second
)

// confirm returns the entry of a location if it has a lease that is still valid. While
// the source is unreachable, a lease is served until the last end that the source gave.
func (r *Resolver) confirm(at location) (entry, bool) {
	r.mu.Lock()
	e := r.entries[at]
	leased := e != nil && e.lease != nil && time.Now().Before(e.until)
	r.mu.Unlock()
	if !leased {
		return entry{}, false
	}
	ctx, cancel := context.WithTimeout(r.life, confirmTimeout)
	defer cancel()
	next := time.Now().Add(min(confirmEvery, r.sources[at.source].ttl))
	end, err := e.lease.confirm(ctx)
	if errors.Is(err, errLeaseGone) {
		return entry{}, false
	}
	if err != nil {
		r.log.Warn("can't confirm a lease", "source", at.source, "path", at.path, "error", err)
		next = time.Now().Add(failureTTL)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	e.confirmBy = earlier(next, end)
	return *e, r.entries[at] == e
}

// usableUntil stops short of the end, so that no minion gets a credential that is about to die.
func (l *lease) usableUntil(from time.Time, left time.Duration) time.Time {
	return from.Add(left - l.term/4)
}

// renew keeps e's lease alive until it is released or reaches its maximum TTL.
func (r *Resolver) renew(at location, e *entry) {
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

// release drops the chosen locations from the cache and revokes their leases. It calls
// chosen with r.mu held. A lease that can't be revoked is no longer renewed.
func (r *Resolver) release(ctx context.Context, chosen func(location) bool) error {
	r.mu.Lock()
	maps.DeleteFunc(r.entries, func(at location, _ *entry) bool { return chosen(at) })
	ending := maps.Clone(r.leases)
	maps.DeleteFunc(ending, func(_ *lease, at location) bool { return !chosen(at) })
	maps.DeleteFunc(r.leases, func(_ *lease, at location) bool { return chosen(at) })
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
