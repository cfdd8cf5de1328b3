package api

import (
	"context"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func (a *API) rightsOps() { read(a, ops.Rights, members, (*call).rights) }

// Admit refuses a caller that has no role at all, so that a transport need read nothing from it.
func (a *API) Admit(ctx context.Context, who Caller) error {
	if who.Admin || who.Master {
		return nil
	}
	c := &call{API: a, Caller: who, ctx: ctx, op: "connect"}
	if err := c.look(); err != nil {
		return err
	}
	return c.check(members(c, who))
}

func admins[Req any](c *call, _ Req) error {
	if c.Admin {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may use %s", c.Name, c.op).
		WithTerminalHint("run it as root, or as a member of the config's admin_group")
}

func masters[Req any](c *call, _ Req) error {
	if c.Master {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s is not the Salt master's user", c.Name).
		WithTerminalHint("if the master runs as %s, add 'master_user: %[1]s' to pillard's config and run pillarctl reload", c.Name)
}

// members lets in admins and every team. The operation must leave out what the caller may not see.
func members[Req any](c *call, _ Req) error {
	if c.Admin {
		return nil
	}
	for row := range store.Projects().Scan(c.view) {
		if c.may(model.Read, row.Last()) {
			return nil
		}
	}
	return errs.Errorf(errs.Denied, "%s has no role in pillard", c.Name).
		WithTerminalHint("run it with sudo, or have an admin give your group rights with pillarctl project grant; a Salt master's user belongs in the config as master_user")
}

// may reports whether the caller has a right in one of projects.
func (c *call) may(right model.Right, projects ...string) bool {
	return c.Admin || slices.ContainsFunc(projects, func(name string) bool {
		p := c.index.Project(name)
		return p != nil && p.Grants(c.Groups, right)
	})
}

// owners names the projects whose teams have a say over a target.
func (c *call) owners(target model.Target) []string {
	switch target.Kind {
	case model.KindMinion:
		return c.index.ProjectsOf(target.ID)
	case model.KindTask, model.KindTemplate:
		return c.taskOwners(target)
	case model.KindSet:
		if set := c.index.Set(target.ID); set != nil && set.Project != "" {
			return []string{set.Project}
		}
	}
	return nil
}

// sees reports whether the caller may be shown a target's values where they
// reach its own minions. That leaves out only what belongs to other projects.
func (c *call) sees(target model.Target) bool {
	owners := c.owners(target)
	return c.may(model.Read, owners...) || len(owners) == 0 && target.Kind != model.KindMinion
}

// need refuses a caller that lacks a right on a target. It does not tell whether the target exists.
func (c *call) need(right model.Right, target model.Target) error {
	if c.may(right, c.owners(target)...) {
		return nil
	}
	// The event names no project, so it stays between the admins and the one who was refused.
	if len(target.Kind)+len(target.ID) <= maxName {
		c.event.Target = target
	}
	return errs.Errorf(errs.Denied, "%s may not %s %s", c.Name, right, target).
		WithTerminalHint("a team has rights on its project's sets and minions; see yours with: pillarctl project list")
}

// mayWriteKey keeps for admins the keys from which a minion runs functions of its own accord.
// With them, the right to write would be a root shell, and show each of the minion's secrets.
func (c *call) mayWriteKey(r *model.Record) error {
	if c.Admin {
		return nil
	}
	path := model.Path(r.Name)
	keys := path[:1]
	// Salt's config.merge also looks for them under master.
	if path[0] == "master" {
		keys = path[1:min(2, len(path))]
		if d, _ := value.Revealed(c.atHand(r)).(*value.Dict); len(path) == 1 {
			for key := range d.All() {
				// Salt's transport turns bytes into text.
				if raw, ok := key.(value.Bytes); ok {
					key = string(raw)
				}
				keys = append(keys, resolve.KeyText(key))
			}
		}
	}
	for _, key := range keys {
		if key == "schedule" || key == "beacons" || key == "mine_functions" {
			return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may write %s: a minion runs what its pillar has there", c.Name, key)
		}
	}
	return nil
}

// ownerSerials changes whenever what owners returns may.
func ownerSerials(v *store.View) [3]uint64 {
	return [3]uint64{store.Projects().Stats(v).Serial, store.Sets().Stats(v).Serial, store.Templates().Stats(v).Serial}
}

// projectsWith names the projects in which the caller has a right.
func (c *call) projectsWith(right model.Right) []string {
	return slices.Collect(lastParts(store.Projects().Scan(c.view), func(name string) bool { return c.may(right, name) }))
}

func (c *call) rights(req ops.RightsRequest) (ops.Allowed, error) {
	allowed := ops.Allowed{Targets: []model.Target{}, Projects: append([]string{}, c.projectsWith(model.Write)...)}
	for _, target := range req.Targets {
		if writesPlace(c, ops.Place{Target: target}) == nil {
			allowed.Targets = append(allowed.Targets, target)
		}
	}
	return allowed, nil
}

// placed is a request that embeds ops.Place.
type placed interface{ Where() ops.Place }

func readsPlace[Req placed](c *call, req Req) error {
	return c.need(model.Read, req.Where().Whole().Target)
}

func writesPlace[Req placed](c *call, req Req) error {
	target := req.Where().Whole().Target
	if err := c.need(model.Write, target); err != nil {
		return err
	}
	if target.Kind == model.KindTask || target.Kind == model.KindTemplate {
		return invalid("the records of %s are made by a task's run, and can't be edited by hand", target)
	}
	c.about(target)
	return nil
}
