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

// Deps are what a Fleet works with.
type Deps struct {
	Config   *config.Config
	Store    *store.Store
	Log      *slog.Logger
	Gate     *gate.Gate
	Secrets  *secrets.Keeper
	Source   pillar.Source
	Renderer *pillar.Renderer
	Engine   *engine.Hub
}

// A Fleet is what the daemon has worked out about the known minions. Only their last requests and
// their states are stored: the rest is made again as it is needed. It is safe for concurrent use.
type Fleet struct {
	config   *config.Config
	store    *store.Store
	log      *slog.Logger
	gate     *gate.Gate
	secrets  *secrets.Keeper
	source   pillar.Source
	renderer *pillar.Renderer
	engine   *engine.Hub
	// name tells this daemon from others that share the store.
	name   string
	search *filter.Index[model.Minion]

	// A request touches only these two, which have their own locks.
	requests requestBuffer
	inbox    inbox

	// pacing is held for a batch of refreshes, and is taken before mu. nextBatch is when another may go.
	pacing    sync.Mutex
	nextBatch time.Time

	// mu is held for a scan, and guards the rest.
	mu      sync.Mutex
	members map[string]*member
	sorted  []*member
	// loaded holds the serials that the tables of minions and of their states had when members was loaded.
	loaded      [2]uint64
	stateCounts stateCounts
}

// New returns the fleet of a store. Its owner must call Flush and Tend now and then.
func New(d Deps) *Fleet {
	return &Fleet{
		config: d.Config, store: d.Store, log: d.Log, gate: d.Gate, secrets: d.Secrets, source: d.Source, renderer: d.Renderer, engine: d.Engine,
		name: d.Config.Name(), search: filter.NewIndex(store.Minions()), members: map[string]*member{},
		requests: requestBuffer{seed: maphash.MakeSeed(), known: map[string]uint64{}},
	}
}

// Register adds the package's operations to g.
func (f *Fleet) Register(g *gate.Gate) {
	gate.Read(g, ops.Minions, gate.Members(), f.minions)
	gate.Action(g, ops.Refresh, gate.Admins(), f.refresh)
}

// Tend stores which pillars the minions hold, if any has been served since it last did.
func (f *Fleet) Tend(c *gate.Call) error {
	if !f.inbox.waiting() {
		return nil
	}
	return f.scan(c, nil)
}

// Ping returns once it has passed each lock that a request takes.
func (f *Fleet) Ping() {
	f.inbox.waiting()
	f.requests.forget(nil)
}
