package api

import (
	"sync"
	"time"

	"pillard/daemon/engine"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (a *API) engineOps() {
	read(a, ops.EngineExpect, masters, func(c *call, _ ops.None) (ops.None, error) {
		c.engine.Expect(engine.MasterStart)
		return ops.None{}, nil
	})
	read(a, ops.EngineServe, masters, (*call).serveEngine)
	read(a, ops.EngineReport, masters, (*call).takeReport)
	read(a, ops.EngineLend, masters, func(c *call, req ops.Loan) (ops.None, error) {
		if c.Peer != nil {
			c.engine.Lend(req.Ticket, c.Peer, req.Options)
		}
		return ops.None{}, nil
	})
	a.stats.Gauge("engine_connected", "1 if the Salt master's engine is connected.", func() float64 { return oneIf(a.engine.Connected()) })
}

// Drain ends the calls that only wait, such as the engine's, so that a transport can stop.
func (a *API) Drain() { a.engine.Drain() }

// pause waits for news, which may be nil, or a time. It reports false if the call must end.
func (c *call) pause(news <-chan struct{}, most time.Duration) bool {
	return c.engine.Pause(c.ctx, news, most)
}

// errand has the engine compile for a minion, which may have to wait for one other compile.
func (c *call) errand(l *engine.Link, m *model.Minion, order func(*ops.Errand) ops.Order) (engine.Outcome, error) {
	return c.engine.Errand(c.ctx, l, 2*c.config.Limits.RenderTime, m, order)
}

func (c *call) serveEngine(ops.None) (ops.None, error) {
	if c.Peer == nil {
		return ops.None{}, invalid("an engine needs a connection that it keeps")
	}
	l, err := c.engine.Attach(c.ctx, c.Peer.Note)
	if err != nil {
		return ops.None{}, err
	}
	var refresher sync.WaitGroup
	defer refresher.Wait()
	defer c.engine.Detach(l)
	c.ctx = l.Context()
	c.log.Info("the Salt master's engine has connected")
	defer c.log.Info("the Salt master's engine has gone")

	// A link that fails ends its context, and with that the loop.
	told := map[string]bool{}
	if c.config.Refresh.Values {
		refresher.Go(func() { c.keepRefreshing(l) })
	}
	for l.Alive() {
		news := c.engine.News.Next()
		var job *ops.Job
		c.chore(l.Context(), "start a task", func(c *call) (err error) {
			if err = c.look(); err != nil {
				return err
			}
			told = c.handOver(l, told)
			job, err = c.claim()
			return err
		})
		if job != nil {
			told[job.Task] = true
			_ = l.Send(ops.Order{Start: job})
		} else if !c.pause(news, time.Second) {
			break
		}
	}
	return ops.None{}, nil
}

// handOver has the engine follow this daemon's running tasks that it has not been told of: those from
// before it connected, and one whose claim seemed to fail. It returns all that the engine now knows.
func (c *call) handOver(l *engine.Link, told map[string]bool) map[string]bool {
	running := map[string]bool{}
	for _, task := range openTasks(c.view) {
		if task.Daemon != c.name {
			continue
		}
		if running[task.ID] = true; !told[task.ID] {
			_ = l.Send(ops.Order{Follow: jobOf(c.view, task)})
		}
	}
	return running
}
