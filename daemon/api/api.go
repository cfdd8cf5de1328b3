// Package api puts the daemon together: it makes each of its parts, registers their operations
// with the gate, and runs their background work. A transport needs only this package.
package api

import (
	"context"
	"log/slog"
	"sync"

	"pillard/daemon/api/admin"
	"pillard/daemon/api/apply"
	"pillard/daemon/api/git"
	"pillard/daemon/api/preview"
	"pillard/daemon/api/query"
	"pillard/daemon/api/references"
	"pillard/daemon/api/reveal"
	"pillard/daemon/api/shim"
	"pillard/daemon/api/values"
	"pillard/daemon/audit"
	"pillard/daemon/changes"
	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/roots"
	"pillard/daemon/secrets"
	"pillard/daemon/stats"
	"pillard/daemon/store"
	"pillard/daemon/tasks"
	"pillard/daemon/tokens"
)

// A Caller is who asks, as a transport has established it.
type Caller = gate.Caller

// An API is the whole daemon but for its transports. It is safe for concurrent use.
type API struct {
	// Gate runs the operations.
	Gate   *gate.Gate
	Admin  *admin.Service
	Logins *Logins
	Stats  *stats.Recorder

	audit   *audit.Log
	roots   *roots.Dirs
	git     *git.Service
	secrets *secrets.Keeper
	engine  *engine.Hub
	fleet   *fleet.Fleet
	tasks   *tasks.Service
	changes *changes.History

	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns the API over an open store, which stays the caller's to close.
func New(c *config.Config, s *store.Store, log *slog.Logger, version string) *API {
	atStart, renderer := s.Last(), pillar.New(c.Limits)
	a := &API{Stats: stats.New(), audit: audit.New(c, s, log), roots: roots.New(c)}
	a.git = git.New(c, a.roots, atStart, log)
	a.Gate = gate.New(s, a.audit, log, version)
	a.secrets = secrets.New(c, s, a.git.Walk, log)
	a.engine = engine.NewHub(store.Masters().Stats(atStart).Rows > 0, c.Limits.RenderTime)
	a.fleet = fleet.New(fleet.Deps{
		Config: c, Store: s, Log: log, Gate: a.Gate, Secrets: a.secrets, Source: a.git, Renderer: renderer, Engine: a.engine,
	})
	a.tasks = tasks.New(tasks.Deps{Config: c, Store: s, Gate: a.Gate, Secrets: a.secrets, Fleet: a.fleet, Engine: a.engine})
	a.Admin = admin.New(admin.Deps{
		Config: c, Store: s, Log: log, Version: version, Stats: a.Stats, Audit: a.audit,
		Secrets: a.secrets, Roots: a.roots, Git: a.git.Source, Renderer: renderer, Fleet: a.fleet, Engine: a.engine,
	})
	a.Logins = newLogins(c, a.Gate)

	a.secrets.Register(a.Gate)
	a.fleet.Register(a.Gate)
	a.tasks.Register(a.Gate)
	a.git.Register(a.Gate, a.Stats)
	a.Admin.Register(a.Gate)
	a.Logins.register(a.Gate)
	tokens.Register(a.Gate)
	apply.Register(a.Gate, c.Limits)
	referring := &references.Service{Config: c, Secrets: a.secrets, Source: a.git, Walk: a.git.Walk, Renderer: renderer, Fleet: a.fleet}
	referring.Store = values.Register(a.Gate, c, a.secrets, referring.All).StoreSecret
	referring.Register(a.Gate)
	(&reveal.Service{Secrets: a.secrets, Source: a.git, Renderer: renderer, Fleet: a.fleet}).Register(a.Gate)
	(&query.Service{Secrets: a.secrets, Source: a.git, Renderer: renderer, Fleet: a.fleet}).Register(a.Gate)
	a.changes = changes.New(changes.Deps{Store: s, Secrets: a.secrets, Source: a.git, Renderer: renderer, Fleet: a.fleet, Name: c.Name()})
	a.changes.Register(a.Gate)
	preview.Register(a.Gate, s, a.secrets, a.git, renderer, a.fleet, a.engine, referring.All)
	(&shim.Service{
		Config: c, Log: log, Stats: a.Stats, Secrets: a.secrets, Roots: a.roots, Git: a.git,
		Renderer: renderer, Fleet: a.fleet, Tasks: a.tasks, Engine: a.engine,
	}).Register(a.Gate)

	a.start(c, renderer)
	return a
}

// Call runs an operation in process.
func Call[Req, Res any](ctx context.Context, a *API, who Caller, op ops.Op[Req, Res], req Req) (Res, error) {
	return gate.Do(ctx, a.Gate, who, op, req)
}

// Drain ends the calls that only wait, such as the engine's, so that a transport can stop.
func (a *API) Drain() { a.engine.Drain() }

// Close ends the background work and writes what is pending. No call may be running.
func (a *API) Close() {
	a.stop()
	a.background.Wait()
	a.flush(context.Background())
	a.Gate.Background(context.Background(), tendFleet, a.fleet.Tend)
	a.Gate.Background(context.Background(), tendChanges, a.changes.Tend)
	a.secrets.Save(context.Background(), a.Gate)
	a.secrets.Close()
	a.roots.Close()
	a.git.Close()
}
