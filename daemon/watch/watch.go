//go:build linux

package watch

import (
	"slices"
	"sync"
	"sync/atomic"

	"pillard/saltbridge/memo"
	"pillard/saltbridge/sls"
)

// A Tree is an sls.Tree that notices changes. It is safe for concurrent use.
type Tree struct {
	rooted     atomic.Pointer[Rooted]
	private    string
	generation atomic.Uint64
	checkouts  *memo.Cache[string, *checkout]
	// wake says that events wait to be applied.
	wake, closed chan struct{}

	// One round of Sync runs at a time, and serves all who came before it began.
	round sync.Mutex
	begun atomic.Uint64

	mu       sync.RWMutex
	feed     *feed
	top      *node
	watched  map[inode]*node
	polled   map[*node]struct{}
	missing  int
	versions uint64
	// whyUnwatchable says why the file system at a path can't report changes, or "".
	whyUnwatchable func(path string) string
}

// Status says how changes are being noticed.
type Status struct {
	// Polled counts the paths that each request checks.
	Polled int
	// Reasons says why paths are polled.
	Reasons []string
}

// New returns a view of envs. It makes a short-lived file in the directory
// private. It can't fail: without events it falls back on stat.
func New(envs []sls.Env, private string) *Tree {
	t := &Tree{
		private: private, whyUnwatchable: whyUnwatchable, checkouts: memo.New[string, *checkout](checkoutBytes),
		wake: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	t.rooted.Store(&Rooted{envs, t})
	t.start()
	go func() {
		for {
			select {
			case <-t.closed:
				return
			case <-t.wake:
				t.mu.Lock()
				t.applyEvents()
				t.mu.Unlock()
			}
		}
	}()
	return t
}

// Close stops watching. The tree must not be used afterwards.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.closed)
	t.feed.close()
}

// Generation changes whenever a path that was used may have.
func (t *Tree) Generation() uint64 { return t.generation.Load() }

// Sync returns once every change that was made before the call is accounted for.
func (t *Tree) Sync() {
	before := t.begun.Load()
	t.round.Lock()
	defer t.round.Unlock()
	if t.begun.Load() > before {
		return
	}
	t.begun.Add(1)

	t.mu.RLock()
	feed := t.feed
	t.mu.RUnlock()
	feed.flush()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.applyEvents()
	if mounted, closed := t.feed.pending(); mounted || t.missing > maxMissing {
		t.restart()
	} else if closed {
		t.applyCloses()
	}
	t.poll()
}

// Status is for `pillarctl status`.
func (t *Tree) Status() Status {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := Status{Polled: len(t.polled)}
	for n := range t.polled {
		if n.unwatched != "" && !slices.Contains(s.Reasons, n.unwatched) {
			s.Reasons = append(s.Reasons, n.unwatched)
		}
	}
	slices.Sort(s.Reasons)
	return s
}

func (t *Tree) start() {
	t.feed = newFeed(t.private, t.wake)
	t.watched, t.polled, t.missing = map[inode]*node{}, map[*node]struct{}{}, 0
	t.top = t.newNode(nil, "/")
	t.generation.Add(1)
}

// restart forgets everything, which is always safe.
func (t *Tree) restart() {
	select {
	case <-t.closed:
		return
	default:
	}
	go t.feed.close() // The kernel takes milliseconds over this.
	t.start()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
