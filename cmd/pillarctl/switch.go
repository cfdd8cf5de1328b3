package main

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/doctor"
	"pillard/saltbridge/master/verify"
	"pillard/saltbridge/sls"
)

// takeOver moves the master's pillar_roots to the daemon. The daemon gets them first, and leaves
// them to Salt for as long as a request says that Salt still has them. So each step can be the last.
func (c *cli) takeOver(ctx context.Context, options master.Options, python string, yes bool) error {
	state, err := call(c, ops.Status, ops.None{})
	if err != nil {
		return err
	}
	probe := doctor.Salt{ConfigDir: options.ConfigDir, Python: python}
	salt, err := probe.Settings(ctx)
	if err != nil {
		return err
	}
	options.Socket, options.User, options.Renders = c.socket, strconv.Itoa(state.UID), true
	local := watch.Inspect(salt.Roots)
	if options.TakeOver = local.Files > 0; !options.TakeOver && !state.Renders {
		return errs.Errorf(errs.NotFound, "the master's pillar_roots hold no file, so there is nothing to take over").
			WithHint("connect it with plain pillarctl setup")
	}
	options.MasterUser = state.MasterUser
	if options.TakeOver {
		options.MasterUser = salt.User // planDaemon sees to that.
	}
	plan, err := master.Connect(options)
	if err != nil {
		return err
	}
	if !options.TakeOver {
		c.note("pillard renders the pillar tree already")
		return c.carryOut(plan, yes, plan.Apply)
	}
	daemons, err := c.planDaemon(state, salt, local)
	if err == nil {
		err = c.verifySwitch(ctx, verify.Options{ConfigDir: options.ConfigDir, Python: python}, salt.Roots)
	}
	if err != nil {
		return err
	}
	keys, err := c.masterKeys(ctx, salt.GPGDir)
	if err != nil {
		return err
	}
	shown := master.Plan{Modules: plan.Modules, Changes: slices.Concat(daemons.Changes, plan.Changes), Warnings: plan.Warnings}
	return c.carryOut(&shown, yes, func() error {
		if len(keys) > 0 {
			imported, err := call(c, ops.GPGImport, ops.GPGImportRequest{Keys: keys})
			if err != nil {
				return err
			}
			c.note(imported.Summary)
		}
		if err := daemons.ApplyOrRevert(func() error { _, err := call(c, ops.Reload, ops.None{}); return err }); err != nil {
			return err
		}
		return plan.ApplyOrRevert(func() error { return reachesDaemon(ctx, probe, salt.User) })
	})
}

// reachesDaemon tries the master's new config. Without its roots, a master that can't load the shim would serve empty pillars.
func reachesDaemon(ctx context.Context, probe doctor.Salt, user string) error {
	outcome, err := probe.Examine(ctx, nil)
	switch {
	case err != nil:
		return err
	case len(outcome.NotLoaded) > 0:
		return errs.Errorf(errs.Failed, "Salt can't load %s as the user %s, so the master's files were put back", outcome.NotLoaded[0], user).
			WithHint("name a folder that it can read with --modules")
	case outcome.Refused != "":
		return errs.Errorf(errs.Failed, "the master could not call pillard, so its files were put back: %s", outcome.Refused)
	}
	return nil
}

// planDaemon makes sure that the daemon can do the master's job, and plans its config.
func (c *cli) planDaemon(state ops.State, salt doctor.Settings, local watch.Inspection) (*master.Plan, error) {
	var req ops.InspectRequest
	for _, env := range salt.Roots {
		if i := slices.IndexFunc(env.Paths, func(path string) bool { return !filepath.IsAbs(path) }); i >= 0 {
			return nil, errs.Errorf(errs.Invalid, "%s in the master's pillar_roots is a relative path", env.Paths[i]).WithHint("make it absolute")
		}
		req.Roots = append(req.Roots, ops.Root{Env: env.Name, Paths: env.Paths})
	}
	if _, all := watch.Shared(ops.Envs(state.Roots), pathsOf(salt.Roots)); salt.Connected && state.Renders && !all {
		return nil, errs.Errorf(errs.Conflict, "pillard renders other roots for this master already, which a take-over would drop").
			WithHint("keep all the roots in one of the two configs")
	}
	sight, err := call(c, ops.Inspect, req)
	switch {
	case err != nil:
		return nil, err
	case len(sight.Unreadable) > 0:
		return nil, errs.Errorf(errs.Denied, "the daemon can't read %s, so nothing was changed", sight.Unreadable[0]).WithHint("%s", sight.Fix)
	case sight.Files < local.Files:
		return nil, errs.Errorf(errs.Denied, "the daemon sees %d of the %d files in the master's pillar_roots, so nothing was changed", sight.Files, local.Files).
			WithHint("%s", sight.Fix)
	}
	var masterUser string
	if !slices.Contains([]string{"0", strconv.Itoa(state.UID), state.MasterUser}, salt.UID) && state.MasterUser != salt.User {
		masterUser = salt.User
		// The daemon too knows only the names in /etc/passwd.
		if _, err := user.Lookup(salt.User); err != nil {
			masterUser = salt.UID
		}
	}
	return master.ConfigureDaemon(state.ConfigFile, salt.Roots, masterUser)
}

func pathsOf(envs []sls.Env) (paths []string) {
	for _, env := range envs {
		paths = append(paths, env.Paths...)
	}
	return paths
}

// verifySwitch compares every minion, and with several environments also as each pillarenv.
func (c *cli) verifySwitch(ctx context.Context, options verify.Options, roots []sls.Env) error {
	envs := []string{""}
	for _, env := range roots {
		if len(roots) > 1 && env.Name != sls.DynamicEnv {
			envs = append(envs, env.Name)
		}
	}
	if c.output != "table" {
		out := c.out
		defer func() { c.out = out }()
		c.out = c.errOut
	}
	for _, options.Env = range envs {
		report, err := c.verify(ctx, options)
		if err != nil && errs.From(err).Code == errs.NotFound {
			c.note("the master has accepted no minion, so there is no pillar to compare")
			return nil
		} else if err != nil {
			return err
		}
		report.UsedKeys = false // They are about to be imported.
		if options.Env != "" {
			c.say("")
			c.say("again, as if each asked for the pillarenv %s:", options.Env)
		}
		c.showVerified(report)
		switch {
		case report.Differing() > 0:
			c.note("nothing was changed, because a pillar would differ; plain pillarctl setup adds stored values, and leaves the tree to Salt")
			return exitError(exitFound)
		case !report.Compared() && options.Env == "":
			c.note("nothing was changed, because every pillar has errors, so that none could be compared")
			return exitError(exitUnsure)
		}
	}
	return nil
}

// masterKeys returns the master's GPG keys. It need not have any.
func (c *cli) masterKeys(ctx context.Context, home string) ([]ops.Input, error) {
	if entries, _ := os.ReadDir(home); len(entries) == 0 {
		return nil, nil
	}
	keys, err := c.exportKeys(ctx, home)
	if err != nil && errs.From(err).Code == errs.NotFound {
		return nil, nil
	}
	if len(keys) > 0 {
		c.note(fmt.Sprintf("GPG keys to import from %s: %d", home, len(keys)))
	}
	return keys, err
}
