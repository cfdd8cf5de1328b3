package admin

import (
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/refs"
	"pillard/daemon/roots"
	"pillard/saltbridge/errs"
)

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
func (a *Service) Config() *config.Config {
	if latest := a.reloaded.Load(); latest != nil {
		return latest
	}
	return a.config
}

// Reload reads the config again, and applies what needs no restart: all of that, or nothing.
func (a *Service) Reload() (ops.Reloaded, error) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	next, err := LoadConfig(a.config.File)
	var live []string
	if err == nil {
		live, _ = a.Config().Changes(next)
	}
	newRoots := slices.Contains(live, "pillar_roots")
	if newRoots {
		err = roots.Check(next.PillarRoots)
	}
	if err != nil {
		a.reloadFailed.Store(1)
		a.log.Error("the config was not reloaded, and the old one stays in force", "error", err)
		refusal := errs.From(fmt.Errorf("the old config stays in force: %w", err))
		refusal.Code = errs.Invalid
		return ops.Reloaded{}, refusal
	}
	if newRoots {
		a.roots.SetRoots(next.PillarRoots)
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

func (a *Service) reload(c *gate.Call, _ ops.None) (ops.Reloaded, error) {
	result, err := a.Reload()
	if len(result.Applied) > 0 {
		c.Record(model.EventChange, "reloaded the config's "+strings.Join(result.Applied, ", "))
	}
	return result, err
}
