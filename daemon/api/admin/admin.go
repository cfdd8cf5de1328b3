// Package admin has the operations on the daemon as a whole: status, diagnosis, reload, backup, key rotation and the audit trail.
package admin

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"pillard/daemon/audit"
	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/remotes"
	"pillard/daemon/roots"
	"pillard/daemon/secrets"
	"pillard/daemon/stats"
	"pillard/daemon/store"
)

// Deps are what a Service works with.
type Deps struct {
	Config   *config.Config
	Store    *store.Store
	Log      *slog.Logger
	Version  string
	Stats    *stats.Recorder
	Audit    *audit.Log
	Secrets  *secrets.Keeper
	Roots    *roots.Dirs
	Git      *remotes.Source
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
	Engine   *engine.Hub
}

// A Service is safe for concurrent use.
type Service struct {
	// OnReload, if set before any call, is told of each config that a reload accepts.
	OnReload func(*config.Config)

	// config is the one that the daemon started with. A reload never changes it.
	config   *config.Config
	store    *store.Store
	log      *slog.Logger
	stats    *stats.Recorder
	audit    *audit.Log
	secrets  *secrets.Keeper
	roots    *roots.Dirs
	git      *remotes.Source
	renderer *pillar.Renderer
	fleet    *fleet.Fleet
	engine   *engine.Hub
	version  string
	name     string
	started  time.Time

	damaged    atomic.Int64
	treeDigest treeDigest

	reloading    sync.Mutex
	reloaded     atomic.Pointer[config.Config]
	reloadFailed atomic.Int32
}

// New returns the service, and adds its gauges to d.Stats.
func New(d Deps) *Service {
	a := &Service{
		config: d.Config, store: d.Store, log: d.Log, stats: d.Stats, audit: d.Audit, secrets: d.Secrets, roots: d.Roots, git: d.Git,
		renderer: d.Renderer, fleet: d.Fleet, engine: d.Engine, version: d.Version, name: d.Config.Name(), started: time.Now(),
	}
	a.addGauges()
	return a
}

// Register adds the package's operations to g.
func (a *Service) Register(g *gate.Gate) {
	gate.Read(g, ops.Status, gate.NewRule("the Salt master, admins and teams", func(c *gate.Call, _ ops.None) error {
		if c.Master {
			return nil
		}
		return c.NeedMember()
	}), a.status, gate.LastView)
	gate.Read(g, ops.Health, gate.Admins(), a.health, gate.NoView)
	gate.Read(g, ops.Diagnose, gate.Admins(), a.diagnose, gate.NoView)
	gate.Read(g, ops.Inspect, gate.Admins(), inspect, gate.NoView)
	gate.Read(g, ops.Metrics, gate.Admins(), a.metrics, gate.NoView)
	gate.Read(g, ops.Stats, gate.Members(), a.statistics)
	gate.Read(g, ops.Audit, gate.Members(), a.events)
	gate.Read(g, ops.Check, gate.Admins(), a.checkStore)
	gate.Write(g, ops.RemoveDamaged, gate.Admins(), a.removeDamaged)
	gate.Action(g, ops.Reload, gate.Admins(), a.reload, gate.NoView)
	gate.Action(g, ops.Backup, gate.Admins(), a.backup)
	gate.Action(g, ops.KeyRotate, gate.Admins(), a.rotateKey)
}

func (a *Service) events(c *gate.Call, req ops.AuditRequest) ([]*model.Event, error) {
	a.audit.Flush(c.Ctx)
	if err := c.Look(); err != nil {
		return nil, err
	}
	reader := audit.Reader{Name: c.Name, Admin: c.Admin, Projects: map[string]time.Time{}}
	for _, name := range c.ProjectsWith(model.Read) {
		if project := c.Index.Project(name); project != nil {
			reader.Projects[name] = project.Created
		}
	}
	return a.audit.Search(c.View, reader, req)
}
