package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"pillard/saltbridge/sls"
)

// An Inspection says what a process can see of some roots.
type Inspection struct {
	// Files counts those that it can read, hidden ones apart.
	Files int `json:"files"`
	// Dirs are the roots that exist, with __env__ filled in.
	Dirs       []string `json:"dirs"`
	Unreadable []string `json:"unreadable"`
	// Open lists the files and directories that any user may write to.
	Open []string `json:"open"`
}

// Inspect opens every file in the roots, following links.
func Inspect(envs []sls.Env) Inspection {
	var in Inspection
	seen := map[[2]uint64]bool{}
	for _, env := range Expand(envs) {
		for _, pattern := range env.Paths {
			roots := []string{pattern}
			if strings.Contains(pattern, sls.DynamicEnv) {
				roots, _ = filepath.Glob(sls.RootGlob(pattern)) // The pattern is well formed.
			}
			for _, root := range roots {
				if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) && !slices.Contains(in.Dirs, root) {
					in.Dirs = append(in.Dirs, root)
					in.visit(root, seen)
				}
			}
		}
	}
	return in
}

func (in *Inspection) visit(path string, seen map[[2]uint64]bool) {
	info, err := os.Stat(path)
	if err != nil {
		if errors.Is(err, fs.ErrPermission) {
			in.Unreadable = append(in.Unreadable, path)
		}
		return
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := [2]uint64{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS.
	if seen[id] || !info.IsDir() && !info.Mode().IsRegular() {
		return
	}
	seen[id] = true
	if info.Mode()&0o002 != 0 {
		in.Open = append(in.Open, path)
	}
	file, err := os.Open(path)
	if err != nil {
		in.Unreadable = append(in.Unreadable, path)
		return
	}
	names, _ := file.Readdirnames(0) // A file has none.
	_ = file.Close()
	if !info.IsDir() {
		in.Files++
	}
	slices.Sort(names)
	for _, name := range names {
		if !strings.HasPrefix(name, ".") {
			in.visit(filepath.Join(path, name), seen)
		}
	}
}
