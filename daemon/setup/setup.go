// Package setup connects a Salt master to a daemon, moves the rendering of its
// pillar files there, and undoes both. It runs in pillarctl, as a client of the
// daemon.
//
// Each of the three first returns a Plan and changes nothing. A master that
// starts between any two steps of a plan gives its minions their whole pillar.
package setup

import (
	"context"
	"strconv"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/probe"
	"pillard/saltbridge/wire"
)

// RestartMaster is the command that makes a changed config take effect.
const RestartMaster = "systemctl restart salt-master"

// A Host is a Salt master and the daemon beside it.
type Host struct {
	probe.Salt
	// Modules is where to write the Python modules. Empty means where they are, or else in ConfigDir.
	Modules string
	// Socket is the daemon's. Dial returns a connection to it, which the caller of this package closes.
	Socket string
	Dial   func() (*wire.Client, error)
	// Note shows remarks to the admin.
	Note func(notes ...string)
}

// A Plan is a change to show to the admin, and then to apply.
type Plan struct {
	// Files holds the changes to the master's files and to the daemon's.
	Files *master.Plan
	// Lost names the stored values that minions will no longer get.
	Lost []string
	// Apply makes the changes.
	Apply func(context.Context) error
}

// filesOnly is a plan that needs nothing of the daemon.
func filesOnly(files *master.Plan) *Plan {
	return &Plan{Files: files, Apply: func(context.Context) error { return files.Apply(nil) }}
}

// Status connects to the daemon and asks for its state.
func (h Host) Status() (*wire.Client, ops.State, error) {
	daemon, err := h.Dial()
	if err != nil {
		return nil, ops.State{}, err
	}
	state, err := ops.Status.Call(daemon, ops.None{})
	return daemon, state, err
}

// IsDown reports whether err says that the daemon can't be reached.
func IsDown(err error) bool { return err != nil && errs.From(err).Code == errs.Unavailable }

// Connect plans what makes the master get stored values. A master that was taken over stays so.
func (h Host) Connect() (*Plan, error) {
	_, state, err := h.Status()
	known := &state
	if IsDown(err) {
		known = nil
		h.Note(err.Error() + "; start it and run setup again before you restart the master")
	} else if err != nil {
		return nil, err
	}
	files, err := master.Connect(h.Options(known))
	if err != nil {
		return nil, err
	}
	if known != nil && files.After.Mode() == master.MastersRoots {
		if dir := watch.NotAllowed(ops.Envs(state.Roots), watch.Expand(files.After.Roots())); dir != "" {
			files.Warnings = append(files.Warnings, dir+" is not in pillard's pillar_roots, so Salt will render the tree; to change that, run: pillarctl setup --take-over")
		}
	}
	return filesOnly(files), nil
}

// Options returns what Connect asks of the master's files. The state is nil while the daemon is down.
func (h Host) Options(state *ops.State) master.Options {
	options := master.Options{ConfigDir: h.ConfigDir, Modules: h.Modules, Socket: h.Socket, DaemonDown: state == nil}
	if state != nil {
		options.User, options.MasterUser = strconv.Itoa(state.UID), state.MasterUser
		options.Renders, options.Roots = state.Renders, ops.Envs(state.Roots)
	}
	return options
}
