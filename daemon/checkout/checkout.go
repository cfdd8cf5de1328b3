// Package checkout puts directories of a checkout in the place of a master's pillar roots.
//
// Templates still see the master's paths, in tplpath and opts['pillar_roots'] for example.
// So a checkout renders as it will once it is deployed, and shares the master's cache.
package checkout

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/sls"
)

// A Checkout says where each of a master's roots is to be found.
type Checkout struct {
	Envs []sls.Env
	// Others names the environments that have a root outside the checkout.
	Others []string
	// mounts has the longest root first.
	mounts []mount
}

// A mount is a directory that stands for one of the master's, and all below it.
type mount struct{ root, dir string }

// New takes the directories of each environment, in the master's order. Those under the empty name are
// for base, or the master's only environment. One alone may also be the parent of all the master's roots.
func New(master []sls.Env, dirs map[string][]string) (*Checkout, error) {
	c := &Checkout{Envs: slices.Clone(master)}
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		if err := Readable(dirs[name]); err != nil {
			return nil, err
		}
		if name == "" && len(dirs[name]) == 1 && c.mountParent(dirs[name][0]) {
			continue
		}
		env := sls.Env{Name: cmp.Or(name, model.BaseEnv)}
		if name == "" && len(master) == 1 {
			env.Name = master[0].Name
		}
		if err := c.replace(env, dirs[name]); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(c.mounts, func(a, b mount) int { return len(b.root) - len(a.root) })
	for _, env := range c.Envs {
		if slices.ContainsFunc(env.Paths, func(path string) bool { _, _, ok := c.find(path); return !ok }) {
			c.Others = append(c.Others, env.Name)
		}
	}
	return c, nil
}

// Readable refuses a directory that can't be read, which would look like a tree that was emptied.
func Readable(dirs []string) error {
	for _, dir := range dirs {
		if _, err := os.ReadDir(fixedPart(dir)); err != nil {
			return errs.Invalidf("can't read the directory: %v", err)
		}
	}
	return nil
}

// fixedPart returns the directory above the first part of a path that depends on the pillarenv.
func fixedPart(path string) string {
	if before, _, dynamic := strings.Cut(path, sls.DynamicEnv); dynamic {
		return filepath.Dir(before + "x")
	}
	return filepath.Clean(path)
}

// mountParent mounts dir as the directory that holds all the roots, if it has each of them.
func (c *Checkout) mountParent(dir string) bool {
	var roots []string
	for _, env := range c.Envs {
		for _, path := range env.Paths {
			roots = append(roots, fixedPart(path))
		}
	}
	if len(roots) == 0 {
		return false
	}
	parent := roots[0]
	for slices.ContainsFunc(roots, func(root string) bool { return !within(root, parent) }) && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
	}
	for _, root := range roots {
		if info, err := os.Stat(filepath.Join(dir, strings.TrimPrefix(root, parent))); err != nil || !info.IsDir() || parent == "/" {
			return false
		}
	}
	c.mounts = append(c.mounts, mount{parent, filepath.Clean(dir)})
	return true
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// replace gives an environment other directories. They keep the master's paths if they are as many.
func (c *Checkout) replace(env sls.Env, dirs []string) error {
	at := slices.IndexFunc(c.Envs, func(e sls.Env) bool { return e.Name == env.Name })
	if at < 0 {
		at, c.Envs = len(c.Envs), append(c.Envs, env)
	}
	old := c.Envs[at].Paths
	for i, dir := range dirs {
		path, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		if len(old) == len(dirs) && dynamicPart(old[i]) == dynamicPart(dir) {
			path = old[i]
		}
		env.Paths, c.mounts = append(env.Paths, path), append(c.mounts, mount{fixedPart(path), fixedPart(dir)})
	}
	c.Envs[at] = env
	return nil
}

func dynamicPart(path string) string {
	return strings.TrimLeft(strings.TrimPrefix(filepath.Clean(path), strings.TrimSuffix(fixedPart(path), ".")), "/")
}

func (c *Checkout) find(path string) (dir, below string, ok bool) {
	path = filepath.Clean(path)
	for _, m := range c.mounts {
		if within(path, m.root) {
			return m.dir, filepath.Join(".", strings.TrimPrefix(path, m.root)), true
		}
	}
	return "", "", false
}

// Dirs lists the directories that were given, without any part that depends on the pillarenv.
func (c *Checkout) Dirs() (dirs []string) {
	for _, m := range c.mounts {
		dirs = append(dirs, m.dir)
	}
	return dirs
}

// Tree returns the roots. open gives a path below one of Dirs, and other any root of Others.
func (c *Checkout) Tree(open func(dir, below string) fs.FS, other func(root string) fs.FS) sls.Tree {
	return gitfs.NewTree(c.Envs, func(root string) fs.FS {
		if dir, below, ok := c.find(root); ok {
			return open(dir, below)
		}
		return other(root)
	})
}

// OnDisk is for Tree, and reads the files as they are.
func OnDisk(dir, below string) fs.FS { return os.DirFS(filepath.Join(dir, below)) }

// Paths replaces the master's paths in a text by those of the checkout.
func (c *Checkout) Paths(text string) string {
	var pairs []string
	for _, m := range c.mounts {
		pairs = append(pairs, m.root+"/", strings.TrimPrefix(m.dir+"/", "./"))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
