// Package values has the operations on stored values, variable sets, projects and declarations.
package values

import (
	"pillard/daemon/config"
	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/records"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
)

// A Service keeps nothing outside the store but indexes, and is safe for concurrent use.
type Service struct {
	config  *config.Config
	limits  records.Limits
	secrets *secrets.Keeper
	records *filter.Index[model.Record]
	sets    *filter.Index[model.Set]
	// references lists the calls of salt['pillard.ref'] in the files.
	references func() []*crossref.Ref
}

// Register adds the package's operations to g.
func Register(g *gate.Gate, c *config.Config, keeper *secrets.Keeper, references func() []*crossref.Ref) *Service {
	s := &Service{
		config: c, limits: records.Limits(c.Limits), secrets: keeper, references: references,
		records: filter.NewIndex(store.Records()), sets: filter.NewIndex(store.Sets()),
	}
	s.registerValues(g)
	s.registerProjects(g)
	s.registerSets(g)
	// Only admins declare: whoever sets a schema can test guesses at a secret with it.
	gate.Write(g, ops.Declare, gate.Admins(), s.declare)
	gate.Write(g, ops.Undeclare, gate.Admins(), undeclare)
	gate.Read(g, ops.Declarations, gate.Members(), declarations)
	return s
}

func (s *Service) registerValues(g *gate.Gate) {
	setters := gate.NewRule("whoever may write to the target; only admins for a reference", writesValue)
	gate.Write(g, ops.Set, setters, s.set)
	gate.Write(g, ops.Rotate, setters, s.rotate)
	gate.Write(g, ops.Seal, gate.Writers(), s.seal)
	gate.Write(g, ops.Remove, gate.Writers(), s.remove)
	gate.Write(g, ops.Rollback, gate.Writers(), s.rollback)
	gate.Write(g, ops.Import, gate.Writers(), s.importFile)
	gate.Read(g, ops.Get, gate.Readers(), s.get)
	gate.Read(g, ops.History, gate.Readers(), s.history)
	gate.Read(g, ops.Export, gate.Readers(), export)
	gate.Read(g, ops.List, gate.NewRule("whoever may read the target; admins and teams without one", func(c *gate.Call, req ops.ListRequest) error {
		if req.Target.ID != "" || req.Target == model.Root() {
			return c.Need(model.Read, req.Target)
		}
		return c.NeedMember()
	}), s.list)
	gate.Read(g, ops.Rights, gate.Members(), s.rights)
	gate.Read(g, ops.MinionIDs, gate.Members(), minionIDs)
}

func (s *Service) registerProjects(g *gate.Gate) {
	gate.Write(g, ops.ProjectCreate, gate.Admins(), createProject)
	gate.Write(g, ops.ProjectUpdate, gate.Admins(), updateProject)
	gate.Write(g, ops.ProjectRemove, gate.Admins(), removeProject)
	gate.Write(g, ops.ProjectGrant, gate.Admins(), s.grant)
	gate.Read(g, ops.ProjectList, gate.Members(), listProjects)
}

func (s *Service) registerSets(g *gate.Gate) {
	const writers = "whoever may write to the set"
	attachers := gate.NewRule(writers, func(c *gate.Call, req ops.AttachRequest) error { return writesSet(c, req.Name) })
	gate.Write(g, ops.VarsetCreate, gate.NewRule("whoever may write in the project", createsSet), s.createSet)
	gate.Write(g, ops.VarsetUpdate, gate.NewRule(writers, func(c *gate.Call, req ops.VarsetRequest) error { return writesSet(c, req.Name) }), updateSet)
	gate.Write(g, ops.VarsetRemove, gate.NewRule(writers, func(c *gate.Call, req ops.VarsetRemoval) error { return writesSet(c, req.Name) }), s.removeSet)
	gate.Write(g, ops.VarsetAttach, attachers, attach)
	gate.Write(g, ops.VarsetDetach, attachers, detach)
	gate.Read(g, ops.VarsetFind, gate.Members(), s.findSets)
	gate.Read(g, ops.VarsetList, gate.Members(), listSets)
	gate.Read(g, ops.VarsetGet, gate.NewRule("whoever may read the set", func(c *gate.Call, req ops.Named) error {
		return c.Need(model.Read, model.InSet(req.Name))
	}), getSet)
}
