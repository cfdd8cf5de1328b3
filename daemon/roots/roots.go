// Package roots is the pillar.Source for the directories of pillar_roots.
package roots

import (
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"pillard/daemon/config"
	"pillard/daemon/pillar"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// Dirs is the watched directories. It has none if Salt renders the files itself. It is safe for concurrent use.
type Dirs struct {
	*watch.Tree
	history history
	config  atomic.Pointer[configured]
	// other is the last view of a master's roots that were not the present ones.
	other atomic.Pointer[watch.Rooted]
	// saltRenders and refusal are from the running master's last request.
	saltRenders atomic.Bool
	refusal     atomic.Pointer[errs.Error]
}

// configured is the config's pillar_roots: as written, and with its globs expanded.
type configured struct {
	allowed []sls.Env
	files   *watch.Rooted
}

// New watches the config's pillar_roots.
func New(c *config.Config) *Dirs {
	d := &Dirs{Tree: watch.New(watch.Expand(c.PillarRoots), c.StateDir)}
	d.history.path = filepath.Join(c.StateDir, seenFile)
	d.config.Store(&configured{c.PillarRoots, d.Rooted()})
	return d
}

// SetRoots replaces the config's pillar_roots.
func (d *Dirs) SetRoots(envs []sls.Env) {
	d.Tree.SetRoots(watch.Expand(envs))
	d.config.Store(&configured{envs, d.Rooted()})
	d.refusal.Store(nil)
}

// Allowed returns the config's pillar_roots, with any globs as they are written.
func (d *Dirs) Allowed() []sls.Env { return d.config.Load().allowed }

// Snapshot implements pillar.Source.
func (d *Dirs) Snapshot() pillar.Snapshot {
	files := d.Rooted()
	if len(files.Envs()) == 0 || d.Refusal() != nil {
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
