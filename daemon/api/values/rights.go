package values

import (
	"cmp"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (s *Service) rights(c *gate.Call, req ops.RightsRequest) (ops.Allowed, error) {
	allowed := ops.Allowed{Targets: []model.Target{}, Projects: append([]string{}, c.ProjectsWith(model.Write)...)}
	allowed.RunsIn = c.ProjectsWith(model.Run)
	for _, target := range req.Targets {
		if c.May(model.Read, c.Owners(target)...) {
			allowed.Readable = append(allowed.Readable, target)
		}
		if !slices.Contains(allowed.Targets, target) && c.NeedWrite(cmp.Or(target, model.Root())) == nil {
			allowed.Targets = append(allowed.Targets, target)
			for _, at := range c.AdminOnly(target) {
				allowed.AdminOnly = append(allowed.AdminOnly, ops.AddressOf(at))
			}
		}
	}
	if c.Admin {
		allowed.UnknownGroups = slices.DeleteFunc(slices.Clone(req.Groups), func(name string) bool { return s.knownGroup(c, name) })
	}
	return allowed, nil
}

// knownGroup reports whether a caller could be in a group: a Unix group's number or name, or the team of a token or of single sign-on.
func (s *Service) knownGroup(c *gate.Call, name string) bool {
	for row := range store.Tokens().Scan(c.View) {
		if token, err := row.Open(); err == nil && token.Team == name {
			return true
		}
	}
	if oidc := s.config.Web.OIDC; oidc != nil {
		for _, mapping := range []map[string][]string{oidc.Teams, oidc.People} {
			for _, teams := range mapping {
				if slices.Contains(teams, name) {
					return true
				}
			}
		}
	}
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return true
	}
	_, err := user.LookupGroup(name)
	return err == nil
}

// minionIDs compiles no pillar, so it is cheap enough to follow someone's typing.
func minionIDs(c *gate.Call, req ops.MinionIDsRequest) (ops.MinionIDPage, error) {
	page, search := ops.MinionIDPage{IDs: []string{}}, strings.ToLower(req.Search)
	wanted := func(id string) bool {
		return strings.Contains(strings.ToLower(id), search) && (req.Project == "" || slices.Contains(c.Index.ProjectsOf(id), req.Project))
	}
	if req.Project != "" && !c.May(model.Read, req.Project) {
		return page, nil
	}
	visible := func(id string) bool { return c.Admin || c.May(model.Read, c.Index.ProjectsOf(id)...) }
	page.Total = ops.TakePage(req.Window, store.LastParts(store.Minions().Scan(c.View), visible), wanted, func(id string) bool {
		page.IDs = append(page.IDs, id)
		return len(page.IDs) < ops.PageSize(req.Limit)
	})
	return page, nil
}
