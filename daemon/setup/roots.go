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
	local := watch.Inspect(t.salt.Roots)
	if local.Files == 0 {
		return false, nil
	}
	config, err := master.Read(t.ConfigDir)
	if err != nil {
		return false, err
	}
	// The daemon gets the globs, so that it also renders directories that are added later.
	roots, daemons := config.Roots(), ops.Envs(t.state.Roots)
	if !sameRoots(watch.Expand(roots), t.salt.Roots) {
		roots = t.salt.Roots
	}
	for _, env := range roots {
		if i := slices.IndexFunc(env.Paths, func(path string) bool { return !filepath.IsAbs(path) }); i >= 0 {
			return false, errs.Errorf(errs.Invalid, "%s in the master's pillar_roots is a relative path", env.Paths[i]).WithHint("make it absolute")
		}
		t.envs = append(t.envs, env.Name)
	}
	if t.salt.Mode == master.MastersRoots {
		if sameRoots(roots, daemons) {
			return false, nil
		}
	} else if _, all := watch.Shared(watch.Expand(daemons), pathsOf(t.salt.Roots)); t.salt.Connected && t.state.Renders && !all {
		return false, errs.Errorf(errs.Conflict, "pillard renders other roots for this master already, which a take-over would drop").
			WithHint("keep all the roots in one of the two configs")
	}
	seen, err := ops.Inspect.Call(t.daemon, ops.InspectRequest{Roots: ops.RootsOf(roots)})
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

func sameRoots(a, b []sls.Env) bool {
	samePath := func(a, b string) bool { return filepath.Clean(a) == filepath.Clean(b) }
	return slices.EqualFunc(a, b, func(a, b sls.Env) bool { return a.Name == b.Name && slices.EqualFunc(a.Paths, b.Paths, samePath) })
}

func pathsOf(envs []sls.Env) (paths []string) {
	for _, env := range envs {
		paths = append(paths, env.Paths...)
	}
	return paths
}
