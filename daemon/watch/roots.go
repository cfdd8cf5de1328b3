package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pillard/saltbridge/sls"
)

type roots []sls.Env

// Envs lists pillar_roots in the config's order.
func (r roots) Envs() []sls.Env { return r }

// locate returns path in absolute form, if the config allows it.
func (r roots) locate(path string) (string, bool) {
	for _, env := range r {
		for _, pattern := range env.Paths {
			if path != pattern && !fills(path, pattern) {
				continue
			}
			if filepath.IsAbs(path) {
				return path, true
			}
			dir, err := filepath.Abs(path)
			return dir, err == nil
		}
	}
	return "", false
}

// fills reports whether path is pattern with a harmless name in place of
// __env__. A minion chooses that name.
func fills(path, pattern string) bool {
	count, start := strings.Count(pattern, sls.DynamicEnv), strings.Index(pattern, sls.DynamicEnv)
	if count == 0 {
		return false
	}
	size := (len(path)-len(pattern))/count + len(sls.DynamicEnv)
	if size < 1 || size > unix.NAME_MAX || start+size > len(path) {
		return false
	}
	name := path[start : start+size]
	return name != "." && fs.ValidPath(name) && path == strings.ReplaceAll(pattern, sls.DynamicEnv, name)
}

// refused is a directory that the config does not allow.
type refused struct{}

func (refused) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
}

// Plain returns an unwatched view of envs, for one job during which the files
// are taken not to change.
func Plain(envs []sls.Env) sls.Tree { return &plain{envs} }

type plain struct{ roots }

func (plain) Generation() uint64 { return 1 }

func (p plain) Open(path string) fs.FS {
	dir, ok := p.locate(path)
	if !ok {
		return refused{}
	}
	return os.DirFS(dir)
}

// Shared compares the roots with the directories that Salt itself renders for a request.
// It returns one that both have, if any, and whether Salt has them all.
func Shared(envs []sls.Env, salts []string) (one string, all bool) {
	all = true
	for _, env := range envs {
		for _, path := range env.Paths {
			path = filepath.Clean(path)
			i := slices.IndexFunc(salts, func(other string) bool {
				other = filepath.Clean(other)
				return other == path || fills(other, path)
			})
			if i >= 0 {
				one = salts[i]
			} else if env.Name != sls.DynamicEnv { // Salt drops that entry where it does not apply.
				all = false
			}
		}
	}
	return one, all && one != ""
}
