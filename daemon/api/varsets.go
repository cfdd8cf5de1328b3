package api

import (
	"cmp"
	"fmt"
	"slices"

	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *API) varsetOps() {
	write(a, ops.VarsetCreate, func(c *call, req ops.VarsetRequest) error {
		if c.may(model.Write, req.Project) {
			return nil
		}
		return errs.Errorf(errs.Denied, "%s may make sets only for a project in which it has the right to write", c.Name).
			WithTerminalHint("name that project with --project")
	}, (*call).createSet)
	write(a, ops.VarsetUpdate, func(c *call, req ops.VarsetRequest) error { return c.writesSet(req.Name) }, (*call).updateSet)
	write(a, ops.VarsetRemove, func(c *call, req ops.VarsetRemoval) error { return c.writesSet(req.Name) }, (*call).removeSet)
	attaches := func(c *call, req ops.AttachRequest) error { return c.writesSet(req.Name) }
	write(a, ops.VarsetAttach, attaches, (*call).attach)
	write(a, ops.VarsetDetach, attaches, (*call).detach)
	read(a, ops.VarsetFind, members, (*call).findSets)
	read(a, ops.VarsetGet, func(c *call, req ops.Named) error { return c.need(model.Read, model.InSet(req.Name)) },
		func(c *call, req ops.Named) (model.Set, error) { return c.findSet(req.Name) })
	read(a, ops.VarsetList, members, func(c *call, _ ops.None) ([]*model.Set, error) {
		sets, err := store.Sets().All(c.view)
		return slices.DeleteFunc(sets, func(s *model.Set) bool { return !c.may(model.Read, s.Project) }), err
	})
}

func (c *call) writesSet(name string) error {
	return writesPlace(c, ops.Place{Target: model.InSet(name)})
}

// findSet returns a copy of a set.
func (c *call) findSet(name string) (model.Set, error) {
	if set := c.index.Set(name); set != nil {
		return *set, nil
	}
	visible := func(other string) bool { return c.may(model.Read, c.owners(model.InSet(other))...) }
	err := notFound(name, lastParts(store.Sets().Scan(c.view), visible), "there is no set %.120q", name)
	if err.Hint == "" {
		err = err.WithCommand("make it with", "pillarctl varset create %s", errs.ShellWord(name))
	}
	return model.Set{}, err
}

func (c *call) putSet(set model.Set) {
	set.Stamp = c.stamp()
	store.Sets().Put(c.tx, &set, set.Name)
}

func (c *call) createSet(req ops.VarsetRequest) (ops.Change, error) {
	if err := checkGroupName("set", req.Name); err != nil {
		return ops.Change{}, err
	}
	// A damaged set counts too: its records would pass to the new owner.
	if _, taken := store.Sets().Find(c.view, req.Name); taken {
		return ops.Change{}, errs.Errorf(errs.Conflict, "the name %s is taken by another set", req.Name)
	}
	c.event.Target = model.InSet(req.Name)
	if req.Project != "" {
		if _, err := c.findProject(req.Project); err != nil {
			return ops.Change{}, err
		}
		c.event.Projects = []string{req.Project}
	}
	return c.saveSet(model.Set{Name: req.Name, Project: req.Project}, req, "created")
}

func (c *call) updateSet(req ops.VarsetRequest) (ops.Change, error) {
	set, err := c.findSet(req.Name)
	if err := cmp.Or(err, expect(req.Expect, "set "+req.Name, set.Stamp)); err != nil {
		return ops.Change{}, err
	}
	if req.Project != "" && req.Project != set.Project {
		return ops.Change{}, invalid("a set's owner can't be changed, since its secrets would go with it")
	}
	return c.saveSet(set, req, "updated")
}

func (c *call) saveSet(set model.Set, req ops.VarsetRequest, verb string) (ops.Change, error) {
	if err := describe(&set.Description, req.Description); err != nil {
		return ops.Change{}, err
	}
	set.Priority = *cmp.Or(req.Priority, &set.Priority)
	c.putSet(set)
	summary := verb + " set " + set.Name
	if set.Project != "" {
		summary += " of project " + set.Project
	}
	if set.Priority {
		summary += ", with priority"
	}
	return ops.Change{Summary: summary}, nil
}

func (c *call) removeSet(req ops.VarsetRemoval) (ops.Change, error) {
	if store.Sets().Delete(c.tx, req.Name) == 0 {
		_, err := c.findSet(req.Name)
		return ops.Change{}, err
	}
	values := store.Records().Delete(c.tx, model.KindSet, req.Name)
	if values > 0 && !req.Force {
		return ops.Change{}, errs.Errorf(errs.Conflict, "set %s holds %d values, which would be lost with their history", req.Name, values).
			WithTerminalHint("add --force to remove them too")
	}
	store.History().Delete(c.tx, model.KindSet, req.Name)
	return ops.Change{Summary: fmt.Sprintf("removed set %s and its %d values", req.Name, values)}, nil
}

// attachment returns the set that a request names, if the request names minions too.
func (c *call) attachment(req ops.AttachRequest) (model.Set, error) {
	if req.Empty() {
		return model.Set{}, invalid("no minions are named").WithTerminalHint("add --all, --project NAME or --minion ID")
	}
	return c.findSet(req.Name)
}

func (c *call) attach(req ops.AttachRequest) (ops.Change, error) {
	set, err := c.attachment(req)
	if err == nil {
		err = c.checkReach(set, req.Reach)
	}
	if err != nil {
		return ops.Change{}, err
	}
	for row := range store.Records().Scan(c.view, model.KindSet, set.Name) {
		r, err := row.Open()
		if err == nil {
			err = c.index.AdmitFor(r, req.Reach)
		}
		if err != nil {
			return ops.Change{}, err
		}
	}
	union := func(a, b []string) []string { return sortedSet(slices.Concat(a, b)) }
	was := set.Attached
	set.Attached = model.Reach{All: was.All || req.All, Projects: union(was.Projects, req.Projects), Minions: union(was.Minions, req.Minions)}
	if set.Attached.String() == was.String() {
		return ops.Change{Summary: fmt.Sprintf("set %s is already attached to %s", set.Name, req.Reach)}, nil
	}
	c.putSet(set)
	var notes []string
	for _, id := range req.Minions {
		notes = append(notes, c.mistyped(id)...)
	}
	return ops.Change{Summary: fmt.Sprintf("attached set %s to %s", set.Name, req.Reach), Notes: firstFew(notes)}, nil
}

func (c *call) checkReach(set model.Set, reach model.Reach) error {
	outside := func(what string) error {
		return invalid("set %s belongs to project %s, and can't be attached to %s", set.Name, set.Project, what).
			WithHint("a project's set attaches only to that project or to minions in it")
	}
	if reach.All && set.Project != "" {
		return outside("all minions")
	}
	for _, project := range reach.Projects {
		if set.Project != "" && project != set.Project {
			return outside("another project")
		}
		if _, err := c.findProject(project); err != nil {
			return err
		}
	}
	for _, minion := range reach.Minions {
		if err := checkMinion(minion); err != nil {
			return err
		}
		if set.Project != "" && !slices.Contains(c.index.ProjectsOf(minion), set.Project) {
			return outside("minion " + minion)
		}
	}
	return nil
}

func (c *call) detach(req ops.AttachRequest) (ops.Change, error) {
	set, err := c.attachment(req)
	if err != nil {
		return ops.Change{}, err
	}
	without := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return slices.Contains(b, name) })
	}
	was := set.Attached
	if stray := (model.Reach{All: req.All && !was.All, Projects: without(req.Projects, was.Projects), Minions: without(req.Minions, was.Minions)}); !stray.Empty() {
		return ops.Change{}, errs.Errorf(errs.NotFound, "set %s is not attached to %s", set.Name, stray).WithHint("it is attached to %s", was)
	}
	set.Attached = model.Reach{All: was.All && !req.All, Projects: without(was.Projects, req.Projects), Minions: without(was.Minions, req.Minions)}
	c.putSet(set)
	change := ops.Change{Summary: fmt.Sprintf("detached set %s from %s", set.Name, req.Reach)}
	if c.index.Meet(set.Attached, req.Reach) {
		change.Notes = []string{fmt.Sprintf("some of those minions still get it, because it is attached to %s", set.Attached)}
	}
	return change, nil
}

func (c *call) findSets(req ops.FindRequest) (ops.SetPage, error) {
	page := ops.SetPage{Sets: []*model.Set{}}
	for row := range c.searchSets(c.query(req.Search).With(filter.Project(req.Project)), req.From) {
		// A damaged set has no entry. pillarctl check names it.
		set := c.index.Set(row.Last())
		if set == nil || req.Project != "" && req.Project != set.Project || !c.may(model.Read, set.Project) {
			continue
		}
		if len(page.Sets) == pageSize(req.Limit) {
			page.Next = set.Name
			break
		}
		page.Sets = append(page.Sets, set)
	}
	return page, nil
}
