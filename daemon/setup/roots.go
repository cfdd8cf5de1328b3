package setup

import (
	"context"
	"path/filepath"
	"slices"

	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
)

// addRoots takes over the master's pillar_roots.
func (t *takeOver) addRoots(context.Context) (found bool, err error) {
	roots := t.salt.Roots
	local := watch.Inspect(roots)
	if local.Files == 0 {
		return false, nil
	}
	var req ops.InspectRequest
	for _, env := range roots {
		if i := slices.IndexFunc(env.Paths, func(path string) bool { return !filepath.IsAbs(path) }); i >= 0 {
			return false, errs.Errorf(errs.Invalid, "%s in the master's pillar_roots is a relative path", env.Paths[i]).WithHint("make it absolute")
		}
		req.Roots = append(req.Roots, ops.Root{Env: env.Name, Paths: env.Paths})
		t.envs = append(t.envs, env.Name)
	}
	if _, all := watch.Shared(ops.Envs(t.state.Roots), pathsOf(roots)); t.salt.Connected && t.state.Renders && !all {
		return false, errs.Errorf(errs.Conflict, "pillard renders other roots for this master already, which a take-over would drop").
			WithHint("keep all the roots in one of the two configs")
	}
	seen, err := ops.Inspect.Call(t.daemon, req)
	switch {
	case err != nil:
		return false, err
	case len(seen.Unreadable) > 0:
		return false, errs.Errorf(errs.Denied, "the daemon can't read %s, so nothing was changed", seen.Unreadable[0]).WithHint("%s", seen.Fix)
	case seen.Files < local.Files:
		return false, errs.Errorf(errs.Denied, "the daemon sees %d of the %d files in the master's pillar_roots, so nothing was changed", seen.Files, local.Files).
			WithHint("%s", seen.Fix)
	}
	t.options.TakeOver = true
	t.settings = append(t.settings, master.RootsSetting(roots))
	return true, nil
}

func pathsOf(envs []sls.Env) (paths []string) {
	for _, env := range envs {
		paths = append(paths, env.Paths...)
	}
	return paths
}
