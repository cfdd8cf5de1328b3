package remotes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"pillard/saltbridge/gitfs"
)

// A mirror is the daemon's bare copy of one repository.
type mirror struct {
	dir      string
	refspecs []string
	repo     *gitfs.Repo
	ctx      context.Context
	stop     context.CancelFunc

	// One fetch runs at a time, and serves all who came before it began.
	fetching sync.Mutex
	begun    atomic.Uint64
	// untidy says that objects have arrived since git last had a chance to pack them.
	untidy bool

	// The Source's lock guards the rest.
	access Access
	// commits is nil until a fetch has worked. It is replaced, never changed.
	commits map[string]string
	// changes counts the fetches that replaced commits.
	changes int
	fetched time.Time
	err     error
}

const (
	fetchTimeout = 10 * time.Minute
	// The time of this file is that of the last fetch that worked.
	fetchedMark = "pillard-fetched"
)

// gitConfig is all the configuration that git has. Repositories belong to other users, and git
// fetches from those without running their hooks. Refs and objects must survive a power cut.
const gitConfig = `[safe]
	directory = *
[core]
	fsync = objects,reference
[fetch]
	recurseSubmodules = false
[gc]
	autoDetach = false
[http]
	lowSpeedLimit = 1
	lowSpeedTime = 60
`

func gitEnv(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_ALLOW_PROTOCOL=file:git:http:https:ssh", "GIT_NO_LAZY_FETCH=1", "GIT_CEILING_DIRECTORIES=" + home,
	}
}

// load takes up what an earlier run of the daemon fetched.
func (m *mirror) load() (err error) {
	mark, err := os.Stat(filepath.Join(m.dir, fetchedMark))
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(m.dir)
	} else if err != nil {
		return err
	}
	// A crash can leave git's locks behind.
	err = filepath.WalkDir(m.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && strings.HasSuffix(path, ".lock") {
			return os.Remove(path)
		}
		return err
	})
	if err == nil {
		m.fetched = mark.ModTime()
		m.commits, err = m.readRefs()
	}
	return err
}

// run ends git's children too if it is stopped.
func (m *mirror) run(env []string, args ...string) error {
	ctx, cancel := context.WithTimeout(m.ctx, fetchTimeout)
	defer cancel()
	cmd := m.repo.Command(ctx, env, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// Unlike SIGKILL, this lets git remove its locks.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	_, err := gitfs.Output(cmd)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("git did not finish in %v", fetchTimeout)
	}
	return err
}

// fetch returns the commits afterwards, which a fetch that fails for some refs may have changed too.
func (m *mirror) fetch(a Access) (commits map[string]string, err error) {
	if _, err := os.Stat(filepath.Join(m.dir, "HEAD")); err != nil {
		m.repo.Close()
		if err := os.MkdirAll(m.dir, 0o700); err != nil {
			return nil, err
		}
		if err := m.run(nil, "init", "--quiet", "--bare", "--template="); err != nil {
			return nil, err
		}
	}
	s, err := a.open()
	if err != nil {
		return nil, err
	}
	defer s.close()
	args := append(slices.Clone(s.options), "-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--prune", "--", a.FetchURL)
	failure := m.run(s.env, append(args, m.refspecs...)...)
	if failure == nil {
		failure = m.mark()
	}
	if commits, err = m.readRefs(); failure != nil {
		err = failure
	}
	return commits, err
}

func (m *mirror) mark() error {
	return os.WriteFile(filepath.Join(m.dir, fetchedMark), []byte(time.Now().Format(time.RFC3339)+"\n"), 0o600)
}

// readRefs leaves out the tags that lead to no commit, which Salt can't check out either.
func (m *mirror) readRefs() (map[string]string, error) {
	out, err := m.repo.Run(m.ctx, nil, "for-each-ref", "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)")
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		switch ref, kind, id := fields[0], fields[len(fields)-2], fields[len(fields)-1]; kind {
		case "commit":
			commits[ref] = id
		case "tag":
			if dir, err := m.repo.At(m.ctx, id); err == nil {
				commits[ref] = dir.Commit()
			}
		}
	}
	return commits, nil
}

// tidy lets git pack objects, and drop those that a force-push has left behind. It runs before a
// timed fetch and not after one, when requests may still be reading the commits that were replaced.
func (m *mirror) tidy() error {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	if !m.untidy {
		return nil
	}
	m.untidy = false
	defer m.repo.Close() // Its processes would hold the old packs open.
	return m.run(nil, "gc", "--auto", "--quiet")
}
