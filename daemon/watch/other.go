//go:build linux

package watch

import "pillard/saltbridge/sls"

// At returns a view of other roots, which shares t's watches.
func (t *Tree) At(envs []sls.Env) *Rooted { return &Rooted{roots: envs, tree: t} }

// Use makes a view from At the present one.
func (t *Tree) Use(view *Rooted) { t.rooted.Store(view) }
