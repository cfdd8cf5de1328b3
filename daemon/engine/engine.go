// Package engine is the daemon's end of its connection to the Salt master's engine.
// At most one engine is connected. The package knows whether one is there or on its
// way, and carries orders to it. What to order is for its callers to decide.
package engine

import (
	"context"
	"sync"
	"time"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// How long an engine may take to connect and report.
const (
	// MasterStart is for a master that is starting.
	MasterStart = 30 * time.Second
	reconnect   = 3 * time.Second
)

// A Hub is where an engine connects. It is safe for concurrent use.
type Hub struct {
	// News is notified when an engine comes, and when a task or a result does.
	News Broadcast

	// compileLimit allows for one other compile that the engine must finish first.
	compileLimit time.Duration

	draining context.Context
	drain    context.CancelFunc

	mu   sync.Mutex
	link *Link
	// left is when the last link ended, or the daemon started.
	left, expected time.Time
	pending        map[string]chan Outcome
}

// A Link is one connection of an engine.
type Link struct {
	// Others says that the master has other external pillars, or decrypts the pillar.
	// It is set before Current or Await returns the link.
	Others bool

	note func(body any) error
	ctx  context.Context
	end  context.CancelFunc
	// reported is set, under the hub's lock, once the minions are known.
	reported bool
}

// NewHub returns a hub without an engine. If the daemon had a master before this start, it expects one soon.
func NewHub(hadMaster bool, renderTime time.Duration) *Hub {
	e := &Hub{compileLimit: 2 * renderTime, left: time.Now(), pending: map[string]chan Outcome{}}
	e.draining, e.drain = context.WithCancel(context.Background())
	// An engine that is running finds a new daemon at once, if the machine is not busy.
	wait := reconnect / 10
	if hadMaster {
		wait = reconnect
	}
	e.Expect(wait)
	return e
}

// Drain ends every Pause, from now on.
func (e *Hub) Drain() { e.drain() }

// Pause waits for news, which may be nil, or a time. It reports false if its caller must end.
func (e *Hub) Pause(ctx context.Context, news <-chan struct{}, most time.Duration) bool {
	select {
	case <-news:
	case <-time.After(most):
	case <-ctx.Done():
	case <-e.draining.Done():
	}
	return ctx.Err() == nil && e.draining.Err() == nil
}

// Context ends when the link fails or is detached.
func (l *Link) Context() context.Context { return l.ctx }

// Send gives the engine an order. A failure ends the link.
func (l *Link) Send(order ops.Order) error {
	if l.ctx.Err() != nil || l.note(order) != nil {
		l.end()
		return Gone()
	}
	return nil
}

// Alive sends an empty order, since a write to a Unix socket fails at once if its reader has gone. l may be nil.
func (l *Link) Alive() bool { return l != nil && l.Send(ops.Order{}) == nil }

// Gone is the error of work that an engine left unfinished.
func Gone() error {
	return errs.Errorf(errs.Unavailable, "the Salt master's engine has gone").WithHint("try again once the master is back")
}

// Expect makes Await wait for an engine that is on its way.
func (e *Hub) Expect(within time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.expected = time.Now().Add(within)
}

// Current returns the link, if its engine has reported, and until when one is expected.
func (e *Hub) Current() (*Link, time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link == nil || !e.link.reported {
		return nil, e.expected
	}
	return e.link, e.expected
}

// Reported reports whether an engine has told of its master. Unlike Connected, it does not test the link.
func (e *Hub) Reported() bool {
	l, _ := e.Current()
	return l != nil
}

// Connected reports whether an engine is there.
func (e *Hub) Connected() bool {
	l, _ := e.Current()
	return l.Alive()
}

// Absence returns how long there has been no engine.
func (e *Hub) Absence(now time.Time) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link != nil {
		return 0
	}
	return now.Sub(e.left)
}

// Await waits only for an engine that is known to be on its way: that of
// a master that is starting, or any just after the daemon's own start.
func (e *Hub) Await(ctx context.Context) (*Link, error) {
	for {
		news := e.News.Next()
		l, expected := e.Current()
		if l.Alive() {
			return l, nil
		}
		wait := time.Until(expected)
		if wait <= 0 || !e.Pause(ctx, news, wait) {
			return nil, errs.Errorf(errs.Unavailable, "no Salt engine is connected to pillard").
				WithTerminalHint("start the Salt master; if it is running, run pillarctl setup and restart it")
		}
	}
}

// Attach links the engine that note reaches, unless another is alive.
func (e *Hub) Attach(ctx context.Context, note func(body any) error) (*Link, error) {
	e.mu.Lock()
	old := e.link
	e.mu.Unlock()
	alive := old.Alive()
	e.mu.Lock()
	defer e.mu.Unlock()
	if alive || e.link != nil && e.link != old {
		return nil, errs.Errorf(errs.Conflict, "another master's engine is connected to this pillard").WithHint("give each master its own pillard")
	}
	l := &Link{note: note}
	l.ctx, l.end = context.WithCancel(ctx)
	e.link, e.expected = l, time.Now().Add(MasterStart)
	return l, nil
}

// Detach ends a link.
func (e *Hub) Detach(l *Link) {
	l.end()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link == l {
		e.link, e.left = nil, time.Now()
	}
}

// Ready notes that the engine has reported its minions.
func (e *Hub) Ready(others bool) {
	defer e.News.Notify()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link != nil && !e.link.reported {
		e.link.reported, e.link.Others, e.expected = true, others, time.Time{}
	}
}
