package api

import (
	"context"
	"time"

	"pillard/daemon/repeat"
)

// chore does work that no caller waits for, and logs its failure. The store logs an outage of etcd, once.
func (a *API) chore(ctx context.Context, what string, do func(*call) error) {
	c := &call{API: a, Caller: Caller{Name: "pillard", Admin: true}, ctx: ctx, op: what}
	var err error
	defer c.contain(&err)
	if err = do(c); err != nil && ctx.Err() == nil && a.unconfirmed() == nil {
		a.log.Warn("background work failed, and will be tried again", "work", what, "error", err)
	}
}

// keepTending does the upkeep of tasks and minions that needs no engine.
func (a *API) keepTending(ctx context.Context) {
	takeDeliveries := func() {
		a.chore(context.WithoutCancel(ctx), "note which pillars minions hold", func(c *call) error {
			if !a.fleet.inbox.waiting() {
				return nil
			}
			return c.survey(nil)
		})
	}
	defer takeDeliveries()
	repeat.Every(ctx, time.Second, func() {
		takeDeliveries()
		a.chore(ctx, "end or expire tasks", func(*call) error { return a.tendTasks(ctx, time.Now()) })
	})
}
