package gitfs

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// An entry is one name in a tree object.
type entry struct {
	name string
	mode fs.FileMode
	// id is empty for a submodule, which git checks out as an empty directory.
	id string
}

// A listing is a tree object's entries, sorted by name.
type listing []entry

func (l listing) find(name string) (entry, bool) {
	i, found := slices.BinarySearchFunc(l, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return entry{}, false
	}
	return l[i], true
}

var errBadTree = errors.New("the commit has a directory that git would refuse to check out")

// parseTree reads a tree object whose IDs are idBytes long.
func parseTree(data []byte, idBytes int) (listing, error) {
	var l listing
	for len(data) > 0 {
		head, rest, ok := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		if !ok || len(rest) < idBytes || name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "/") {
			return nil, errBadTree
		}
		e := entry{name: name, id: hex.EncodeToString(rest[:idBytes])}
		switch strings.TrimLeft(mode, "0") {
		case "40000":
			e.mode = fs.ModeDir | 0o755
		case "160000":
			e.mode, e.id = fs.ModeDir|0o755, ""
		case "120000":
			e.mode = fs.ModeSymlink | 0o777
		case "100755":
			e.mode = 0o755
		default:
			e.mode = 0o644
		}
		l, data = append(l, e), rest[idBytes:]
	}
	slices.SortFunc(l, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(l); i++ {
		if l[i].name == l[i-1].name {
			return nil, errBadTree
		}
	}
	return l, nil
}

// cached returns what parse makes of an object. kind tells apart two readings of one object.
func cached[T any](r *Repo, kind, name string, parse func(object) (T, error)) (T, error) {
	if known, ok := r.cache.Get(kind + name); ok {
		return known.(T), nil
	}
	o, err := r.contents.get(name)
	if err != nil {
		return *new(T), err
	}
	v, err := parse(o)
	if err == nil {
		r.cache.Put(kind+name, v, 4*len(o.data))
	}
	return v, err
}

func (r *Repo) list(dir entry) (listing, error) {
	if dir.id == "" {
		return nil, nil
	}
	return cached(r, "", dir.id, func(o object) (listing, error) { return parseTree(o.data, len(o.id)/2) })
}

// top returns a commit's top directory.
func (r *Repo) top(commit string) (entry, error) {
	return cached(r, "", commit, func(o object) (entry, error) {
		line, _, _ := bytes.Cut(o.data, []byte("\n"))
		id, ok := bytes.CutPrefix(line, []byte("tree "))
		if !ok {
			return entry{}, errors.New(commit + " is not a commit")
		}
		return entry{name: ".", mode: fs.ModeDir | 0o755, id: string(id)}, nil
	})
}

func (r *Repo) linkTarget(link entry) (string, error) {
	return cached(r, "link ", link.id, func(o object) (string, error) { return string(o.data), nil })
}
