//go:build linux

package watch

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// While git pull, checkout or reset changes a checkout's files, git holds index.lock, and it ends
// by renaming that to index. So a compile waits for the lock before it reads, and is repeated if
// the lock or a new index shows up by the time it has read everything.

const (
	// A lock that lasts longer is taken to be left by a crash, or by a commit that waits for its editor.
	lockPatience = 3 * time.Second
	lockPoll     = 5 * time.Millisecond
	// Which checkout a root is in, if any, is looked up again after this long.
	checkoutLife = 10 * time.Second
	// Minions choose the names of roots with __env__, so the lookups are bounded.
	checkoutBytes = 1 << 20
)

// A checkout is the git checkout that a root is in.
type checkout struct {
	// gitDir is empty if the root is in none.
	gitDir string

	mu       sync.Mutex
	lookedUp time.Time
	// synced is the index as it was before the last Sync for its sake.
	synced stamp
	// lock was first seen at lockSeen.
	lock     stamp
	lockSeen time.Time
}

func (t *Tree) checkoutOf(dir string) *checkout {
	c, ok := t.checkouts.Get(dir)
	if ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		if time.Since(c.lookedUp) < checkoutLife {
			return c
		}
	}
	gitDir := findGitDir(dir)
	if !ok || c.gitDir != gitDir {
		c = &checkout{gitDir: gitDir}
		defer t.checkouts.Put(dir, c, len(dir)+len(gitDir))
	}
	c.lookedUp = time.Now()
	return c
}

func findGitDir(dir string) string {
	dir, err := filepath.EvalSymlinks(dir)
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".git")
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			return path
		}
		// In a linked worktree or a submodule, the file names the directory.
		text, _ := os.ReadFile(path)
		if path = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:")); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return path
	}
	return ""
}

// busy reports whether git holds a lock that is worth waiting for.
func (c *checkout) busy() bool {
	lock := stampOf(c.gitDir + "/index.lock")
	if lock.kind() == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if lock != c.lock {
		c.lock, c.lockSeen = lock, time.Now()
	}
	return time.Since(c.lockSeen) < lockPatience
}

// settle returns the index's stamp, once git is done and the tree knows of all that it changed.
func (c *checkout) settle(t *Tree) stamp {
	if c.gitDir == "" {
		return stamp{}
	}
	for began := time.Now(); c.busy() && time.Since(began) < lockPatience; {
		time.Sleep(lockPoll)
	}
	index := stampOf(c.gitDir + "/index")
	c.mu.Lock()
	defer c.mu.Unlock()
	if index != c.synced {
		t.Sync()
		c.synced = index
	}
	return index
}

// A settled is a root that was opened while git was not at work in it.
type settled struct {
	watchedDir
	checkout *checkout
	index    stamp
}

func (t *Tree) openSettled(dir string) settled {
	c := t.checkoutOf(dir)
	return settled{watchedDir{t, dir}, c, c.settle(t)}
}

// Disturbed reports whether git may have changed files since the root was opened.
func (s settled) Disturbed() bool {
	c := s.checkout
	return c.gitDir != "" && (c.busy() || stampOf(c.gitDir+"/index") != s.index)
}
