package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyre"
)

func (a *API) projectOps() {
	write(a, ops.ProjectCreate, admins, (*call).createProject)
	write(a, ops.ProjectUpdate, admins, (*call).updateProject)
	write(a, ops.ProjectRemove, admins, (*call).removeProject)
	write(a, ops.ProjectGrant, admins, (*call).grant)
	read(a, ops.ProjectList, members, func(c *call, _ ops.None) ([]*model.Project, error) {
		projects, err := store.Projects().All(c.view)
		return slices.DeleteFunc(projects, func(p *model.Project) bool { return !c.may(model.Read, p.Name) }), err
	})
}

// findProject returns a copy of a project.
func (c *call) findProject(name string) (model.Project, error) {
	if p := c.index.Project(name); p != nil {
		return *p, nil
	}
	visible := func(other string) bool { return c.may(model.Read, other) }
	err := notFound(name, lastParts(store.Projects().Scan(c.view), visible), "there is no project %.120q", name)
	if err.Hint == "" {
		err = err.WithCommand("see the projects with", "pillarctl project list")
	}
	return model.Project{}, err
}

func (c *call) putProject(p model.Project) {
	p.Stamp = c.stamp()
	store.Projects().Put(c.tx, &p, p.Name)
	c.event.Projects = []string{p.Name}
}

func (c *call) createProject(req ops.ProjectRequest) (ops.Change, error) {
	if c.index.Project(req.Name) != nil {
		return ops.Change{}, errs.Errorf(errs.Conflict, "project %s exists", req.Name).WithCommand("change it with", "pillarctl project update %s", req.Name)
	}
	if err := checkGroupName("project", req.Name); err != nil {
		return ops.Change{}, err
	}
	return c.saveProject(model.Project{Name: req.Name}, req, "created")
}

func (c *call) updateProject(req ops.ProjectRequest) (ops.Change, error) {
	p, err := c.findProject(req.Name)
	if err := cmp.Or(err, expect(req.Expect, "project "+req.Name, p.Stamp)); err != nil {
		return ops.Change{}, err
	}
	return c.saveProject(p, req, "updated")
}

func (c *call) saveProject(p model.Project, req ops.ProjectRequest, verb string) (ops.Change, error) {
	if req.Match != nil {
		p.Match = req.Match
	}
	if len(p.Match) == 0 {
		return ops.Change{}, invalid("a project needs at least one glob of minion IDs").WithTerminalHint("add --match 'web*'")
	}
	for _, glob := range p.Match {
		if err := checkText("glob", glob); err != nil {
			return ops.Change{}, err
		}
		if list := strings.IndexAny(glob, ",|"); list >= 0 && !strings.Contains(glob[:list], "[") {
			return ops.Change{}, invalid("%q is one glob, and not a list of them", glob).
				WithTerminalHint("give each by itself, as in --match 'web*' 'db*'; for the character itself, write [%c]", glob[list])
		}
		if _, err := pyre.Fnmatch("a", glob); err != nil {
			return ops.Change{}, invalid("the glob %q can't be used: %v", glob, err)
		}
	}
	if err := describe(&p.Description, req.Description); err != nil {
		return ops.Change{}, err
	}
	c.putProject(p)
	return ops.Change{Summary: fmt.Sprintf("%s project %s, matching %s", verb, p.Name, strings.Join(p.Match, " "))}, nil
}

// removeProject refuses while anything names the project, which a later one of that name would inherit.
func (c *call) removeProject(req ops.Removal) (ops.Change, error) {
	if _, stored := store.Projects().Find(c.view, req.Name); !stored {
		_, err := c.findProject(req.Name)
		return ops.Change{}, err
	}
	users := c.templatesUsing(req.Name)
	for name := range lastParts(store.Sets().Scan(c.view), nil) {
		if set := c.index.Set(name); set != nil && (set.Project == req.Name || slices.Contains(set.Attached.Projects, req.Name)) {
			users = append(users, "set "+name)
		}
	}
	for name := range lastParts(store.Declarations().Scan(c.view, req.Name), nil) {
		users = append(users, "the declaration of "+name)
	}
	if len(users) > 0 {
		return ops.Change{}, errs.Errorf(errs.Conflict, "project %s is used by %s", req.Name, strings.Join(users, ", ")).
			WithHint("remove or detach those first")
	}
	store.Projects().Delete(c.tx, req.Name)
	c.disownTasks(req.Name)
	return ops.Change{Summary: "removed project " + req.Name}, nil
}

func (c *call) grant(req ops.GrantRequest) (ops.Change, error) {
	p, err := c.findProject(req.Project)
	if err := cmp.Or(err, checkText("group", req.Group)); err != nil {
		return ops.Change{}, err
	}
	var rights []model.Right
	for _, right := range req.Rights {
		right = model.Right(strings.ToLower(string(right)))
		if !slices.Contains([]model.Right{model.Read, model.Write, model.Run}, right) {
			return ops.Change{}, invalid("%.40q is not a right: they are read, write and run", right)
		}
		rights = append(rights, right)
	}
	slices.Sort(rights)
	teams := map[string][]model.Right{}
	maps.Copy(teams, p.Teams)
	teams[req.Group] = slices.Compact(rights)
	summary := fmt.Sprintf("gave group %s the rights %v in project %s", req.Group, teams[req.Group], p.Name)
	if len(rights) == 0 {
		if p.Teams[req.Group] == nil {
			return ops.Change{}, notFound(req.Group, maps.Keys(p.Teams), "group %s has no rights in project %s", req.Group, p.Name)
		}
		delete(teams, req.Group)
		summary = fmt.Sprintf("took all rights in project %s from group %s", p.Name, req.Group)
	}
	p.Teams = teams
	c.putProject(p)
	return ops.Change{Summary: summary}, nil
}
