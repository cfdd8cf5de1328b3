// Package preview shows people the pillar that a minion would get: render, explain and plan.
// It works from what the master and the minions last said, and fetches no secret.
package preview

import (
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// A Service has no state of its own.
type Service struct {
	secrets  *secrets.Keeper
	source   pillar.Source
	renderer *pillar.Renderer
	fleet    *fleet.Fleet
	store    *store.Store
	engine   *engine.Hub
}

// Register adds the package's operations to g, and plans the dry runs of its writes.
func Register(g *gate.Gate, s *store.Store, keeper *secrets.Keeper, source pillar.Source, r *pillar.Renderer, f *fleet.Fleet, e *engine.Hub) {
	p := &Service{store: s, secrets: keeper, source: source, renderer: r, fleet: f, engine: e}
	const readers = "whoever may read the minion; only admins with other grains"
	gate.Read(g, ops.Render, gate.NewRule(readers, readsMinion), p.render)
	gate.Read(g, ops.Explain, gate.NewRule(readers, func(c *gate.Call, req ops.ExplainRequest) error { return readsMinion(c, req.MinionRequest) }), p.explain)
	gate.Read(g, ops.PlanRoots, gate.Admins(), p.planRoots)
	g.Planner = p.planWrite
}

func readsMinion(c *gate.Call, req ops.MinionRequest) error {
	// Other grains would match the files that are meant for other teams' minions.
	if req.Grains != nil && !c.Admin {
		return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may supply grains", c.Name)
	}
	return c.Need(model.Read, model.OnMinion(req.Minion))
}

// requestFor returns a known minion's request. It hides from a team the values that other projects give its minions.
func requestFor(c *gate.Call, m *model.Minion, master model.Master) (pillar.Request, error) {
	req, err := pillar.RequestOf(m, master)
	req.Withhold = func(project string) bool { return !c.May(model.Read, project) }
	return req, err
}

// shownErrors gives files and lines to admins. A team gets what its minions get.
func shownErrors(c *gate.Call, base *sls.Result, outcome resolve.Outcome) []string {
	if c.Admin {
		return pillar.ErrorsInFull(base, outcome)
	}
	return outcome.Errors
}

// whySalt says why a compile needs Salt. Only admins get files and lines.
func whySalt(c *gate.Call, base *sls.Result) string {
	if !c.Admin {
		return "a file needs Salt"
	}
	return pillar.HandBackPlaces(base)
}

func needsSalt(c *gate.Call, minion string, base *sls.Result) error {
	return errs.Errorf(errs.Unavailable, "the pillar of %s can't be compiled without Salt (%s)", minion, whySalt(c, base)).
		WithTerminalHint("pillarctl explain %s shows the rest of it", errs.ShellWord(minion))
}
