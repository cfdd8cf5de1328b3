package api

import (
	"fmt"
	"os"

	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) daemonOps() {
	readLast(a, ops.Status, func(c *call, req ops.None) error {
		if c.Master {
			return nil
		}
		return members(c, req)
	}, (*call).status)
	read(a, ops.KeyRotate, admins, (*call).rotateKey)
}

func (c *call) status(ops.None) (ops.State, error) {
	totals, roots := c.stats.Totals(), c.tree.Envs()
	state := ops.State{
		Version: c.version, Started: c.started, Renders: len(roots) > 0, UID: os.Geteuid(), Caller: c.Name, Admin: c.Admin,
		Requests: totals.Requests, Failed: totals.Failed, HandedBack: totals.HandedBack,
	}
	state.Engine = c.engine.connected()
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

func (c *call) rotateKey(ops.None) (ops.Change, error) {
	if c.config.KeyCredential != "" {
		return ops.Change{}, invalid("the key is the systemd credential %s, which the daemon can't write", c.config.KeyCredential).
			WithHint("run it from a key file for the rotation, as docs/operations.md shows")
	}
	change := ops.Change{Changed: true, Notes: []string{
		fmt.Sprintf("back up %s again: earlier copies of it no longer open the store", c.config.KeyFile),
	}}
	err := c.store.RotateKey(c.ctx, func(tx *store.Tx, rewrapped int) {
		change.Summary = fmt.Sprintf("rewrapped %d data keys with the new key %s", rewrapped, tx.KeyID())
		c.audit(tx, change.Summary)
		change.Notes = append(change.Notes[:1], c.leftOut(tx.View)...)
	})
	return change, err
}
