package setup

import (
	"context"
	"errors"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/master"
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

// Verify makes the comparison that a take-over would, also for a master that was taken over. Minions
// are IDs and globs, and none means all. They ask for the pillarenv env, unless that is empty.
func (h Host) Verify(ctx context.Context, minions []string, env string, watcher Watcher) (*verify.Report, error) {
	dir, err := master.Locate(h.ConfigDir)
	if err != nil {
		return nil, err
	}
	config, err := master.Read(dir)
	if err != nil {
		return nil, err
	}
	var known *ops.State
	if _, state, err := h.Status(); err == nil {
		known = &state
	} else if config.Connected() {
		return nil, err
	}
	options := h.Options(known)
	options.TakeOver = config.Mode() != master.DaemonsRoots
	git, err := h.tryGitIfAny(ctx)
	if err != nil {
		return nil, err
	}
	defer git.close()
	options.Git = git.serves()
	plan, err := master.Connect(options)
	if err != nil {
		return nil, err
	}
	comparison, err := h.comparison(options, plan, watcher)
	if err != nil {
		return nil, err
	}
	comparison.Minions, comparison.Env, comparison.Git = minions, env, git.entries
	return verify.Run(ctx, comparison)
}

// comparison sets the master's config as it is against the config that plan gives it. On the first
// side Salt renders the files, whoever does today. Both sides get stored values where they say so.
func (h Host) comparison(options master.Options, plan *master.Plan, watcher Watcher) (verify.Options, error) {
	c := verify.Options{ConfigDir: h.ConfigDir, Python: h.Python, Roots: watch.Plain, Progress: watcher.Progress}
	if !options.DaemonDown {
		c.Store = h.Socket
	}
	before, after := plan.Before.RenderedBySalt(), []master.Setting(nil)
	if plan.Before.Mode() == master.DaemonsRoots && !options.TakeOver {
		before = append(before, master.RootsSetting(options.Roots))
	}
	if plan.After.Mode() == master.DaemonsRoots {
		after = append(after, master.RootsSetting([]sls.Env{{Name: "base"}}))
		c.Roots = func([]sls.Env) sls.Tree { return watch.Plain(watch.Expand(options.Roots)) }
	}
	if len(plan.Stale) > 0 {
		h.Note(StaleCopies(plan) + "; the pillars with it are compared with those that setup would give")
	}
	var errBefore, errAfter error
	c.Before, errBefore = plan.Before.YAML(before...)
	c.After, errAfter = plan.After.YAML(after...)
	return c, errors.Join(errBefore, errAfter)
}

// StaleCopies describes a plan's Stale.
func StaleCopies(plan *master.Plan) string {
	return plan.Before.File("pillard.modules") + " holds an old copy of the master's " + strings.Join(plan.Stale, " and ")
}

// prove compares every minion's pillar with the one that it gets after plan.
func (t *takeOver) prove(ctx context.Context, plan *master.Plan, watcher Watcher) error {
	comparison, err := t.comparison(t.options, plan, watcher)
	if err != nil {
		return err
	}
	comparison.Git = t.git.entries
	for _, comparison.Env = range t.pillarEnvs() {
		report, err := verify.Run(ctx, comparison)
		if errors.Is(err, verify.ErrNoMinions) {
			t.Note("the master has accepted no minion, so there is no pillar to compare")
			return nil
		} else if err != nil {
			return err
		}
		report.UsedKeys = false // They are about to be imported.
		watcher.Report(comparison.Env, report)
		switch {
		case report.Differing() > 0:
			return ErrDiffers
		case !report.Compared() && !report.ComparedWithoutGrains() && comparison.Env == "":
			return ErrUnproven
		}
	}
	return nil
}
