//go:build linux

package watch

import (
	"io/fs"
	"os"
)

// A folder puts each path under watch before it reads it.
type folder struct {
	tree *Tree
	dir  string
}

// Version differs once the file's contents, the directory's names, or the absence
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
