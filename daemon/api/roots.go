package api

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// filesFor returns the roots to render for a master. The two configs can't change in one
// step, so each request says what its master does: the tree is rendered once, or the request fails.
func (c *call) filesFor(req ops.PillarRequest) (sls.Tree, error) {
	files := c.files()
	if files == nil {
		if req.Renders {
			return nil, errs.Errorf(errs.Conflict, "the master leaves its pillar tree to pillard, whose config has no pillar_roots").
				WithTerminalHint("put them back and run pillarctl reload, or run pillarctl setup --undo")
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
		return nil, errs.Errorf(errs.Conflict, "both Salt and pillard have %s in pillar_roots, so it would be rendered twice", shared).
			WithTerminalHint("take it out of one config; pillarctl doctor says more")
	}
	return files, nil
}

// files returns the pillar roots with every change so far applied, or nil.
func (a *API) files() sls.Tree {
	files := a.tree.Rooted()
	if len(files.Envs()) == 0 {
		return nil
	}
	a.tree.Sync()
	return files
}

// checkRoots refuses roots that would pass for a tree that was emptied.
func checkRoots(envs []sls.Env) error {
	const hint = "the daemon's user must be able to read it; under systemd it sees neither /tmp nor /home"
	var missing []string
	found := false
	for _, env := range envs {
		for _, path := range env.Paths {
			path = fixedPart(path)
			switch _, err := os.ReadDir(path); {
			case errors.Is(err, fs.ErrNotExist):
				missing = append(missing, path)
			case err != nil:
				return invalid("pillard can't read a folder of pillar_roots: %v", err).WithHint(hint)
			default:
				found = true
			}
		}
	}
	if !found && len(missing) > 0 {
		return invalid("pillard finds no folder of pillar_roots: %s", strings.Join(missing, ", ")).WithHint(hint)
	}
	return nil
}

// fixedPart returns the folder that holds all that a root with __env__ can stand for.
func fixedPart(root string) string {
	if before, _, dynamic := strings.Cut(root, sls.DynamicEnv); dynamic {
		return before[:strings.LastIndex(before, "/")+1]
	}
	return root
}
