package api

import (
	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// filesFor returns the roots to render for a master. The two configs can't change in one
// step, so each request says what its master does: the tree is rendered once, or the request fails.
func (c *call) filesFor(req ops.PillarRequest) (sls.Tree, error) {
	files := c.files()
	if files == nil {
		if req.Renders {
			return nil, wire.Errorf(wire.Conflict, "the master leaves its pillar tree to pillard, whose config has no pillar_roots").
				WithHint("put them back and run pillarctl reload, or run pillarctl setup --undo")
		}
		return nil, nil
	}
	shared, all := watch.Shared(files.Envs(), req.SaltRoots)
	if c.saltRenders.Load() != all {
		c.saltRenders.Store(all)
	}
	switch {
	case all:
		return nil, nil
	case shared != "":
		return nil, wire.Errorf(wire.Conflict, "both Salt and pillard have %s in pillar_roots, so it would be rendered twice", shared).
			WithHint("take it out of one config; pillarctl doctor says more")
	}
	return files, nil
}
