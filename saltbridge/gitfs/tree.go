package gitfs

import (
	"io/fs"

	"pillard/saltbridge/sls"
)

// A Tree is an sls.Tree that never changes.
type Tree struct {
	envs []sls.Env
	open func(path string) fs.FS
}

// NewTree returns the tree with those roots. open gives the Dir that a root's path stands for,
// with __env__ filled in. Trees whose paths are the same share what was rendered from equal files.
func NewTree(envs []sls.Env, open func(path string) fs.FS) *Tree { return &Tree{envs, open} }

// Envs lists the roots.
func (t *Tree) Envs() []sls.Env { return t.envs }

// Open returns one of the roots.
func (t *Tree) Open(path string) fs.FS { return t.open(path) }

// Generation is constant.
func (t *Tree) Generation() uint64 { return 1 }
