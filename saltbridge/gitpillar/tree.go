package gitpillar

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing/fstest"

	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/sls"
)

// A tree is an sls.GitTree.
type tree struct {
	*gitfs.Tree
	pillarenv string
	roots     []*checkout
}

func newTree(env, pillarenv string, roots []*checkout) *tree {
	t := &tree{pillarenv: pillarenv, roots: roots}
	paths, open := make([]string, len(roots)), map[string]fs.FS{}
	for i, c := range roots {
		var root fs.FS = c.dir
		if c.onDisk != "" {
			root = os.DirFS(c.onDisk)
		}
		if c.mountpoint != "" {
			root = mounted{root, c.mountpoint}
		}
		paths[i], open[c.path] = c.path, root
	}
	t.Tree = gitfs.NewTree([]sls.Env{{Name: env, Paths: paths}}, func(path string) fs.FS { return open[path] })
	return t
}

func (t *tree) Pillarenv() string { return t.pillarenv }

func (t *tree) Commits() (all string) {
	for _, c := range t.roots {
		all += fmt.Sprintf("%q %q %q %s\n", c.label, c.path, c.onDisk, c.dir.Commit())
	}
	return all
}

func (t *tree) Locate(file string) string {
	for _, c := range t.roots {
		if name, ok := strings.CutPrefix(file, path.Join(c.path, c.mountpoint)+"/"); ok && c.onDisk != "" {
			return path.Join(c.onDisk, name)
		} else if ok {
			return c.locate(name)
		}
	}
	return file
}

func (c *checkout) locate(name string) string {
	return fmt.Sprintf("%s@%.10s:%s", c.label, c.dir.Commit(), path.Join(c.dir.Path(), name))
}

// mounted is a directory that holds nothing but dir, at the path at.
type mounted struct {
	dir fs.FS
	at  string
}

// route returns the file system that has name, and the name within it.
func (m mounted) route(name string) (fs.FS, string) {
	if rest, inside := strings.CutPrefix(name+"/", m.at+"/"); inside {
		return m.dir, path.Clean(rest)
	}
	return fstest.MapFS{m.at: {Mode: fs.ModeDir}}, name
}

func (m mounted) Open(name string) (fs.File, error) {
	within, name := m.route(name)
	return within.Open(name)
}

func (m mounted) Stat(name string) (fs.FileInfo, error) { return fs.Stat(m.route(name)) }

func (m mounted) ContentVersion(name string) uint64 {
	within, name := m.route(name)
	if dir, ok := within.(gitfs.Dir); ok {
		return dir.ContentVersion(name)
	}
	return 0
}
