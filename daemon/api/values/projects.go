package values

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/daemon/tasks"
	"pillard/saltbridge/errs"
)

func putProject(c *gate.Call, p model.Project) {
	p.Stamp = c.Stamp()
	store.Projects().Put(c.Tx, &p, p.Name)
	c.Event.Projects = []string{p.Name}
}

func createProject(c *gate.Call, req ops.ProjectRequest) (ops.Change, error) {
	if c.Index.Project(req.Name) != nil {
		return ops.Change{}, errs.Errorf(errs.Conflict, "project %s exists", req.Name).WithCommand("change it with", "pillarctl project update %s", req.Name)
	}
	if err := model.CheckGroupName("project", req.Name); err != nil {
		return ops.Change{}, err
	}
	return saveProject(c, model.Project{Name: req.Name, Created: c.Stamp().Time}, req, "created")
}

func updateProject(c *gate.Call, req ops.ProjectRequest) (ops.Change, error) {
	p, err := c.FindProject(req.Name)
	if err := cmp.Or(err, req.Check("project "+req.Name, p.Stamp)); err != nil {
		return ops.Change{}, err
	}
	return saveProject(c, p, req, "updated")
}

func saveProject(c *gate.Call, p model.Project, req ops.ProjectRequest, verb string) (ops.Change, error) {
	if req.Match != nil {
		p.Match = req.Match
	}
	if len(p.Match) == 0 {
		return ops.Change{}, errs.Invalidf("a project needs at least one glob of minion IDs").WithTerminalHint("add --match 'web*'")
	}
	for _, glob := range req.Match {
		if err := checkGlob(glob); err != nil {
			return ops.Change{}, err
		}
	}
	if err := model.Describe(&p.Description, req.Description); err != nil {
		return ops.Change{}, err
	}
	putProject(c, p)
	summary := fmt.Sprintf("%s project %s, matching %s", verb, p.Name, strings.Join(p.Match, " "))
	return ops.Change{Summary: summary, Notes: unmatchedNotes(c, req.Match)}, nil
}

// removeProject refuses while anything names the project, which a later one of that name would inherit.
func removeProject(c *gate.Call, req ops.Removal) (ops.Change, error) {
	if _, stored := store.Projects().Find(c.View, req.Name); !stored {
		_, err := c.FindProject(req.Name)
		return ops.Change{}, err
	}
	users := tasks.TemplatesUsing(c, req.Name)
	for name := range store.LastParts(store.Sets().Scan(c.View), nil) {
		if set := c.Index.Set(name); set != nil && (set.Project == req.Name || slices.Contains(set.Attached.Projects, req.Name)) {
			users = append(users, "set "+name)
		}
	}
	for name := range store.LastParts(store.Declarations().Scan(c.View, req.Name), nil) {
		users = append(users, "the declaration of "+name)
	}
	if len(users) > 0 {
		return ops.Change{}, errs.Errorf(errs.Conflict, "project %s is used by %s", req.Name, strings.Join(users, ", ")).
			WithHint("remove or detach those first")
	}
	store.Projects().Delete(c.Tx, req.Name)
	tasks.Disown(c, req.Name)
	return ops.Change{Summary: "removed project " + req.Name}, nil
}

func (s *Service) grant(c *gate.Call, req ops.GrantRequest) (ops.Change, error) {
	p, err := c.FindProject(req.Project)
	if err := cmp.Or(err, model.CheckText("group", req.Group)); err != nil {
		return ops.Change{}, err
	}
	var rights []model.Right
	for _, right := range req.Rights {
		right = model.Right(strings.ToLower(string(right)))
		if !slices.Contains([]model.Right{model.Read, model.Write, model.Run}, right) {
			return ops.Change{}, errs.Invalidf("%.40q is not a right: they are read, write and run", right)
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
			return ops.Change{}, errs.NotFoundNear(req.Group, maps.Keys(p.Teams), "group %s has no rights in project %s", req.Group, p.Name)
		}
		delete(teams, req.Group)
		summary = fmt.Sprintf("took all rights in project %s from group %s", p.Name, req.Group)
	}
	change := ops.Change{Summary: summary}
	for _, right := range p.Teams[req.Group] {
		if len(rights) > 0 && right != model.Read && !slices.Contains(rights, right) {
			change.Notes = append(change.Notes, fmt.Sprintf("it loses the right %s", right))
		}
	}
	// The group may be made later, or be known to another master.
	if len(rights) > 0 && !s.knownGroup(c, req.Group) {
		change.Notes = append(change.Notes, fmt.Sprintf("this gives nobody rights yet: %s is neither in /etc/group nor the team of a token or of single sign-on", req.Group))
	}
	p.Teams = teams
	putProject(c, p)
	return change, nil
}

func listProjects(c *gate.Call, _ ops.None) ([]*model.Project, error) {
	projects, err := store.Projects().All(c.View)
	return slices.DeleteFunc(projects, func(p *model.Project) bool { return !c.May(model.Read, p.Name) }), err
}
