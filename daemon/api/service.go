package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/refs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

func (a *API) serviceOps() {
	local(a, ops.Reload, admins, (*call).reload)
	local(a, ops.Health, admins, (*call).health)
	a.stats.Gauge("start_time_seconds", "When the daemon started, in Unix time.", func() float64 { return float64(a.started.Unix()) })
	a.stats.Gauge("config_reload_failed", "1 if the config was refused at the last reload.", func() float64 { return float64(a.reloadFailed.Load()) })
}

// local registers an operation on this process, which works while the store can't be reached. It has no view.
func local[Req, Res any](a *API, op ops.Op[Req, Res], allow rule[Req], do func(*call, Req) (Res, error)) {
	register(a, op, func(c *call, req Req) (res Res, err error) {
		if err := c.check(allow(c, req)); err != nil {
			return res, err
		}
		return do(c, req)
	})
}

// LoadConfig reads a config file, and checks it as a start would.
func LoadConfig(path string) (*config.Config, error) {
	c, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if _, err := envelope.ParseRecovery(c.RecoveryKey); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, refs.Validate(c)
}

// Config returns the config that was read last. Only the keys that a reload applies may be taken from it.
func (a *API) Config() *config.Config {
	if latest := a.reloaded.Load(); latest != nil {
		return latest
	}
	return a.config
}

// Reload reads the config again, and applies what needs no restart: all of that, or nothing.
func (a *API) Reload() (ops.Reloaded, error) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	next, err := LoadConfig(a.config.File)
	var live []string
	if err == nil {
		live, _ = a.Config().Changes(next)
	}
	newRoots := slices.Contains(live, "pillar_roots")
	if newRoots {
		err = checkRoots(next.PillarRoots)
	}
	if err != nil {
		a.reloadFailed.Store(1)
		a.log.Error("the config was not reloaded, and the old one stays in force", "error", err)
		refusal := wire.AsError(fmt.Errorf("the old config stays in force: %w", err))
		refusal.Code = wire.Invalid
		return ops.Reloaded{}, refusal
	}
	if newRoots {
		a.tree.SetRoots(next.PillarRoots)
	}
	a.reloaded.Store(next)
	a.reloadFailed.Store(0)
	if a.OnReload != nil {
		a.OnReload(next)
	}
	_, later := a.config.Changes(next)
	a.log.Info("reloaded the config", "applied", live)
	if len(later) > 0 {
		a.log.Warn("some changes to the config need a restart", "keys", later)
	}
	return ops.Reloaded{Applied: append([]string{}, live...), NeedRestart: append([]string{}, later...)}, nil
}

// checkRoots refuses roots that would pass for a tree that was emptied.
func checkRoots(envs []sls.Env) error {
	const hint = "the daemon's user must be able to read it; under systemd it sees neither /tmp nor /home"
	var missing []string
	found := false
	for _, env := range envs {
		for _, path := range env.Paths {
			path = fixedPart(path)
			switch _, err := os.ReadDir(path); {
			case errors.Is(err, fs.ErrNotExist):
				missing = append(missing, path)
			case err != nil:
				return invalid("pillard can't read a folder of pillar_roots: %v", err).WithHint(hint)
			default:
				found = true
			}
		}
	}
	if !found && len(missing) > 0 {
		return invalid("pillard finds no folder of pillar_roots: %s", strings.Join(missing, ", ")).WithHint(hint)
	}
	return nil
}

// fixedPart returns the folder that holds all that a root with __env__ can stand for.
func fixedPart(root string) string {
	if before, _, dynamic := strings.Cut(root, "__env__"); dynamic {
		return before[:strings.LastIndex(before, "/")+1]
	}
	return root
}

func (c *call) reload(ops.None) (ops.Reloaded, error) {
	result, err := c.Reload()
	if len(result.Applied) > 0 {
		c.journal.record(c.newEvent(model.EventChange, "reloaded the config's "+strings.Join(result.Applied, ", ")))
	}
	return result, err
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
