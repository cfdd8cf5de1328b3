package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/wire"
)

func (a *API) engineOps() {
	read(a, ops.EngineExpect, masters, func(c *call, _ ops.None) (ops.None, error) {
		c.engine.expect(masterStart)
		return ops.None{}, nil
	})
	read(a, ops.EngineServe, masters, (*call).serveEngine)
	read(a, ops.EngineReport, masters, (*call).takeReport)
	read(a, ops.EngineLend, masters, (*call).lend)
	a.stats.Gauge("engine_connected", "1 if the Salt master's engine is connected.", func() float64 {
		if a.engine.connected() {
			return 1
		}
		return 0
	})
}

// How long an engine may take to connect and report.
const (
	masterStart = 30 * time.Second
	reconnect   = 3 * time.Second
)

// engine is the daemon's side of the Salt engine. At most one is connected.
type engine struct {
	// news is told when an engine comes, and when a task or a result does.
	news     bell
	draining context.Context
	drain    context.CancelFunc
	// unmaskable is set at the start, and never changed.
	unmaskable map[string]bool

	mu   sync.Mutex
	link *link
	// left is when the last link ended, or the daemon started.
	left, expected time.Time
	errands        map[string]chan errandEnd
}

// A link is one connection of an engine.
type link struct {
	peer Peer
	ctx  context.Context
	end  context.CancelFunc
	// reported is set, under the engine's lock, once the minions are known.
	reported bool
	// others is that report's Others.
	others bool
}

func newEngine(view *store.View) *engine {
	e := &engine{unmaskable: unmaskable(view), left: time.Now(), errands: map[string]chan errandEnd{}}
	// An engine that is running finds a new daemon at once, if the machine is not busy.
	if e.expect(reconnect / 10); store.Masters().Stats(view).Rows > 0 {
		e.expect(reconnect)
	}
	e.draining, e.drain = context.WithCancel(context.Background())
	return e
}

// Drain ends the calls that only wait, such as the engine's, so that a transport can stop.
func (a *API) Drain() { a.engine.drain() }

// A bell wakes all who wait for it. The zero bell is ready.
type bell struct {
	mu   sync.Mutex
	rung chan struct{}
}

// next returns a channel that the next tell closes.
func (b *bell) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung == nil {
		b.rung = make(chan struct{})
	}
	return b.rung
}

func (b *bell) tell() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung != nil {
		close(b.rung)
		b.rung = nil
	}
}

// pause waits for news or a time. It reports false if the call must end.
func (c *call) pause(news <-chan struct{}, most time.Duration) bool {
	select {
	case <-news:
	case <-time.After(most):
	case <-c.ctx.Done():
	case <-c.engine.draining.Done():
	}
	return c.ctx.Err() == nil && c.engine.draining.Err() == nil
}

func (l *link) send(order ops.Order) error {
	if l.ctx.Err() != nil || l.peer.Note(order) != nil {
		l.end()
		return engineGone()
	}
	return nil
}

func engineGone() error {
	return wire.Errorf(wire.Unavailable, "the Salt master's engine has gone").WithHint("try again once the master is back")
}

func (e *engine) expect(within time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.expected = time.Now().Add(within)
}

// current returns the link, if its engine has reported, and until when one is expected.
func (e *engine) current() (*link, time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link == nil || !e.link.reported {
		return nil, e.expected
	}
	return e.link, e.expected
}

// connected reports whether an engine is there. A write to a Unix socket fails at once if its reader has gone.
func (e *engine) connected() bool {
	l, _ := e.current()
	return l != nil && l.send(ops.Order{}) == nil
}

// absence is for how long there has been no engine.
func (e *engine) absence(now time.Time) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link != nil {
		return 0
	}
	return now.Sub(e.left)
}

// awaitEngine waits only for an engine that is known to be on its way: that of
// a master that is starting, or any just after the daemon's own start.
func (c *call) awaitEngine() (*link, error) {
	for {
		news := c.engine.news.next()
		l, expected := c.engine.current()
		if l != nil && l.send(ops.Order{}) == nil {
			return l, nil
		}
		wait := time.Until(expected)
		if wait <= 0 || !c.pause(news, wait) {
			return nil, wire.Errorf(wire.Unavailable, "no Salt engine is connected to pillard").
				WithHint("start the Salt master; if it is running, run pillarctl setup and restart it")
		}
	}
}

func (e *engine) attach(l *link) error {
	e.mu.Lock()
	old := e.link
	e.mu.Unlock()
	alive := old != nil && old.send(ops.Order{}) == nil
	e.mu.Lock()
	defer e.mu.Unlock()
	if alive || e.link != nil && e.link != old {
		return wire.Errorf(wire.Conflict, "another master's engine is connected to this pillard").WithHint("give each master its own pillard")
	}
	e.link, e.expected = l, time.Now().Add(masterStart)
	return nil
}

func (e *engine) detach(l *link) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link == l {
		e.link, e.left = nil, time.Now()
	}
}

// ready notes that the engine has reported its minions.
func (e *engine) ready(others bool) {
	defer e.news.tell()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.link != nil && !e.link.reported {
		e.link.reported, e.link.others, e.expected = true, others, time.Time{}
	}
}

func (c *call) serveEngine(ops.None) (ops.None, error) {
	if c.Peer == nil {
		return ops.None{}, invalid("an engine needs a connection that it keeps")
	}
	l := &link{peer: c.Peer}
	l.ctx, l.end = context.WithCancel(c.ctx)
	var refresher sync.WaitGroup
	defer refresher.Wait()
	defer l.end()
	if err := c.engine.attach(l); err != nil {
		return ops.None{}, err
	}
	defer c.engine.detach(l)
	c.ctx = l.ctx
	c.log.Info("the Salt master's engine has connected")
	defer c.log.Info("the Salt master's engine has gone")

	// A link that fails ends its context, and with that the loop.
	told := map[string]bool{}
	if c.config.Refresh.Values {
		refresher.Go(func() { c.keepRefreshing(l) })
	}
	for l.send(ops.Order{}) == nil {
		news := c.engine.news.next()
		var job *ops.Job
		c.chore(l.ctx, "start a task", func(c *call) (err error) {
			if err = c.look(); err != nil {
				return err
			}
			told = c.handOver(l, told)
			job, err = c.claim()
			return err
		})
		if job != nil {
			told[job.Task] = true
			_ = l.send(ops.Order{Start: job})
		} else if !c.pause(news, time.Second) {
			break
		}
	}
	return ops.None{}, nil
}

// handOver has the engine follow this daemon's running tasks that it has not been told of: those from
// before it connected, and one whose claim seemed to fail. It returns all that the engine now knows.
func (c *call) handOver(l *link, told map[string]bool) map[string]bool {
	running := map[string]bool{}
	for _, task := range openTasks(c.view) {
		if task.Daemon != c.name {
			continue
		}
		if running[task.ID] = true; !told[task.ID] {
			_ = l.send(ops.Order{Follow: jobOf(c.view, task)})
		}
	}
	return running
}

// An errandEnd is the errors of a compile in the engine or, for a loan, Salt itself.
type errandEnd struct {
	errors []string
	loan   *loan
}

// errand has the engine compile for a minion, in the way that order says.
func (c *call) errand(l *link, m *model.Minion, order func(*ops.Errand) ops.Order) (errandEnd, error) {
	e, ticket, ended := c.engine, rand.Text(), make(chan errandEnd, 1)
	e.mu.Lock()
	e.errands[ticket] = ended
	e.mu.Unlock()
	defer func() {
		// An end that comes as the wait is given up must not keep the engine's loan open.
		if !e.finish(ticket, errandEnd{}) && len(ended) > 0 {
			(<-ended).loan.close()
		}
	}()
	if err := l.send(order(&ops.Errand{Ticket: ticket, Minion: m.ID, Grains: m.Grains, Env: m.Env})); err != nil {
		return errandEnd{}, err
	}
	// It may have to wait for another errand.
	limit := 2 * c.config.Limits.RenderTime
	select {
	case end := <-ended:
		return end, nil
	case <-time.After(limit):
		return errandEnd{}, wire.Errorf(wire.Unavailable, "the Salt master's engine did not compile the pillar of %s in %s", m.ID, limit)
	case <-l.ctx.Done():
	case <-c.ctx.Done():
	}
	return errandEnd{}, cmp.Or(c.ctx.Err(), engineGone())
}

// finish ends an errand, and reports whether anyone still waited for it.
func (e *engine) finish(ticket string, end errandEnd) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	ended, waiting := e.errands[ticket]
	if delete(e.errands, ticket); waiting {
		ended <- end
	}
	return waiting
}
