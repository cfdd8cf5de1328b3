package gate

import (
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A Rule decides who may make a request.
type Rule struct {
	// Who says that in a few words, such as "admins".
	Who string
	// allow gets a pointer to the request.
	allow func(c *Call, req any) error
}

// NewRule returns a rule for operations whose request is a Req. allow returns an error to refuse.
func NewRule[Req any](who string, allow func(*Call, Req) error) Rule {
	return Rule{who, func(c *Call, req any) error { return allow(c, *req.(*Req)) }}
}

// Admins lets in admins.
func Admins() Rule { return Rule{"admins", func(c *Call, _ any) error { return c.NeedAdmin() }} }

// Masters lets in the Salt master's user.
func Masters() Rule {
	return Rule{"the Salt master", func(c *Call, _ any) error { return c.NeedMaster() }}
}

// Members lets in admins and every team. The operation must leave out what the caller may not see.
func Members() Rule {
	return Rule{"admins and teams", func(c *Call, _ any) error { return c.NeedMember() }}
}

// Readers lets in those who may read the target of a request that embeds ops.Place.
func Readers() Rule {
	return Rule{"whoever may read the target", func(c *Call, req any) error { return c.Need(model.Read, targetOf(req)) }}
}

// Writers lets in those who may write to the target of a request that embeds ops.Place.
func Writers() Rule {
	return Rule{"whoever may write to the target", func(c *Call, req any) error { return c.NeedWrite(targetOf(req)) }}
}

func targetOf(req any) model.Target {
	return req.(interface{ Where() ops.Place }).Where().Whole().Target
}

// NeedAdmin refuses all but admins.
func (c *Call) NeedAdmin() error {
	if c.Admin {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may use %s", c.Name, c.Op).
		WithTerminalHint("run it as root, or as a member of the config's admin_group")
}

// NeedMaster refuses all but the Salt master's user.
func (c *Call) NeedMaster() error {
	if c.Master {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s is not the Salt master's user", c.Name).
		WithTerminalHint("if the master runs as %s, add 'master_user: %[1]s' to pillard's config and run pillarctl reload", c.Name)
}

// NeedMember refuses a caller that is neither an admin nor in a team.
func (c *Call) NeedMember() error {
	if c.Admin {
		return nil
	}
	for row := range store.Projects().Scan(c.View) {
		if c.May(model.Read, row.Last()) {
			return nil
		}
	}
	return errs.Errorf(errs.Denied, "%s has no role in pillard", c.Name).
		WithTerminalHint("run it with sudo, or have an admin give your group rights with pillarctl project grant; a Salt master's user belongs in the config as master_user")
}

// Need refuses a caller that lacks a right on a target. It does not tell whether the target exists.
func (c *Call) Need(right model.Right, target model.Target) error {
	if c.May(right, c.Owners(target)...) {
		return nil
	}
	// The event names no project, so it stays between the admins and the one who was refused.
	if len(target.Kind)+len(target.ID) <= model.MaxName {
		c.Event.Target = target
	}
	return errs.Errorf(errs.Denied, "%s may not %s %s", c.Name, right, target).
		WithTerminalHint("a team has rights on its project's sets and minions; see yours with: pillarctl project list")
}

// NeedWrite refuses a caller that may not edit a target's records. It also makes the call About the target.
func (c *Call) NeedWrite(target model.Target) error {
	if err := c.Need(model.Write, target); err != nil {
		return err
	}
	if target.Kind == model.KindTask || target.Kind == model.KindTemplate {
		return errs.Invalidf("the records of %s are made by a task's run, and can't be edited by hand", target)
	}
	c.About(target)
	return nil
}
