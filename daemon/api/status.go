package api

import (
	"context"
	"os"
	"time"

	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

func (a *API) statusOps() {
	readLast(a, ops.Status, func(c *call, req ops.None) error {
		if c.Master {
			return nil
		}
		return members(c, req)
	}, (*call).status)
	local(a, ops.Health, admins, (*call).health)
	a.stats.Gauge("start_time_seconds", "When the daemon started, in Unix time.", func() float64 { return float64(a.started.Unix()) })
}

func (c *call) status(ops.None) (ops.State, error) {
	totals, roots := c.stats.Totals(), c.tree.Envs()
	state := ops.State{
		Version: c.version, Started: c.started, Renders: len(roots) > 0, UID: os.Geteuid(), Caller: c.Name, Admin: c.Admin,
		Requests: totals.Requests, Failed: totals.Failed, HandedBack: totals.HandedBack,
	}
	state.Engine = c.engine.Connected()
	if c.Admin && c.unconfirmed() == nil {
		_ = c.catchUp() // If etcd has gone meanwhile, showSharing says so.
	}
	if c.showSharing(&state); !c.Admin {
		return state, nil
	}
	state.Records, state.Minions = store.Records().Stats(c.view).Rows, store.Minions().Stats(c.view).Rows
	state.ConfigFile, state.MasterUser = c.config.File, c.Config().MasterUser
	state.Key = c.view.KeyID().String()
	for _, env := range roots {
		state.Roots = append(state.Roots, ops.Root{Env: env.Name, Paths: env.Paths})
	}
	state.Warnings = append(state.Warnings, c.secretWarnings()...)
	if state.Renders {
		for _, reason := range c.tree.Status().Reasons {
			state.Warnings = append(state.Warnings, "some files are checked on each request, which is slower: "+reason)
		}
	}
	return state, nil
}

// health passes each lock that a request or a write does. It hangs if one is stuck, which a
// restart cures. An error, as from a full disk, is no reason to restart, so none is returned.
func (c *call) health(ops.None) (ops.None, error) {
	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	_, _ = c.store.Try(ctx)
	c.tree.Sync()
	_, _ = c.compiler.Compile(ctx, sls.Request{})
	c.answers.Get(answerKey{})
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	return ops.None{}, nil
}
