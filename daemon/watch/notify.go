package watch

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const (
	// A checkout is many changes. They count as one until this long passes without any.
	quiet      = 100 * time.Millisecond
	longestRun = 5 * time.Second
	pollEvery  = 2 * time.Second
)

// Notify calls changed after each burst of changes in the roots, whether or not
// a request has used those files, until ctx ends. A call may be needless. Only
// one Notify may run on a tree.
func (t *Tree) Notify(ctx context.Context, changed func()) {
	t.survey()
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			t.Sync()
		case <-t.changed:
			t.awaitQuiet()
			t.survey()
			changed()
		}
	}
}

func (t *Tree) awaitQuiet() {
	for end := time.Now().Add(longestRun); time.Now().Before(end); {
		select {
		case <-t.changed:
		case <-time.After(quiet):
			return
		}
	}
}

// survey puts everything in the roots under watch.
func (t *Tree) survey() {
	seen := map[uint64]bool{}
	for _, env := range t.roots {
		for _, pattern := range env.Paths {
			for _, root := range t.instances(pattern) {
				if dir, ok := t.locate(root); ok {
					folder{t, dir}.survey(".", seen)
				}
			}
		}
	}
}

// instances lists the roots that pattern stands for, and watches for more.
func (t *Tree) instances(pattern string) []string {
	before, after, found := strings.Cut(pattern, anyEnv)
	if !found {
		return []string{pattern}
	}
	dir, prefix := filepath.Split(before)
	suffix, _, _ := strings.Cut(after, "/")
	dir, _ = filepath.Abs(dir)
	t.version(dir)
	entries, _ := os.ReadDir(dir) // A folder that can't be read has no roots to watch yet.
	var paths []string
	for _, entry := range entries {
		name, starts := strings.CutPrefix(entry.Name(), prefix)
		if name, ends := strings.CutSuffix(name, suffix); starts && ends {
			paths = append(paths, strings.ReplaceAll(pattern, anyEnv, name))
		}
	}
	return paths
}

func (f folder) survey(dir string, seen map[uint64]bool) {
	version := f.Version(dir)
	if seen[version] {
		return
	}
	seen[version] = true
	entries, _ := f.ReadDir(dir) // A link may lead to a file, or to nothing.
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.Name() == ".git":
		case entry.Type()&(fs.ModeDir|fs.ModeSymlink) != 0:
			f.survey(name, seen)
		default:
			f.Version(name)
		}
	}
}
