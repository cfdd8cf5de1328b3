//go:build linux

package watch

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pillard/saltbridge/sls"
)

// Walk visits each regular file in the roots, outside .git, with its name in
// its root and its whole path. It follows links, and enters no directory twice.
func (t *Tree) Walk(visit func(root fs.FS, name, path string)) {
	seen, roots := map[uint64]bool{}, t.Rooted().roots
	for _, env := range roots {
		for _, pattern := range env.Paths {
			for _, root := range t.instances(pattern) {
				if dir, ok := roots.locate(root); ok {
					watchedDir{t, dir}.walk(".", seen, visit)
				}
			}
		}
	}
}

// instances lists the roots that pattern stands for, and watches for more.
func (t *Tree) instances(pattern string) []string {
	before, after, found := strings.Cut(pattern, sls.DynamicEnv)
	if !found {
		return []string{pattern}
	}
	dir, prefix := filepath.Split(before)
	suffix, _, _ := strings.Cut(after, "/")
	dir, _ = filepath.Abs(dir)
	t.version(dir)
	entries, _ := os.ReadDir(dir) // A directory that can't be read has no roots to watch yet.
	var paths []string
	for _, entry := range entries {
		name, starts := strings.CutPrefix(entry.Name(), prefix)
		if name, ends := strings.CutSuffix(name, suffix); starts && ends {
			paths = append(paths, strings.ReplaceAll(pattern, sls.DynamicEnv, name))
		}
	}
	return paths
}

func (d watchedDir) walk(name string, seen map[uint64]bool, visit func(fs.FS, string, string)) {
	version := d.Version(name)
	info, err := d.Stat(name)
	if seen[version] || err != nil {
		return
	}
	seen[version] = true
	if info.Mode().IsRegular() {
		visit(d, name, path.Join(d.dir, name))
	}
	if !info.IsDir() {
		return
	}
	entries, _ := d.ReadDir(name) // What can't be listed can't be rendered either.
	for _, entry := range entries {
		if entry.Name() != ".git" {
			d.walk(path.Join(name, entry.Name()), seen, visit)
		}
	}
}
