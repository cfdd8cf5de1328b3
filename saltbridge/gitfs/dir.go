package gitfs

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"pillard/saltbridge/sls"
)

// A Dir is a directory of one commit, with the files that a checkout would have.
// It is an fs.FS, and can be compared with ==.
type Dir struct {
	repo         *Repo
	commit, path string
}

// Commit is the commit's full ID.
func (d Dir) Commit() string { return d.commit }

// Path is where d lies below the top of the commit, or ".".
func (d Dir) Path() string { return d.path }

// Join returns the directory at a path relative to d, which need not exist.
func (d Dir) Join(name string) Dir {
	d.path = path.Join(d.path, name)
	return d
}

// ErrOutside is for a path that leaves the repository.
var ErrOutside = fmt.Errorf("%w: a symbolic link leads out of the repository", sls.ErrRefused)

// The kernel's own limit on links in one path.
const maxLinks = 40

// A trail is the entries from the top of a commit down to a file or directory. None is a link.
type trail []entry

func (t trail) last() entry { return t[len(t)-1] }

// follow resolves a path from the top of the commit, as the kernel would in a checkout.
func (d Dir) follow(rest string) (trail, error) {
	top, err := d.repo.top(d.commit)
	if err != nil {
		return nil, err
	}
	t := append(make(trail, 0, 8), top)
	for links, more := 0, true; more; {
		if !t.last().mode.IsDir() {
			return nil, syscall.ENOTDIR
		}
		var name string
		switch name, rest, more = strings.Cut(rest, "/"); {
		case name == "" || name == ".":
			continue
		case name == ".." && len(t) == 1:
			return nil, ErrOutside
		case name == "..":
			t = t[:len(t)-1]
			continue
		}
		l, err := d.repo.list(t.last())
		if err != nil {
			return nil, err
		}
		e, found := l.find(name)
		if !found {
			return nil, fs.ErrNotExist
		}
		if e.mode&fs.ModeSymlink == 0 {
			t = append(t, e)
			continue
		}
		target, err := d.repo.linkTarget(e)
		switch links++; {
		case err != nil:
			return nil, err
		case links > maxLinks:
			return nil, syscall.ELOOP
		case path.IsAbs(target):
			return nil, ErrOutside
		case more:
			target += "/" + rest
		}
		rest, more = target, true
	}
	return t, nil
}

func (d Dir) find(op, name string) (t trail, err error) {
	if err = fs.ErrInvalid; fs.ValidPath(name) {
		t, err = d.follow(d.path + "/" + name)
	}
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return t, nil
}

// IsAbsent reports whether err says only that nothing stands at a path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// ContentVersion is equal for two names, in any commits, if they hold the same. It is 0 if the name can't be read.
func (d Dir) ContentVersion(name string) uint64 {
	t, err := d.find("stat", name)
	if IsAbsent(err) {
		return 1
	}
	var id string
	if err == nil {
		id, err = d.contentID(t)
	}
	if err != nil {
		return 0
	}
	return max(maphash.String(seed(), id), 2)
}

// Stat follows links.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	t, err := d.find("stat", name)
	if err != nil {
		return nil, err
	}
	e := t.last()
	e.name = path.Base(name)
	return dirEntry{e, d.repo}.Info()
}

// ReadFile returns what git would check out.
func (d Dir) ReadFile(name string) ([]byte, error) {
	t, err := d.find("read", name)
	if err != nil {
		return nil, err
	}
	if t.last().mode.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EISDIR}
	}
	return d.content(t)
}

// ReadDir lists a directory by name.
func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	t, err := d.find("readdir", name)
	if err != nil {
		return nil, err
	}
	if !t.last().mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	l, err := d.repo.list(t.last())
	entries := make([]fs.DirEntry, len(l))
	for i, e := range l {
		entries[i] = dirEntry{e, d.repo}
	}
	return entries, err
}

// Open reads the whole file or directory.
func (d Dir) Open(name string) (fs.File, error) {
	stat, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if stat.IsDir() {
		entries, err := d.ReadDir(name)
		return &file{Reader: bytes.NewReader(nil), info: stat, entries: entries}, err
	}
	data, err := d.ReadFile(name)
	return &file{Reader: bytes.NewReader(data), info: stat}, err
}

type dirEntry struct {
	entry
	repo *Repo
}

func (e dirEntry) Name() string      { return e.name }
func (e dirEntry) IsDir() bool       { return e.mode.IsDir() }
func (e dirEntry) Type() fs.FileMode { return e.mode.Type() }

func (e dirEntry) Info() (fs.FileInfo, error) {
	if e.IsDir() {
		return info{dirEntry: e}, nil
	}
	o, err := e.repo.sizes.get(e.id)
	return info{e, o.size}, err
}

type info struct {
	dirEntry
	size int64
}

func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

type file struct {
	*bytes.Reader
	info    fs.FileInfo
	entries []fs.DirEntry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Close() error               { return nil }

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.entries) {
		n = len(f.entries)
	}
	next := f.entries[:n]
	f.entries = f.entries[n:]
	return next, nil
}
