//go:build linux

package watch

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

const (
	// Minions can choose names to look up, so absent ones are kept only up to here.
	maxMissing = 50_000
	// The kernel's own limit on links in one path.
	maxLinks = 40
)

// A node is one name in a directory, as last seen. Its path has no links in it.
type node struct {
	path     string
	parent   *node
	children map[string]*node
	stamp    stamp
	target   string // of a link
	version  uint64
	// used says that the node's own contents were used, not just the way through it.
	used bool
	// unwatched says why the kernel does not report on a file or directory.
	unwatched string
	// stampSeen is when stamp was first seen. It is zero once stamp is too old for a later write to share its times.
	stampSeen time.Time
}

// version returns the version of what the absolute path leads to.
func (t *Tree) version(path string) uint64 {
	t.mu.RLock()
	if n := t.follow(path, false); n != nil && n.used {
		defer t.mu.RUnlock()
		return n.version
	}
	t.mu.RUnlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.follow(path, true)
	n.used = true
	return n.version
}

// follow resolves path as the kernel does, and returns the node where that
// ends. At a name not yet seen it adds a node, or else returns nil.
func (t *Tree) follow(path string, add bool) *node {
	n, links := t.top, 0
	for path != "" && n.stamp.kind() == unix.S_IFDIR {
		var name string
		name, path, _ = strings.Cut(path, "/")
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			if n.parent != nil {
				n = n.parent
			}
			continue
		}
		// No such name can come to exist, and a minion's grain could make it megabytes long.
		if len(name) > unix.NAME_MAX {
			break
		}
		child := n.children[name]
		if child == nil {
			if !add {
				return nil
			}
			child = t.newNode(n, filepath.Join(n.path, name))
			n.children[filepath.Base(child.path)] = child
		}
		if child.target == "" || links == maxLinks {
			n = child
			continue
		}
		links++
		if path = child.target + "/" + path; path[0] == '/' {
			n = t.top
		}
	}
	return n
}

// newNode looks at path. Its directory is watched or polled already, so whatever
// happens to the name from here on is noticed.
func (t *Tree) newNode(parent *node, path string) *node {
	t.versions++
	n := &node{path: path, parent: parent, stamp: stampOf(path), version: t.versions, stampSeen: time.Now()}
	switch n.stamp.kind() {
	case 0:
		t.missing++
	case unix.S_IFLNK:
		n.target, _ = os.Readlink(path) // If it is gone, its directory says so.
	case unix.S_IFDIR:
		n.children = map[string]*node{}
		n.unwatched = t.watch(n)
	default:
		// A write through a hard link or a bind mount is not reported to the directory.
		n.unwatched = t.watch(n)
	}
	if n.unwatched != "" || n.stamp.failed || parent != nil && parent.unwatched != "" {
		t.polled[n] = struct{}{}
	}
	return n
}

// fsnotify reports on each file under one name only.
const linkedTwice = "a file or directory has two names"

// watch returns why n can't be watched, or "".
func (t *Tree) watch(n *node) string {
	if reason := t.whyUnwatchable(n.path); reason != "" {
		return reason
	}
	if t.watched[n.stamp.inode] != nil {
		return linkedTwice
	}
	if err := t.feed.add(n); err != nil {
		return err.Error()
	}
	if stampOf(n.path).inode != n.stamp.inode {
		t.feed.remove(n)
		return linkedTwice
	}
	t.watched[n.stamp.inode] = n
	return ""
}

// forget drops n and all below it. Their next use gives them new versions.
func (t *Tree) forget(n *node) {
	for _, child := range n.children {
		t.forget(child)
	}
	if t.watched[n.stamp.inode] == n {
		delete(t.watched, n.stamp.inode)
		t.feed.remove(n)
	}
	if n.stamp.kind() == 0 {
		t.missing--
	}
	delete(t.polled, n)
	if n.parent == nil {
		t.top = t.newNode(nil, n.path)
	} else {
		delete(n.parent.children, filepath.Base(n.path))
	}
	t.generation.Add(1)
}

// newVersion gives n a new version, if anyone has the old one.
func (t *Tree) newVersion(n *node) {
	if n.used {
		t.versions++
		n.version = t.versions
		t.generation.Add(1)
	}
}

func (t *Tree) applyEvents() {
	events, lost := t.feed.take()
	if lost {
		t.restart()
		return
	}
	for _, event := range events {
		t.apply(event)
	}
}

func (t *Tree) applyCloses() {
	closed, lost := t.feed.closes.take()
	if lost {
		t.restart()
		return
	}
	for _, n := range closed {
		t.newVersion(n)
	}
}

func (t *Tree) apply(event fsnotify.Event) {
	var parent *node
	n := t.top
	for name := range strings.FieldsFuncSeq(event.Name, func(r rune) bool { return r == '/' }) {
		if n == nil {
			return
		}
		parent, n = n, n.children[name]
	}
	if parent != nil && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
		t.newVersion(parent)
	}
	switch {
	case n == nil:
	case event.Op == fsnotify.Write:
		t.newVersion(n)
	default:
		t.forget(n)
	}
}
