// Package query answers questions about the whole fleet, within each caller's rights:
// which values a key has, what sets it, and which minions get a file. It fetches no secret.
package query

import (
	"cmp"
	"slices"
	"strings"

	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/secrets"
	"pillard/saltbridge/errs"
)

// A Service has no state of its own.
type Service struct {
	Secrets  *secrets.Keeper
	Source   pillar.Source
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
}

// Register adds the package's operations to g.
func (s *Service) Register(g *gate.Gate) {
	gate.Read(g, ops.Query, gate.Members(), s.query)
	gate.Read(g, ops.Where, gate.Members(), s.where)
}

func (s *Service) query(c *gate.Call, req ops.QueryRequest) (ops.QueryResult, error) {
	scan, err := s.scan(c, req.Project)
	if err := cmp.Or(model.CheckText("key", req.Key), err); err != nil {
		return ops.QueryResult{}, err
	}
	return scan.Query(c.Ctx, req.Key)
}

// where tries a name as a key and as a file, the likelier one first.
func (s *Service) where(c *gate.Call, req ops.WhereRequest) (ops.Whereabouts, error) {
	scan, err := s.scan(c, req.Project)
	if err := cmp.Or(model.CheckText("key or file", req.Name), err); err != nil {
		return ops.Whereabouts{}, err
	}
	first, second := scan.WhereKey, scan.WhereFile
	if strings.HasSuffix(req.Name, ".sls") || strings.Contains(req.Name, "/") {
		first, second = second, first
	}
	found, err := first(c.Ctx, req.Name)
	if err != nil || len(found.Files)+len(found.Setters) > 0 {
		return found, err
	}
	if other, err := second(c.Ctx, req.Name); err != nil || len(other.Files)+len(other.Setters) > 0 {
		return other, err
	}
	if len(found.Unknown) > 0 {
		return found, nil
	}
	return found, errs.Errorf(errs.NotFound, "nothing sets the key %.200s, and no known minion gets a file of that name", req.Name)
}

// scan covers the known minions that the caller may see, or those of one project.
func (s *Service) scan(c *gate.Call, project string) (*inspect.Scan, error) {
	if err := s.Fleet.CatchUp(c); err != nil {
		return nil, err
	}
	if project != "" {
		if !c.May(model.Read, project) {
			return nil, c.Check(errs.Errorf(errs.Denied, "%s may not read project %.120s", c.Name, project))
		}
		if _, err := c.FindProject(project); err != nil {
			return nil, err
		}
	}
	scan := &inspect.Scan{Side: inspect.Side{Files: s.Source.Snapshot(), Index: c.Index}, Renderer: s.Renderer, Keys: s.Secrets.Keys(c)}
	if !c.Admin {
		scan.Team = c
	}
	scan.Fleet = inspect.StoredFleet(c.View, func(id string) bool {
		if project != "" {
			return slices.Contains(c.Index.ProjectsOf(id), project)
		}
		return c.Admin || c.May(model.Read, c.Index.ProjectsOf(id)...)
	})
	scan.Fleet.Progress, scan.Fleet.Contain = c.Progress, c.Contain
	var err error
	scan.Master, err = pillar.StoredMaster(c.View)
	return scan, err
}
