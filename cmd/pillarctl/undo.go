package main

import (
	"fmt"
	"os"
	"path/filepath"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
)

// undo disconnects the master. It needs no daemon, since a broken one is a reason to run it.
func (c *cli) undo(configDir string, yes bool) error {
	state, err := call(c, ops.Status, ops.None{})
	asked := err == nil
	if !asked && errs.From(err).Code != errs.Unavailable {
		return err
	}
	plan, planErr := master.Disconnect(configDir, ops.Envs(state.Roots))
	if planErr != nil {
		return planErr
	}
	result := setupResult{}
	switch {
	case len(plan.Changes) == 0:
	case !asked:
		plan.Warnings = append(plan.Warnings, err.Error()+", so the stored values that minions lose can't be listed; check too that the master's own pillar_roots are the ones that pillard served")
	default:
		if result.Lost, err = c.storedValues(); err != nil {
			return err
		}
		plan.Warnings = append(plan.Warnings, c.missingKeys(configDir)...)
		if state.Renders {
			plan.Warnings = append(plan.Warnings, "before you connect the master again for stored values only, remove pillar_roots from "+state.ConfigFile)
		}
	}
	if len(result.Lost) > 0 && c.output == "table" {
		c.say("Minions will no longer get these stored values, which stay in the store:")
		for _, name := range result.Lost {
			c.say("  %s", name)
		}
		c.say("")
	}
	if err := c.confirmAndApply(plan, &result, yes, func() error { return plan.ApplyOrRevert(nil) }); err != nil {
		return err
	}
	return c.print(result, func() {
		if !result.Changed {
			c.say("the master is not connected")
			return
		}
		c.say("done; now restart the master: " + restartMaster)
		c.note(fmt.Sprintf("until then it needs the daemon, and the modules in %s", plan.Modules))
	})
}

// storedValues names all that the store adds to pillars.
func (c *cli) storedValues() (names []string, err error) {
	records, err := c.listAll(ops.ListRequest{Place: ops.Place{Category: ops.CategoryPillar}})
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		name := model.Address{Name: r.Name, Target: r.Target, Env: r.Env}.String()
		if r.Secret {
			name += " (secret)"
		}
		names = append(names, name)
	}
	declarations, err := call(c, ops.Declarations, ops.None{})
	for _, d := range declarations {
		if d.Default != nil {
			names = append(names, "the declared default of "+d.Name)
		}
	}
	return names, err
}

// missingKeys warns if the daemon may be the only one left that can decrypt the tree.
func (c *cli) missingKeys(configDir string) []string {
	keys, _ := call(c, ops.GPGList, ops.None{})
	config, err := master.Read(configDir)
	if len(keys) == 0 || err != nil {
		return nil
	}
	home := config.Text("gpg_keydir", filepath.Join(configDir, "gpgkeys"))
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		return nil
	}
	return []string{fmt.Sprintf("pillard decrypts with imported GPG keys, and Salt has none in %s: put them back before you restart the master", home)}
}
