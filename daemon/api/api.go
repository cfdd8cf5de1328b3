// Package api carries out every operation, once, behind one gate. The gate
// checks the caller against the operation's rule, records refusals, and commits
// each change together with its audit event. A transport only names the caller.
package api

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/logins"
	"pillard/daemon/refs"
	"pillard/daemon/repeat"
	"pillard/daemon/resolve"
	"pillard/daemon/stats"
	"pillard/daemon/store"
	"pillard/daemon/watch"
	"pillard/saltbridge/memo"
	"pillard/saltbridge/sls"
)

// An API is safe for concurrent use.
type API struct {
	// OnReload, if set before any call, is told of each config that a reload accepts.
	OnReload func(*config.Config)

	config  *config.Config
	store   *store.Store
	log     *slog.Logger
	version string
	host    string
	// name tells this daemon from others that share the store.
	name    string
	started time.Time

	operations map[string]operation
	// tree has no roots when Salt renders the files itself. A reload may change them, and never config.
	tree     *watch.Tree
	compiler *sls.Compiler
	index    atomic.Pointer[resolve.Index]
	answers  *memo.Cache[answerKey, *answer]
	journal  *journal
	engine   *engine.Line
	fleet    *fleet
	filters  filters
	logins   logins.Table
	doorway  doorway

	refs       *refs.Resolver
	ephemerals ephemerals
	secretList secretList
	keyCache   keyCache
	known      *known

	treeDigest treeDigest
	// unmaskable is set at the start, and never changed.
	unmaskable map[string]bool

	stats   *stats.Recorder
	damaged atomic.Int64

	// saltRenders says that, at its last request, the master rendered the daemon's roots itself.
	saltRenders atomic.Bool

	reloading    sync.Mutex
	reloaded     atomic.Pointer[config.Config]
	reloadFailed atomic.Int32

	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns the API over an open store, which stays the caller's to close.
func New(c *config.Config, s *store.Store, log *slog.Logger, version string) *API {
	atStart := s.Last()
	// The rendered files get half of the memory, and the encoded answers the other half.
	half := int(c.Limits.MemoryBytes) / 2
	a := &API{
		config: c, store: s, log: log, version: version, name: c.Name(), started: time.Now(),

		operations: map[string]operation{},
		tree:       watch.New(c.PillarRoots, c.StateDir),
		compiler:   sls.New(sls.Config{Limits: c.Limits.Render(), MemoryBytes: half}),
		answers:    memo.New[answerKey, *answer](half),
		journal:    newJournal(),
		engine:     engine.NewLine(store.Masters().Stats(atStart).Rows > 0),
		fleet:      newFleet(),
		filters:    newFilters(),
		refs:       refs.New(c, log),
		known:      newKnown(),
		unmaskable: unmaskable(atStart),
		stats:      stats.New(),
	}
	a.host, _ = os.Hostname()
	a.registerAll()

	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	a.background.Go(func() { a.keepJournal(ctx) })
	a.background.Go(func() { a.keepSweeping(ctx) })
	a.background.Go(func() { a.recall(ctx, atStart) })
	a.background.Go(func() { a.keepTending(ctx) })
	a.background.Go(func() { repeat.Every(ctx, stats.Step, func() { a.stats.Sample(time.Now()) }) })
	a.background.Go(a.reportDamage)
	a.startSharing(ctx)
	return a
}

// Close ends the background work and writes what is pending. No call may be running.
func (a *API) Close() {
	a.stop()
	a.background.Wait()
	a.refs.Close()
	a.tree.Close()
}

func (a *API) indexOf(view *store.View) *resolve.Index {
	index := a.index.Load()
	if index == nil || index.View() != view {
		index = resolve.NewIndex(view, index)
		a.index.Store(index)
	}
	return index
}
