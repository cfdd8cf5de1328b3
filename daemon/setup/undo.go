package setup

import (
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/master"
	"pillard/saltbridge/wire"
)

// Undo plans to disconnect the master. It needs no daemon, since a broken one is a reason to run it.
func (h Host) Undo() (*Plan, error) {
	daemon, state, down := h.Status()
	if down != nil && !IsDown(down) {
		return nil, down
	}
	files, err := master.Disconnect(h.ConfigDir, ops.Envs(state.Roots))
	if err != nil {
		return nil, err
	}
	plan := filesOnly(files)
	if down == nil && len(state.Git) > 0 {
		giveBackGit(plan, daemon)
	}
	if referring := h.referringFiles(daemon); len(referring) > 0 && len(files.Changes) > 0 {
		files.Warnings = append(files.Warnings, "Salt alone can't render salt['pillard.ref'], so the minions of these files will get errors: "+strings.Join(referring, ", "))
	}
	switch {
	case len(files.Changes) == 0:
	case down != nil:
		files.Warnings = append(files.Warnings, down.Error()+", so the stored values that minions lose can't be listed; check too that the master's own pillar_roots are the ones that pillard served")
		if files.Before.RendersGit() {
			files.Warnings = append(files.Warnings, "the store keeps the credentials of the git remotes until you run setup --undo again with the daemon running")
		}
	default:
		if plan.Lost, err = storedValues(daemon); err != nil {
			return nil, err
		}
		files.Warnings = append(files.Warnings, h.missingGPGKeys(daemon)...)
		if state.Renders {
			files.Warnings = append(files.Warnings, "before you connect the master again for stored values only, remove pillar_roots from "+state.ConfigFile)
		}
	}
	return plan, nil
}

// storedValues names all that the store adds to pillars.
func storedValues(daemon *wire.Client) (names []string, err error) {
	req := ops.ListRequest{Place: ops.Place{Category: ops.CategoryPillar}}
	for more := true; more; more = req.From != nil {
		page, err := ops.List.Call(daemon, req)
		if err != nil {
			return nil, err
		}
		for _, r := range page.Records {
			name := model.Address{Name: r.Name, Target: r.Target, Env: r.Env}.String()
			if r.Secret {
				name += " (secret)"
			}
			names = append(names, name)
		}
		req.From = page.Next
	}
	declarations, err := ops.Declarations.Call(daemon, ops.None{})
	for _, d := range declarations {
		if d.Default != nil {
			names = append(names, "the declared default of "+d.Name)
		}
	}
	return names, err
}
