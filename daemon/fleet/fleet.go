// Package fleet knows the minions: their grains, the pillar that each holds, and whether that is
// the one it would get now. It learns this by observing what was served, and refreshes those
// that are behind. It never refreshes a minion into errors.
package fleet

import (
	"hash/maphash"
	"log/slog"
	"sync"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
)

// A Source gives the pillar files.
type Source interface {
	pillar.Source
	// Vanished returns an error while a root that had files is missing or empty.
	Vanished() error
}

// Deps are what a Fleet works with.
type Deps struct {
	Config   *config.Config
	Store    *store.Store
	Log      *slog.Logger
	Gate     *gate.Gate
	Secrets  *secrets.Keeper
	Source   Source
	Renderer *pillar.Renderer
	Engine   *engine.Hub
}

// A Fleet is what the daemon has worked out about the known minions. Only their last requests and
// their states are stored: the rest is made again as it is needed. It is safe for concurrent use.
type Fleet struct {
	// OnDelivery, if set before any call, is told of each pillar without errors that a minion is sent. It must not wait.
	OnDelivery func(*ops.PillarRequest, pillar.Result)

	config   *config.Config
	store    *store.Store
	log      *slog.Logger
	gate     *gate.Gate
	secrets  *secrets.Keeper
	source   Source
	renderer *pillar.Renderer
	engine   *engine.Hub
	// name tells this daemon from others that share the store.
	name   string
	search *filter.Index[model.Minion]

	// A request touches only these two, which have their own locks.
	requests requestBuffer
	inbox    inbox

	// pacing is held for a batch of refreshes, and nextBatch is when another may go.
	pacing    sync.Mutex
	nextBatch time.Time
	// saving is held while the members' changes are written. It is taken after pacing.
	saving sync.Mutex
	// mu is held while members is replaced, and never for a compile or a write. It is taken after saving.
	mu      sync.Mutex
	members *members

	mistakes mistakes
	// trials carries the suspects that are to be put to Salt.
	trials chan trial
}

// New returns the fleet of a store. Its owner must call Flush and Tend now and then.
func New(d Deps) *Fleet {
	return &Fleet{
		config: d.Config, store: d.Store, log: d.Log, gate: d.Gate, secrets: d.Secrets,
		source: d.Source, renderer: d.Renderer, engine: d.Engine,
		name: d.Config.Name(), search: filter.NewIndex(store.Minions()), members: &members{}, trials: make(chan trial, maxSuspects),
		requests: requestBuffer{seed: maphash.MakeSeed(), known: map[string]uint64{}},
	}
}

// Register adds the package's operations to g.
func (f *Fleet) Register(g *gate.Gate) {
	gate.Read(g, ops.Minions, gate.Members(), f.minions)
	gate.Action(g, ops.Refresh, gate.Admins(), f.refresh)
}

// Tend stores what the fleet has learned of the pillars that minions hold.
func (f *Fleet) Tend(c *gate.Call) error {
	f.learn(c)
	return f.save(c, nil)
}

// Serve refreshes minions and puts suspect files to Salt, until an engine's link ends.
func (f *Fleet) Serve(l *engine.Link) {
	var work sync.WaitGroup
	work.Go(func() { f.keepRefreshing(l) })
	work.Go(func() { f.keepTrying(l) })
	work.Wait()
}

// Ping returns once it has passed each lock that a request takes.
func (f *Fleet) Ping() {
	f.inbox.forget(nil)
	f.requests.forget(nil)
}
