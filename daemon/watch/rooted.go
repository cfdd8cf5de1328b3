//go:build linux

package watch

import (
	"io/fs"

	"pillard/saltbridge/sls"
)

// A Rooted is a Tree with the roots that it had at one time, so that a request
// in progress never sees them change.
type Rooted struct {
	roots
	tree *Tree
}

// Generation is the Tree's.
func (r *Rooted) Generation() uint64 { return r.tree.Generation() }

// Open returns the directory at one of the paths of Envs, with __env__ filled in.
// Beside the methods of fs.StatFS, fs.ReadFileFS and fs.ReadDirFS it has
// Version(name string) uint64 and Disturbed() bool. It waits, briefly, while git is at work there.
func (r *Rooted) Open(path string) fs.FS {
	dir, ok := r.locate(path)
	if !ok {
		return refused{}
	}
	return r.tree.openSettled(dir)
}

// Rooted returns the same pointer until the roots are replaced.
func (t *Tree) Rooted() *Rooted { return t.rooted.Load() }

// Envs lists the present roots.
func (t *Tree) Envs() []sls.Env { return t.Rooted().roots }

// Open is Rooted's Open.
func (t *Tree) Open(path string) fs.FS { return t.Rooted().Open(path) }

// SetRoots replaces the roots, and lets go of the watches on the old ones.
func (t *Tree) SetRoots(envs []sls.Env) {
	t.round.Lock()
	defer t.round.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rooted.Store(&Rooted{envs, t})
	t.restart()
}
