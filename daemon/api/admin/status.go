package admin

import (
	"context"
	"os"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *Service) status(c *gate.Call, _ ops.None) (ops.State, error) {
	totals, roots := a.stats.Totals(), a.roots.Allowed()
	state := ops.State{
		Version: a.version, Started: a.started, Renders: len(roots) > 0, UID: os.Geteuid(), Caller: c.Name, Admin: c.Admin,
		Requests: totals.Requests, Failed: totals.Failed, HandedBack: totals.HandedBack,
	}
	state.Engine, state.Plain = a.engine.Connected(), a.stats.Plain()
	if c.Admin && a.store.Unconfirmed() == nil {
		_ = a.fleet.CatchUp(c) // If etcd has gone meanwhile, showSharing says so.
	}
	if a.showSharing(c, &state); !c.Admin {
		return state, nil
	}
	state.Records, state.Minions = store.Records().Stats(c.View).Rows, store.Minions().Stats(c.View).Rows
	state.ConfigFile, state.MasterUser = a.config.File, a.Config().MasterUser
	state.Key = c.View.KeyID().String()
	state.Roots = ops.RootsOf(roots)
	if err := a.roots.Vanished(); err != nil {
		state.Warnings = append(state.Warnings, err.Error()+"; "+errs.From(err).Hint)
	}
	if refusal := a.roots.Refusal(); refusal != nil {
		state.Warnings = append(state.Warnings, refusal.Message)
	}
	git := a.git.Status()
	state.Git, state.Warnings = git.Remotes, append(state.Warnings, git.Troubles()...)
	state.Warnings = append(state.Warnings, a.secrets.Warnings(c)...)
	for _, w := range a.store.Warnings() {
		state.Warnings = append(state.Warnings, w.Problem+"; "+w.Fix)
	}
	if state.Renders {
		for _, reason := range a.roots.Status().Reasons {
			state.Warnings = append(state.Warnings, "some files are checked on each request, which is slower: "+reason)
		}
	}
	return state, nil
}

// health passes each lock that a request or a write does. It hangs if one is stuck, which a
// restart fixes. An error, as from a full disk, is no reason to restart, so none is returned.
func (a *Service) health(c *gate.Call, _ ops.None) (ops.None, error) {
	ctx, cancel := context.WithTimeout(c.Ctx, time.Second)
	defer cancel()
	_, _ = a.store.Try(ctx)
	a.roots.Sync()
	a.renderer.Ping(ctx)
	a.audit.Buffered()
	a.fleet.Ping()
	return ops.None{}, nil
}
