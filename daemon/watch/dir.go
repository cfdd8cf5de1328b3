//go:build linux

package watch

import (
	"io/fs"
	"os"
)

// A watchedDir puts each path under watch before it reads it.
type watchedDir struct {
	tree *Tree
	dir  string
}

// Version differs once the file's contents, the directory's names, or the absence
// of either may have changed. Take it before reading.
func (d watchedDir) Version(name string) uint64 {
	if !fs.ValidPath(name) {
		return 0
	}
	return d.tree.version(d.dir + "/" + name)
}

func (d watchedDir) watching(name string) fs.FS {
	d.Version(name)
	return os.DirFS(d.dir)
}

func (d watchedDir) Open(name string) (fs.File, error)     { return d.watching(name).Open(name) }
func (d watchedDir) Stat(name string) (fs.FileInfo, error) { return fs.Stat(d.watching(name), name) }
func (d watchedDir) ReadFile(name string) ([]byte, error)  { return fs.ReadFile(d.watching(name), name) }
func (d watchedDir) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(d.watching(name), name)
}
