// Package remotes fetches the repositories of a master's git_pillar, and gives requests
// snapshots of them. Once Fetch has returned, every later snapshot has what it fetched. A remote
// that is away leaves its last commits in service, across restarts too.
package remotes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/gitpillar"
)

// A Source is safe for concurrent use.
type Source struct {
	dir string
	log *slog.Logger
	// These two are all that a request touches.
	current atomic.Pointer[served]
	pinned  *lru.Cache[string, *served]

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// configuring is held before mu.
	configuring sync.Mutex
	mu          sync.Mutex
	config      Config
	mirrors     map[string]*mirror
	stopTimer   context.CancelFunc
}

// A pin is forgotten once this many later compiles have begun.
const maxPins = 1024

// served is the entries whose repositories have all been fetched.
type served struct {
	entries []gitpillar.Entry
	fetched map[string]gitpillar.Fetched
	// all is nil without entries. some has a snapshot for each shorter list of IDs that was asked for.
	all  *gitpillar.Snapshot
	some sync.Map
}

// New returns a source with no remotes, which will keep its repositories in dir.
func New(dir string, log *slog.Logger) *Source {
	s := &Source{dir: dir, log: log, mirrors: map[string]*mirror{}, stopTimer: func() {}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.current.Store(&served{})
	s.pinned, _ = lru.New[string, *served](maxPins) // It fails only for a size below one.
	return s
}

// Close stops the fetches.
func (s *Source) Close() {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.stop()
	s.background.Wait()
	for _, m := range s.mirrors {
		m.close()
	}
}

func (m *mirror) close() {
	m.stop()
	m.fetching.Lock()
	defer m.fetching.Unlock()
	m.repo.Close()
}

// Configure replaces the remotes, and begins to fetch them. What was fetched before is served at
// once. The copies of other repositories are deleted.
func (s *Source) Configure(c Config) error {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := c.Check(); err != nil {
		return err
	}
	mirrors, err := s.mirrorsFor(c)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := s.mirrors
	s.config, s.mirrors = c, mirrors
	for key, m := range mirrors {
		url, _, _ := strings.Cut(key, "\n")
		m.access = c.Access[slices.IndexFunc(c.Access, func(a Access) bool { return a.URL == url })]
	}
	s.publish()
	s.mu.Unlock()

	s.stopTimer()
	ctx, stop := context.WithCancel(s.ctx)
	s.stopTimer = stop
	for _, m := range mirrors {
		s.background.Go(func() { s.keepFetching(ctx, m, time.Duration(c.Interval)*time.Second) })
	}
	for key, m := range old {
		if mirrors[key] == nil {
			m.close()
		}
	}
	return s.removeUnused(mirrors)
}

func (s *Source) mirrorsFor(c Config) (map[string]*mirror, error) {
	mirrors := map[string]*mirror{}
	if len(c.Entries) == 0 {
		return mirrors, nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, ".gitconfig")
	if text, _ := os.ReadFile(path); string(text) != gitConfig {
		if err := os.WriteFile(path, []byte(gitConfig), 0o600); err != nil {
			return nil, err
		}
	}
	for _, entry := range c.Entries {
		for _, r := range entry.Remotes {
			key := r.Repository()
			if mirrors[key] == nil {
				mirrors[key] = s.mirrors[key]
			}
			if mirrors[key] == nil {
				m := &mirror{dir: filepath.Join(s.dir, fmt.Sprintf("%.10x.git", sha256.Sum256([]byte(key)))), refspecs: r.Refspecs}
				m.ctx, m.stop = context.WithCancel(s.ctx)
				m.repo = gitfs.New(m.dir, gitEnv(s.dir))
				m.err, mirrors[key] = m.load(), m
			}
		}
	}
	return mirrors, nil
}

func (s *Source) removeUnused(mirrors map[string]*mirror) error {
	found, _ := os.ReadDir(s.dir) // It need not exist.
	for _, entry := range found {
		dir := filepath.Join(s.dir, entry.Name())
		if entry.IsDir() && !slices.ContainsFunc(slices.Collect(maps.Values(mirrors)), func(m *mirror) bool { return m.dir == dir }) {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// publish needs s.mu.
func (s *Source) publish() {
	next := &served{fetched: map[string]gitpillar.Fetched{}}
	for key, m := range s.mirrors {
		next.fetched[key] = gitpillar.Fetched{Repo: m.repo, Commits: m.commits}
	}
	for _, entry := range s.config.Entries {
		if s.unfetched(entry) == nil {
			next.entries = append(next.entries, entry)
		}
	}
	if len(next.entries) > 0 {
		next.all = gitpillar.NewSnapshot(next.entries, next.fetched)
	}
	s.current.Store(next)
}

// unfetched returns one of an entry's mirrors that has never been fetched, or nil.
func (s *Source) unfetched(entry gitpillar.Entry) *mirror {
	for _, r := range entry.Remotes {
		if m := s.mirrors[r.Repository()]; m.commits == nil {
			return m
		}
	}
	return nil
}

// All returns every entry that is served, or nil if there is none. It is the same value until a fetch changes something.
func (s *Source) All() *gitpillar.Snapshot { return s.current.Load().all }

// Entries returns the entries with those IDs, or nil unless all of them are served.
// Calls with the same pin, unless that is empty, get the same commits.
func (s *Source) Entries(ids []string, pin string) *gitpillar.Snapshot {
	now := s.current.Load()
	if pin != "" {
		if earlier, found, _ := s.pinned.PeekOrAdd(pin, now); found {
			now = earlier
		}
	}
	if now.all == nil {
		return nil
	}
	if slices.EqualFunc(ids, now.entries, func(id string, e gitpillar.Entry) bool { return id == e.ID }) {
		return now.all
	}
	key := strings.Join(ids, " ")
	known, ok := now.some.Load(key)
	if !ok {
		entries := make([]gitpillar.Entry, len(ids))
		for i, id := range ids {
			at := slices.IndexFunc(now.entries, func(e gitpillar.Entry) bool { return e.ID == id })
			if at < 0 {
				return nil
			}
			entries[i] = now.entries[at]
		}
		known, _ = now.some.LoadOrStore(key, gitpillar.NewSnapshot(entries, now.fetched))
	}
	return known.(*gitpillar.Snapshot)
}

func (s *Source) keepFetching(ctx context.Context, m *mirror, interval time.Duration) {
	for {
		s.fetch(m)
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if err := m.tidy(); err != nil && m.ctx.Err() == nil {
			s.log.Warn("git can't tidy a repository", "directory", m.dir, "error", err)
		}
	}
}

// fetch returns once a fetch that began after the call has been published.
func (s *Source) fetch(m *mirror) {
	before := m.begun.Load()
	m.fetching.Lock()
	defer m.fetching.Unlock()
	if m.begun.Load() > before || m.ctx.Err() != nil {
		return
	}
	m.begun.Add(1)
	s.mu.Lock()
	access := m.access
	s.mu.Unlock()

	commits, err := m.fetch(access)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil && m.err != nil:
		s.log.Info("a git remote can be fetched again", "url", access.URL)
	case err != nil && m.err == nil && m.ctx.Err() == nil:
		s.log.Warn("a git remote can't be fetched", "url", access.URL, "error", err)
	}
	if m.err = err; err == nil {
		m.fetched = time.Now()
	}
	if commits != nil && !m.fetched.IsZero() && (m.commits == nil || !maps.Equal(commits, m.commits)) {
		m.commits, m.untidy = commits, true
		m.changes++
		s.publish()
	}
}

// A Filter picks remotes as Salt's git_pillar.update does. An empty field matches any.
type Filter struct {
	Branch string `json:"branch,omitempty"`
	// Repo is a URL or a name.
	Repo string `json:"repo,omitempty"`
}

func (f Filter) matches(r gitpillar.Remote) bool {
	return (f.Branch == "" || f.Branch == r.Branch) && (f.Repo == "" || f.Repo == r.URL || f.Repo == r.Name)
}

// Fetch fetches some remotes side by side, and returns their states. If ctx ends first, the fetches go on.
func (s *Source) Fetch(ctx context.Context, f Filter) ([]Remote, error) {
	before := map[*mirror]int{}
	s.mu.Lock()
	for _, entry := range s.config.Entries {
		for _, r := range entry.Remotes {
			if m := s.mirrors[r.Repository()]; f.matches(r) {
				before[m] = m.changes
			}
		}
	}
	s.mu.Unlock()
	done := make(chan struct{}, len(before))
	for m := range before {
		go func() {
			s.fetch(m)
			done <- struct{}{}
		}()
	}
	for range before {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.remotes(f, before), nil
}
