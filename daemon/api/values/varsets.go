package values

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func createsSet(c *gate.Call, req ops.VarsetRequest) error {
	if c.May(model.Write, req.Project) {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s may make sets only for a project in which it has the right to write", c.Name).
		WithTerminalHint("name that project with --project")
}

func writesSet(c *gate.Call, name string) error {
	return c.NeedWrite(model.InSet(name))
}

func putSet(c *gate.Call, set model.Set) {
	set.Stamp = c.Stamp()
	store.Sets().Put(c.Tx, &set, set.Name)
}

func (s *Service) createSet(c *gate.Call, req ops.VarsetRequest) (ops.Change, error) {
	if err := model.CheckGroupName("set", req.Name); err != nil {
		return ops.Change{}, err
	}
	// A damaged set counts too: its records would pass to the new owner.
	if _, taken := store.Sets().Find(c.View, req.Name); taken {
		return ops.Change{}, errs.Errorf(errs.Conflict, "the name %s is taken by another set", req.Name)
	}
	c.Event.Target = model.InSet(req.Name)
	if err := s.mayNameSet(c, req.Name); err != nil {
		return ops.Change{}, err
	}
	if req.Project != "" {
		if _, err := c.FindProject(req.Project); err != nil {
			return ops.Change{}, err
		}
		c.Event.Projects = []string{req.Project}
	}
	return saveSet(c, model.Set{Name: req.Name, Project: req.Project}, req, "created")
}

func updateSet(c *gate.Call, req ops.VarsetRequest) (ops.Change, error) {
	set, err := c.FindSet(req.Name)
	if err := cmp.Or(err, req.Check("set "+req.Name, set.Stamp)); err != nil {
		return ops.Change{}, err
	}
	if req.Project != "" && req.Project != set.Project {
		return ops.Change{}, errs.Invalidf("a set's owner can't be changed, since its secrets would go with it")
	}
	return saveSet(c, set, req, "updated")
}

func saveSet(c *gate.Call, set model.Set, req ops.VarsetRequest, verb string) (ops.Change, error) {
	if err := model.Describe(&set.Description, req.Description); err != nil {
		return ops.Change{}, err
	}
	set.Priority = *cmp.Or(req.Priority, &set.Priority)
	putSet(c, set)
	summary := verb + " set " + set.Name
	if set.Project != "" {
		summary += " of project " + set.Project
	}
	if set.Priority {
		summary += ", with priority"
	}
	return ops.Change{Summary: summary}, nil
}

func (s *Service) removeSet(c *gate.Call, req ops.VarsetRemoval) (ops.Change, error) {
	if store.Sets().Delete(c.Tx, req.Name) == 0 {
		_, err := c.FindSet(req.Name)
		return ops.Change{}, err
	}
	c.Event.Names = model.SortedSet(slices.Collect(store.LastParts(store.Records().Scan(c.View, model.KindSet, req.Name), nil)))
	if err := s.checkNotReferred(c, model.Address{Target: model.InSet(req.Name)}, req.Force); err != nil {
		return ops.Change{}, err
	}
	values := store.Records().Delete(c.Tx, model.KindSet, req.Name)
	if values > 0 && !req.WithValues && !req.Force {
		return ops.Change{}, errs.Errorf(errs.Conflict, "set %s holds %s, which would be lost, history included", req.Name, english.Plural(values, "value", "")).
			WithTerminalHint("add --force to remove them too")
	}
	store.History().Delete(c.Tx, model.KindSet, req.Name)
	return ops.Change{Summary: fmt.Sprintf("removed set %s and its %s", req.Name, english.Plural(values, "value", ""))}, nil
}

// attachment returns the set that a request names, if the request names minions too.
func attachment(c *gate.Call, req ops.AttachRequest) (model.Set, error) {
	if req.Empty() {
		return model.Set{}, errs.Invalidf("no minions are named").WithTerminalHint("add --all, --project NAME or --minion ID")
	}
	c.Event.AboutMinions(req.Minions)
	return c.FindSet(req.Name)
}

func attach(c *gate.Call, req ops.AttachRequest) (ops.Change, error) {
	set, err := attachment(c, req)
	if err == nil {
		err = checkReach(c, set, req.Reach)
	}
	if err != nil {
		return ops.Change{}, err
	}
	for row := range store.Records().Scan(c.View, model.KindSet, set.Name) {
		r, err := row.Open()
		if err == nil {
			err = c.Index.AdmitFor(r, req.Reach)
		}
		if err != nil {
			return ops.Change{}, err
		}
	}
	union := func(a, b []string) []string { return model.SortedSet(slices.Concat(a, b)) }
	was := set.Attached
	set.Attached = model.Reach{All: was.All || req.All, Projects: union(was.Projects, req.Projects), Minions: union(was.Minions, req.Minions)}
	if set.Attached.String() == was.String() {
		return ops.Change{Summary: fmt.Sprintf("set %s is already attached to %s", set.Name, req.Reach)}, nil
	}
	putSet(c, set)
	var notes []string
	for _, id := range req.Minions {
		notes = append(notes, c.Mistyped(id)...)
	}
	return ops.Change{Summary: fmt.Sprintf("attached set %s to %s", set.Name, req.Reach), Notes: errs.FirstFew(notes)}, nil
}

func checkReach(c *gate.Call, set model.Set, reach model.Reach) error {
	outside := func(what string) error {
		return errs.Invalidf("set %s belongs to project %s, and can't be attached to %s", set.Name, set.Project, what).
			WithHint("a project's set attaches only to that project or to minions in it")
	}
	if reach.All && set.Project != "" {
		return outside("all minions")
	}
	for _, project := range reach.Projects {
		if set.Project != "" && project != set.Project {
			return outside("another project")
		}
		if _, err := c.FindProject(project); err != nil {
			return err
		}
	}
	for _, minion := range reach.Minions {
		if err := c.CheckOneMinion(minion); err != nil {
			return err
		}
		if set.Project != "" && !slices.Contains(c.Index.ProjectsOf(minion), set.Project) {
			return outside("minion " + minion)
		}
	}
	return nil
}

func detach(c *gate.Call, req ops.AttachRequest) (ops.Change, error) {
	set, err := attachment(c, req)
	if err != nil {
		return ops.Change{}, err
	}
	was := set.Attached
	if stray := req.Without(was); !stray.Empty() {
		return ops.Change{}, errs.Errorf(errs.NotFound, "set %s is not attached to %s", set.Name, stray).WithHint("it is attached to %s", was)
	}
	set.Attached = was.Without(req.Reach)
	putSet(c, set)
	change := ops.Change{Summary: fmt.Sprintf("detached set %s from %s", set.Name, req.Reach)}
	if c.Index.Meet(set.Attached, req.Reach) {
		change.Notes = []string{fmt.Sprintf("some of those minions still get it, because it is attached to %s", set.Attached)}
	}
	return change, nil
}

func viewSet(c *gate.Call, set model.Set) ops.SetView {
	view := ops.SetView{Set: set}
	for _, minion := range set.Attached.Minions {
		if set.Project != "" && !slices.Contains(c.Index.ProjectsOf(minion), set.Project) {
			view.Left = append(view.Left, minion)
		}
	}
	return view
}

func getSet(c *gate.Call, req ops.Named) (ops.SetView, error) {
	set, err := c.FindSet(req.Name)
	return viewSet(c, set), err
}

func (s *Service) findSets(c *gate.Call, req ops.FindRequest) (ops.SetPage, error) {
	page := ops.SetPage{Sets: []ops.SetView{}}
	rows := s.searchSets(c, query(c, req.Search).With(filter.Project(req.Project)), req.From)
	page.Total = ops.TakePage(req.Window, store.LastParts(rows, nil), func(name string) bool {
		// A damaged set has no entry. pillarctl check names it.
		set := c.Index.Set(name)
		return set != nil && (req.Project == "" || req.Project == set.Project) && c.May(model.Read, set.Project)
	}, func(name string) bool {
		if len(page.Sets) == ops.PageSize(req.Limit) {
			page.Next = name
			return false
		}
		page.Sets = append(page.Sets, viewSet(c, *c.Index.Set(name)))
		return true
	})
	return page, nil
}

func listSets(c *gate.Call, _ ops.None) ([]ops.SetView, error) {
	sets, err := store.Sets().All(c.View)
	views := []ops.SetView{}
	for _, set := range sets {
		if c.May(model.Read, set.Project) {
			views = append(views, viewSet(c, *set))
		}
	}
	return views, err
}
