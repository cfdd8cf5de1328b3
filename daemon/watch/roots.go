package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pillard/saltbridge/sls"
)

const (
	anyEnv     = "__env__"
	maxEnvName = 255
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
	count, start := strings.Count(pattern, anyEnv), strings.Index(pattern, anyEnv)
	if count == 0 {
		return false
	}
	size := (len(path)-len(pattern))/count + len(anyEnv)
	if size < 1 || size > maxEnvName || start+size > len(path) {
		return false
	}
	name := path[start : start+size]
	return name != "." && fs.ValidPath(name) && path == strings.ReplaceAll(pattern, anyEnv, name)
}

// refused is a folder that the config does not allow.
type refused struct{}

func (refused) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
}

// A folder puts each path under watch before it reads it.
type folder struct {
	tree *Tree
	dir  string
}

// Version differs once the file's contents, the folder's names, or the absence
// of either may have changed. Take it before reading.
func (f folder) Version(name string) uint64 {
	if !fs.ValidPath(name) {
		return 0
	}
	return f.tree.version(f.dir + "/" + name)
}

func (f folder) watching(name string) fs.FS {
	f.Version(name)
	return os.DirFS(f.dir)
}

func (f folder) Open(name string) (fs.File, error)     { return f.watching(name).Open(name) }
func (f folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.watching(name), name) }
func (f folder) ReadFile(name string) ([]byte, error)  { return fs.ReadFile(f.watching(name), name) }
func (f folder) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(f.watching(name), name)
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
