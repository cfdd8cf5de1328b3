// Package preview serves render, explain and plan, within each caller's rights.
// It works from what the master and the minions last said, and fetches no secret.
package preview

import (
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/errs"
)

// A Service has no state of its own.
type Service struct {
	secrets  *secrets.Keeper
	source   pillar.Source
	renderer *pillar.Renderer
	fleet    *fleet.Fleet
	store    *store.Store
	engine   *engine.Hub
	// references lists the calls of salt['pillard.ref'] in the files.
	references func() []*crossref.Ref
}

// Register adds the package's operations to g, and plans the dry runs of its writes.
func Register(g *gate.Gate, s *store.Store, keeper *secrets.Keeper, source pillar.Source, r *pillar.Renderer, f *fleet.Fleet, e *engine.Hub, references func() []*crossref.Ref) {
	p := &Service{store: s, secrets: keeper, source: source, renderer: r, fleet: f, engine: e, references: references}
	const readers = "whoever may read the minion; only admins with other grains"
	gate.Read(g, ops.Render, gate.NewRule(readers, readsMinion), p.render)
	gate.Read(g, ops.Explain, gate.NewRule(readers, func(c *gate.Call, req ops.ExplainRequest) error { return readsMinion(c, req.MinionRequest) }), p.explain)
	gate.Read(g, ops.PlanRoots, gate.Admins(), p.planRoots)
	gate.Action(g, ops.MinionsExport, gate.Admins(), p.exportFleet)
	g.Planner = p.planWrite
}

func readsMinion(c *gate.Call, req ops.MinionRequest) error {
	// Other grains would match the files that are meant for other teams' minions.
	if req.Grains != nil && !c.Admin {
		return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may supply grains", c.Name)
	}
	return c.Need(model.Read, model.OnMinion(req.Minion))
}

func readerOf(c *gate.Call) inspect.Reader {
	if c.Admin {
		return inspect.Reader{}
	}
	return inspect.Reader{Team: c}
}
