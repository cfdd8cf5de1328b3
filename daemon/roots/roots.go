// Package roots is the pillar.Source for the directories of pillar_roots.
package roots

import (
	"io/fs"
	"sync/atomic"

	"pillard/daemon/config"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
)

// Dirs is the watched directories. It has none if Salt renders the files itself. It is safe for concurrent use.
type Dirs struct {
	*watch.Tree
	// saltRenders says that, at its last request, the master rendered these roots itself.
	saltRenders atomic.Bool
}

// New watches the config's pillar_roots.
func New(c *config.Config) *Dirs { return &Dirs{Tree: watch.New(c.PillarRoots, c.StateDir)} }

// Snapshot implements pillar.Source.
func (d *Dirs) Snapshot() pillar.Snapshot {
	files := d.Rooted()
	if len(files.Envs()) == 0 {
		return pillar.Snapshot{}
	}
	d.Sync()
	return pillar.SnapshotOf(files)
}

// WalkNow is Walk with every change so far applied.
func (d *Dirs) WalkNow(visit func(root fs.FS, name, path string)) {
	if d.Snapshot().Tree != nil {
		d.Walk(visit)
	}
}

// For returns the files to render for a master's request. The two configs can't change in one
// step, so each request says what its master does: the tree is rendered once, or the request fails.
func (d *Dirs) For(req *ops.PillarRequest) (none pillar.Snapshot, err error) {
	if !req.Has(ops.StepRoots) {
		return none, nil
	}
	files := d.Snapshot()
	if files.Tree == nil {
		if req.Renders {
			return none, errs.Errorf(errs.Conflict, "the master leaves its pillar tree to pillard, whose config has no pillar_roots").
				WithTerminalHint("put them back and run pillarctl reload, or run pillarctl setup --undo")
		}
		return none, nil
	}
	shared, all := watch.Shared(files.Tree.Envs(), req.SaltRoots)
	if d.saltRenders.Load() != all {
		d.saltRenders.Store(all)
	}
	switch {
	case all:
		return none, nil
	case shared != "":
		return none, errs.Errorf(errs.Conflict, "both Salt and pillard have %s in pillar_roots, so it would be rendered twice", shared).
			WithHint("take it out of one config").WithTerminalHint("pillarctl doctor says more")
	}
	return files, nil
}

// SaltRenders reports whether, at its last request, the master rendered these roots itself.
func (d *Dirs) SaltRenders() bool { return d.saltRenders.Load() }
