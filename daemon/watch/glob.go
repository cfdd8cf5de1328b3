package watch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/sls"
)

// Expand replaces each glob in envs by what it matches now, as Salt does when it reads its config.
func Expand(envs []sls.Env) []sls.Env {
	var expanded []sls.Env
	for _, env := range envs {
		var paths []string
		for _, pattern := range env.Paths {
			paths = append(paths, glob(pattern)...)
		}
		expanded = append(expanded, sls.Env{Name: env.Name, Paths: paths})
	}
	return expanded
}

// glob is Python's, which keeps the directory's own order.
func glob(pattern string) (found []string) {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	parent, last := filepath.Split(filepath.Clean(pattern))
	for _, path := range glob(filepath.Clean(parent)) {
		dir, err := os.Open(path)
		if err != nil {
			continue
		}
		names, _ := dir.Readdirnames(0) // A file has none.
		_ = dir.Close()
		for _, name := range names {
			if globs(last, name) {
				found = append(found, filepath.Join(path, name))
			}
		}
	}
	return found
}

// globs matches one part of a path. A hidden name is matched only by a pattern with the dot.
func globs(pattern, name string) bool {
	matched, _ := pyre.Fnmatch(name, pattern) // A pattern that Python refuses matches nothing.
	return matched && strings.HasPrefix(name, ".") == strings.HasPrefix(pattern, ".")
}

// NotAllowed returns a directory of wanted that no path or glob of allowed stands for, or "".
func NotAllowed(allowed, wanted []sls.Env) string {
	parts := func(path string) []string { return strings.Split(filepath.Clean(path), "/") }
	for _, env := range wanted {
		for _, path := range env.Paths {
			covers := func(pattern string) bool {
				return pattern == path || filepath.IsAbs(path) && slices.EqualFunc(parts(pattern), parts(path), globs)
			}
			if !slices.ContainsFunc(allowed, func(e sls.Env) bool { return slices.ContainsFunc(e.Paths, covers) }) {
				return path
			}
		}
	}
	return ""
}
