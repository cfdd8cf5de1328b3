package roots

import (
	"slices"

	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// For returns the files to render for a master's request.
func (d *Dirs) For(req *ops.PillarRequest) (none pillar.Snapshot, err error) {
	if !req.Has(ops.StepRoots) {
		if req.TakenOver && !req.Continues && req.Purpose != ops.PurposeInspect {
			d.saltRenders.Store(true)
		}
		return none, nil
	}
	files, err := d.Choose(req)
	if files == nil {
		return none, err
	}
	d.Sync()
	return pillar.SnapshotOf(files), nil
}

// Choose returns the roots that the daemon renders for a master, or nil. The two configs can't change
// in one step, so each request says what its master does: the tree is rendered once, or the request fails.
func (d *Dirs) Choose(req *ops.PillarRequest) (*watch.Rooted, error) {
	choose := d.configured
	if req.TakenOver {
		choose = d.masters
	}
	files, err := choose(req)
	// A runner may have read a newer config than the running master.
	if req.Purpose != ops.PurposeInspect {
		d.saltRenders.Store(files == nil && (req.TakenOver || err == nil))
		if d.refusal.Store(nil); req.TakenOver && err != nil {
			d.refusal.Store(errs.From(err))
		}
		if files != nil {
			d.Use(files)
		}
	}
	return files, err
}

// masters returns the master's own roots, if the config allows them all.
func (d *Dirs) masters(req *ops.PillarRequest) (*watch.Rooted, error) {
	wanted := ops.Envs(req.Roots)
	if dir := watch.NotAllowed(d.Allowed(), wanted); dir != "" {
		return nil, errs.Errorf(errs.Conflict, "Salt renders the pillar tree, which is slower: the master's pillar_roots has %s, and pillard's does not", dir).
			WithCommand("to allow it, run", "pillarctl setup --take-over")
	}
	same := func(a, b sls.Env) bool { return a.Name == b.Name && slices.Equal(a.Paths, b.Paths) }
	// The compiler's cache knows a view by its address.
	for _, known := range []*watch.Rooted{d.Rooted(), d.other.Load()} {
		if known != nil && slices.EqualFunc(known.Envs(), wanted, same) {
			return known, nil
		}
	}
	files := d.At(wanted)
	d.other.Store(files)
	return files, nil
}

// configured returns the config's roots, unless the master renders those itself.
func (d *Dirs) configured(req *ops.PillarRequest) (*watch.Rooted, error) {
	files := d.config.Load().files
	if len(files.Envs()) == 0 {
		if req.Renders {
			return nil, errs.Errorf(errs.Conflict, "the master leaves its pillar tree to pillard, whose config has no pillar_roots").
				WithTerminalHint("put them back and run pillarctl reload, or run pillarctl setup --undo")
		}
		return nil, nil
	}
	switch shared, all := watch.Shared(files.Envs(), req.SaltRoots); {
	case all:
		return nil, nil
	case shared != "":
		return nil, errs.Errorf(errs.Conflict, "both Salt and pillard have %s in pillar_roots, so it would be rendered twice", shared).
			WithHint("take it out of one config").WithTerminalHint("pillarctl doctor says more")
	}
	return files, nil
}

// SaltRenders reports whether, at its last request, the master rendered its roots itself.
func (d *Dirs) SaltRenders() bool { return d.saltRenders.Load() }

// Refusal says why the daemon does not render the roots of a master that was taken over, or is nil.
func (d *Dirs) Refusal() *errs.Error { return d.refusal.Load() }
