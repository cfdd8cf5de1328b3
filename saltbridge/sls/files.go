package sls

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// files are the pillar roots as one compile sees them: each path is looked at
// once, so that what is rendered is what its digest was taken of. They are safe
// for concurrent use.
type files struct {
	edit       *Edit
	cache      *cache
	tree       Tree
	generation uint64
	config     Config
	// envs are base and then the others, with __env__ filled in.
	envs  []string
	roots map[string][]root

	mu   sync.Mutex
	seen map[pathKey]*file
	// room is the cache size that the files in seen need, and slsRoom the SLS files' part of it.
	room, slsRoom int
}

// If the cache is too small for one request's files, every request renders them all again.
// These estimate the room for a file, its data and a merged pillar. They depend on the size of the
// source and not of the output, so that no minion can raise the limit past what the roots hold.
const (
	roomPerByte = 24
	roomPerFile = 4 << 10
)

type root struct {
	path string
	fs.FS
}

// A file is the state of one path when it was looked at.
type file struct {
	path string
	// spelled is Salt's name for the file, if that is not path but has a doubled slash or a dot.
	spelled string
	mode    fs.FileMode
	// exists is false for a broken link too.
	exists  bool
	text    string
	sum     digest
	entries []fs.DirEntry
	version uint64
	err     error
}

func (f *file) saltPath() string { return cmp.Or(f.spelled, f.path) }

type pathKey struct {
	tree       Tree
	root, name string
	read       bool
}

// A contentKey is for a root with the method ContentVersion(name string) uint64, whose answer is
// equal wherever the content is, or 0 if unknown. So commits and branches share their files.
type contentKey struct {
	version uint64
	read    bool
}

// ErrRefused is the error with which a root fails the compile. After any other error, Salt tries to read the file.
var ErrRefused = errors.New("refused")

var errEnvName = errors.New("the name of the pillar environment would lead outside pillar_roots")

func newFiles(c *Compiler, tree Tree, generation uint64, o *options) (*files, error) {
	f := &files{
		cache: c.cache, tree: tree, generation: generation, config: c.config,
		envs: []string{"base"}, roots: map[string][]root{}, seen: map[pathKey]*file{},
	}
	add := func(env string, paths []string, fill string) {
		if env != "base" {
			f.envs = append(f.envs, env)
		}
		f.roots[env] = []root{}
		for _, p := range paths {
			p = strings.ReplaceAll(p, DynamicEnv, fill)
			f.roots[env] = append(f.roots[env], root{p, tree.Open(p)})
		}
	}
	var dynamic *Env
	for _, env := range tree.Envs() {
		if env.Name == DynamicEnv {
			dynamic = &env
		} else {
			add(env.Name, env.Paths, DynamicEnv)
		}
	}
	asked := o.pillarenv
	if asked == "" {
		asked = o.saltenv
	}
	if _, named := f.roots[asked]; dynamic != nil && !named && asked != DynamicEnv {
		inPath := slices.ContainsFunc(dynamic.Paths, func(p string) bool { return strings.Contains(p, DynamicEnv) })
		if inPath && (!fs.ValidPath(asked) || asked == ".") {
			return nil, errEnvName
		}
		add(asked, dynamic.Paths, asked)
	}
	return f, nil
}

// resolved returns pillar_roots with __env__ filled in.
func (f *files) resolved() *value.Dict {
	all := &value.Dict{}
	for _, env := range f.envs {
		if roots, ok := f.roots[env]; ok {
			paths := value.NewList()
			for _, r := range roots {
				paths.Items = append(paths.Items, r.path)
			}
			all.Set(env, paths)
		}
	}
	return all
}

// growCache raises the cache's limit to what all the files need, once they have given a pillar.
func (f *files) growCache() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.config.FitTree {
		f.cache.Grow(f.room)
	}
}

// look returns the file or directory of that name in a root, with its text or its entries if read is set.
func (f *files) look(r root, name string, read bool) *file {
	key := pathKey{f.tree, r.path, name, read}
	f.mu.Lock()
	found := f.seen[key]
	f.mu.Unlock()
	if found != nil {
		return found
	}
	found = f.edit.apply(f.current(key, r))
	f.mu.Lock()
	defer f.mu.Unlock()
	if other := f.seen[key]; other != nil {
		return other
	}
	f.seen[key] = found
	if found.text != "" && f.config.FitTree {
		room := roomPerFile + roomPerByte*len(found.text)
		// The files that are rendered ahead need theirs at once. Any other file may be no pillar at all.
		if f.room += room; strings.HasSuffix(name, ".sls") {
			f.slsRoom += room
			f.cache.Grow(f.slsRoom)
		}
	}
	return found
}

// disturbed reports whether the files may come from two commits, as a root with that method can tell.
func (f *files) disturbed() bool {
	for _, roots := range f.roots {
		for _, r := range roots {
			if checkout, ok := r.FS.(interface{ Disturbed() bool }); ok && checkout.Disturbed() {
				return true
			}
		}
	}
	return false
}

// current returns the file from the cache, unless it may have changed.
func (f *files) current(at pathKey, r root) *file {
	var key any = at
	version, byContent := f.generation, false
	switch versioned := r.FS.(type) {
	case interface{ ContentVersion(name string) uint64 }:
		version, byContent = versioned.ContentVersion(at.name), true
		key = contentKey{version, at.read}
	case interface{ Version(name string) uint64 }:
		version = versioned.Version(at.name)
	}
	found, ok := cached[*file](f.cache, key)
	if ok && found.version == version && !byContent {
		return found
	}
	full := strings.TrimSuffix(r.path, "/") + "/" + at.name
	if ok && byContent {
		here := *found
		here.path = full
		return &here
	}
	found = &file{path: full, version: version}
	if found.err = f.load(found, r, at.name, at.read); found.err == nil && (version != 0 || !byContent) {
		f.cache.Put(key, found, 128+2*len(found.path)+len(found.text)+128*len(found.entries))
	}
	return found
}

func (f *files) load(into *file, r root, name string, read bool) error {
	info, err := fs.Stat(r.FS, name)
	for _, absent := range []error{fs.ErrNotExist, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG} {
		if errors.Is(err, absent) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	into.exists, into.mode = true, info.Mode()
	switch {
	case read && info.IsDir():
		into.entries, err = fs.ReadDir(r.FS, name)
	case read && info.Mode().IsRegular():
		if err := (&budget.Budget{Limits: f.config.Limits}).File(int(info.Size())); err != nil {
			return err
		}
		var data []byte
		data, err = fs.ReadFile(r.FS, name)
		into.text, into.sum = string(data), sha256.Sum256(data)
	}
	return err
}

var (
	errOddName      = errors.New("the file name is not a plain path below the roots")
	errOutsideRoots = errors.New("the path is not below the roots")
)

// find returns the file of that name in an environment's first root that has it, or nil.
func (f *files) find(env, name string, read bool) (*file, error) {
	plain, ok := plainName(name)
	if !ok || strings.ContainsAny(name, "?|[]\\\x00") {
		return nil, errOddName
	}
	for _, r := range f.roots[env] {
		if found := f.look(r, plain, read); found.err != nil || found.exists && found.mode.IsRegular() {
			if plain != name {
				respelled := *found
				respelled.spelled = strings.TrimSuffix(found.path, plain) + name
				found = &respelled
			}
			return found, found.err
		}
	}
	return nil, nil
}

// findAnywhere is find for a name that may also be an absolute path, which Salt takes as it is.
func (f *files) findAnywhere(env, name string, read bool) (*file, error) {
	if !path.IsAbs(name) || len(f.roots[env]) == 0 {
		return f.find(env, name, read)
	}
	switch found := f.below(name, read); {
	case found == nil:
		return nil, errOutsideRoots
	case found.exists && found.mode.IsRegular():
		return found, nil
	}
	return nil, nil
}

// findSLS returns name.sls, or else name/init.sls, or nil.
func (f *files) findSLS(env, sls string) (found *file, init bool, err error) {
	name := strings.ReplaceAll(sls, ".", "/")
	if found, err = f.find(env, name+".sls", true); found != nil || err != nil {
		return found, path.Base(name) == "init", err
	}
	found, err = f.find(env, name+"/init.sls", true)
	return found, true, err
}

// hasFile is pillar.file_exists. An empty env means any.
func (f *files) hasFile(env, name string) (bool, error) {
	if slices.ContainsFunc(f.tree.Envs(), func(e Env) bool { return e.Name == DynamicEnv }) {
		return false, errors.New("whether pillar.file_exists sees __env__ filled in depends on the release")
	}
	for _, each := range f.envs {
		if env != "" && env != each {
			continue
		}
		if found, err := f.findAnywhere(each, name, false); found != nil || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
