package setup

import (
	"context"
	"errors"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/master/verify"
	"pillard/saltbridge/sls"
)

// The ways in which the proof stops a take-over.
var (
	ErrDiffers  = errors.New("nothing was changed, because a pillar would differ; plain pillarctl setup adds stored values, and leaves the tree to Salt")
	ErrUnproven = errors.New("nothing was changed, because every pillar has errors, so that none could be compared")
)

// A Watcher follows a comparison of pillars.
type Watcher struct {
	// Progress is called after each minion.
	Progress func(m verify.Minion, done, total int)
	// Report is called by a take-over after all minions, once for each pillarenv that it tries.
	Report func(env string, report *verify.Report)
}

// Verify compares the pillars that Salt renders with those that pillard does. Minions are IDs
// and globs, and none means all. They ask for the pillarenv env, unless that is empty.
func (h Host) Verify(ctx context.Context, minions []string, env string, watch Watcher) (*verify.Report, error) {
	return verify.Run(ctx, verify.Options{
		ConfigDir: h.ConfigDir, Python: h.Python, Minions: minions, Env: env, Roots: h.rootsToVerify, Progress: watch.Progress,
	})
}

// rootsToVerify takes the daemon's roots if it renders the pillar, and else the master's.
func (h Host) rootsToVerify(masters []sls.Env, connected bool) (sls.Tree, error) {
	if !connected {
		return watch.Plain(masters), nil
	}
	_, state, err := h.Status()
	if err != nil || len(state.Roots) == 0 {
		return watch.Plain(masters), err
	}
	return watch.Plain(ops.Envs(state.Roots)), nil
}

// prove compares every minion's pillar.
func (t *takeOver) prove(ctx context.Context, watch Watcher) error {
	for _, env := range t.pillarEnvs() {
		report, err := t.Verify(ctx, nil, env, watch)
		if errors.Is(err, verify.ErrNoMinions) {
			t.Note("the master has accepted no minion, so there is no pillar to compare")
			return nil
		} else if err != nil {
			return err
		}
		report.UsedKeys = false // They are about to be imported.
		watch.Report(env, report)
		switch {
		case report.Differing() > 0:
			return ErrDiffers
		case !report.Compared() && env == "":
			return ErrUnproven
		}
	}
	return nil
}
