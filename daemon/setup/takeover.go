package setup

import (
	"context"
	"os/user"
	"slices"
	"strconv"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/probe"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A takeOver collects what it takes for the daemon to render the master's pillar files.
type takeOver struct {
	Host
	daemon *wire.Client
	state  ops.State
	salt   probe.Settings

	// Each kind of source adds to the rest.

	// options are for the master's files, and settings for the daemon's config.
	options  master.Options
	settings []master.Setting
	// envs are the environments of the sources. With several, the proof asks for each as pillarenv.
	envs []string
	git  *gitTrial
}

// TakeOver plans to have the daemon render the master's pillar files. It fails with
// ErrDiffers or ErrUnproven unless each minion is shown to keep its pillar.
func (h Host) TakeOver(ctx context.Context, watcher Watcher) (*Plan, error) {
	t := &takeOver{Host: h}
	var err error
	if t.daemon, t.state, err = h.Status(); err != nil {
		return nil, err
	}
	if t.salt, err = h.Settings(ctx); err != nil {
		return nil, err
	}
	t.options = h.Options(&t.state)

	// There is one function for each kind of source. It checks that the daemon can do Salt's
	// job, adds to t, and reports whether it found anything that Salt still renders.
	found := false
	defer func() { t.git.close() }()
	for _, add := range []func(context.Context) (bool, error){t.addRoots, t.addGit} {
		added, err := add(ctx)
		if err != nil {
			return nil, err
		}
		found = found || added
	}
	switch {
	case found:
		return t.plan(ctx, watcher)
	case t.git != nil && !t.state.Renders:
		return nil, errs.Errorf(errs.NotFound, "the master's git entries stay with Salt and its pillar_roots hold no file, so there is nothing to take over").
			WithHint("connect it with plain pillarctl setup")
	case t.state.Renders:
		h.Note("pillard renders the pillar tree already")
		return h.Connect()
	}
	return nil, errs.Errorf(errs.NotFound, "the master's pillar_roots hold no file, so there is nothing to take over").
		WithHint("connect it with plain pillarctl setup")
}

func (t *takeOver) plan(ctx context.Context, watcher Watcher) (*Plan, error) {
	t.admitMasterUser()
	masters, err := master.Connect(t.options)
	if err != nil {
		return nil, err
	}
	daemons, err := master.EditFile(t.state.ConfigFile, t.settings...)
	if err != nil {
		return nil, err
	}
	if err := t.prove(ctx, masters, watcher); err != nil {
		return nil, err
	}
	keys, err := t.gpgKeys(ctx)
	if err != nil {
		return nil, err
	}
	shown := *masters
	shown.Changes = slices.Concat(daemons.Changes, masters.Changes)
	// The daemon goes first. It renders nothing for a master until that master's requests ask for it.
	return &Plan{Files: &shown, Apply: func(ctx context.Context) error {
		if len(keys) > 0 {
			imported, err := ops.GPGImport.Call(t.daemon, ops.GPGImportRequest{Keys: keys})
			if err != nil {
				return err
			}
			t.Note(imported.Summary)
		}
		if err := daemons.Apply(t.reloadDaemon); err != nil {
			return err
		}
		if err := masters.Apply(func() error { return t.checkReachesDaemon(ctx) }); err != nil {
			return err
		}
		return t.handOverGit()
	}}, nil
}

// admitMasterUser sets the daemon's master_user, if the master needs that.
func (t *takeOver) admitMasterUser() {
	t.options.MasterUser = t.salt.User
	if slices.Contains([]string{"0", strconv.Itoa(t.state.UID), t.state.MasterUser}, t.salt.UID) || t.state.MasterUser == t.salt.User {
		return
	}
	name := t.salt.User
	// Like pillarctl, the daemon knows only the names in /etc/passwd.
	if _, err := user.Lookup(name); err != nil {
		name = t.salt.UID
	}
	t.settings = append(t.settings, master.Setting{Key: "master_user", Value: name})
}

// pillarEnvs lists the pillarenvs to prove, of which the first is none.
func (t *takeOver) pillarEnvs() []string {
	envs := []string{""}
	for _, env := range t.envs {
		if len(t.envs) > 1 && env != sls.DynamicEnv && !slices.Contains(envs, env) {
			envs = append(envs, env)
		}
	}
	return envs
}

func (t *takeOver) reloadDaemon() error {
	_, err := ops.Reload.Call(t.daemon, ops.None{})
	return err
}

// checkReachesDaemon tries the master's new config, because Salt carries on without a module that it can't load.
func (t *takeOver) checkReachesDaemon(ctx context.Context) error {
	outcome, err := t.Examine(ctx, nil)
	switch {
	case err != nil:
		return err
	case len(outcome.NotLoaded) > 0:
		return errs.Errorf(errs.Failed, "Salt can't load %s as the user %s, so the master's files were put back", outcome.NotLoaded[0], t.salt.User).
			WithTerminalHint("name a directory that it can read with --modules")
	case outcome.Refused != "":
		return errs.Errorf(errs.Failed, "the master could not call pillard, so its files were put back: %s", outcome.Refused)
	}
	return nil
}
