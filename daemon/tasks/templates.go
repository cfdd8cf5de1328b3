package tasks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// One SLS name, or several with commas between. Salt would read "a=b" as an option.
var stateName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./+@-]*(,[\pL\pN_][\pL\pN_./+@-]*)*$`)

// findTemplate returns a copy of a template that the caller may see, without other teams' projects.
func findTemplate(c *gate.Call, name string) (model.Template, error) {
	t, err := store.Templates().Get(c.View, name)
	if err != nil {
		return model.Template{}, err
	}
	if t != nil && c.May(model.Read, t.Projects...) {
		shown := *t
		shown.Projects = slices.DeleteFunc(slices.Clone(t.Projects), func(p string) bool { return !c.May(model.Read, p) })
		return shown, nil
	}
	visible := func(other string) bool {
		t, _ := store.Templates().Get(c.View, other)
		return t != nil && c.May(model.Read, t.Projects...)
	}
	missing := errs.NotFoundNear(name, store.LastParts(store.Templates().Scan(c.View), visible), "there is no template %.120q", name)
	if missing.Hint == "" {
		missing = missing.WithCommand("see the templates with", "pillarctl template list")
	}
	return model.Template{}, missing
}

func createTemplate(c *gate.Call, req ops.TemplateRequest) (ops.Change, error) {
	if _, exists := store.Templates().Find(c.View, req.Name); exists {
		return ops.Change{}, errs.Errorf(errs.Conflict, "template %s exists", req.Name).WithCommand("change it with", "pillarctl template update %s", req.Name)
	}
	if err := model.CheckGroupName("template", req.Name); err != nil {
		return ops.Change{}, err
	}
	return saveTemplate(c, model.Template{Name: req.Name}, req, "created")
}

func updateTemplate(c *gate.Call, req ops.TemplateRequest) (ops.Change, error) {
	t, err := findTemplate(c, req.Name)
	if err != nil {
		return ops.Change{}, err
	}
	return saveTemplate(c, t, req, "updated")
}

func saveTemplate(c *gate.Call, t model.Template, req ops.TemplateRequest, verb string) (ops.Change, error) {
	t.State, t.Saltenv = *cmp.Or(req.State, &t.State), *cmp.Or(req.Saltenv, &t.Saltenv)
	t.Projects, t.Params = model.SortedSet(*cmp.Or(req.Projects, &t.Projects)), model.SortedSet(*cmp.Or(req.Params, &t.Params))
	problems := []error{model.Describe(&t.Description, req.Description)}
	if len(t.State) > model.MaxName || !stateName.MatchString(t.State) || strings.HasSuffix(t.State, ".sls") {
		problems = append(problems, errs.Invalidf("%.120q can't name a state", t.State).WithTerminalHint("name it as for state.apply, such as --state app.deploy for app/deploy.sls"))
	}
	if t.Saltenv != "" {
		problems = append(problems, model.CheckText("saltenv", t.Saltenv))
	}
	for _, project := range t.Projects {
		_, err := c.FindProject(project)
		problems = append(problems, err)
	}
	for _, name := range t.Params {
		problems = append(problems, model.CheckKey(name))
	}
	if err := cmp.Or(problems...); err != nil {
		return ops.Change{}, err
	}
	t.Stamp = c.Stamp()
	store.Templates().Put(c.Tx, &t, t.Name)
	who := "admins"
	if len(t.Projects) > 0 {
		who += " and the teams of " + strings.Join(t.Projects, ", ")
	}
	return ops.Change{Summary: fmt.Sprintf("%s template %s, with which %s may run the state %s", verb, t.Name, who, t.State)}, nil
}

func removeTemplate(c *gate.Call, req ops.Removal) (ops.Change, error) {
	if _, stored := store.Templates().Find(c.View, req.Name); !stored {
		_, err := findTemplate(c, req.Name)
		return ops.Change{}, err
	}
	for _, task := range openTasks(c.View) {
		if task.Template == req.Name {
			return ops.Change{}, errs.Errorf(errs.Conflict, "template %s is in use by task %s", req.Name, task.ID).WithHint("wait until that has ended")
		}
	}
	removed := 0
	for _, project := range savedProjects(c, req.Name) {
		removed += deleteRecords(c.Tx, model.SavedFor(req.Name, project))
	}
	store.Templates().Delete(c.Tx, req.Name)
	return ops.Change{Summary: fmt.Sprintf("removed template %s, with %s", req.Name, english.Plural(removed, "saved default", ""))}, nil
}

func deleteRecords(tx *store.Tx, target model.Target) int {
	return store.Records().Delete(tx, target.Kind, target.ID)
}

// savedProjects names the projects for which a template has defaults. The empty name is no project.
func savedProjects(c *gate.Call, template string) (projects []string) {
	for row := range store.Records().Scan(c.View, model.KindTemplate) {
		if name, project := model.AddressOf(row.Key()).Target.Saved(); name == template {
			projects = append(projects, project)
		}
	}
	return slices.Compact(projects)
}

// TemplatesUsing names the templates that a project may run, or has defaults in.
func TemplatesUsing(c *gate.Call, project string) (users []string) {
	for row := range store.Templates().Scan(c.View) {
		if t, err := row.Open(); err == nil && (slices.Contains(t.Projects, project) || slices.Contains(savedProjects(c, t.Name), project)) {
			users = append(users, "template "+t.Name)
		}
	}
	return users
}

func forgetDefaults(c *gate.Call, req ops.ForgetRequest) (ops.Change, error) {
	if _, err := findTemplate(c, req.Name); err != nil {
		return ops.Change{}, err
	}
	target := model.SavedFor(req.Name, req.Project)
	c.About(target)
	saved := slices.Collect(store.LastParts(store.Records().Scan(c.View, target.Kind, target.ID), nil))
	if len(saved) == 0 {
		return ops.Change{}, errs.Errorf(errs.NotFound, "template %s has no saved defaults for %s", req.Name, whose(req.Project)).
			WithTerminalHint("see them with pillarctl template show %s, and name their project with --project", req.Name)
	}
	if len(req.Keys) == 0 {
		c.Event.Names = saved
	}
	for _, key := range req.Keys {
		within := slices.DeleteFunc(slices.Clone(saved), func(name string) bool { return !model.Within(name, key) })
		if len(within) == 0 {
			return ops.Change{}, errs.NotFoundNear(key, slices.Values(saved), "template %s has no saved default %.120q for %s", req.Name, key, whose(req.Project))
		}
		c.Event.Names = model.SortedSet(append(c.Event.Names, within...))
	}
	for _, name := range c.Event.Names {
		store.Records().Delete(c.Tx, paramAddress(target, name).Key()...)
	}
	return ops.Change{Summary: fmt.Sprintf("removed %s of template %s for %s",
		english.Plural(len(c.Event.Names), "saved default", ""), req.Name, whose(req.Project))}, nil
}

func whose(project string) string {
	if project == "" {
		return "minions outside projects"
	}
	return "project " + project
}

func templates(c *gate.Call, _ ops.None) ([]*model.Template, error) {
	list := []*model.Template{}
	for row := range store.Templates().Scan(c.View) {
		t, err := findTemplate(c, row.Last())
		if err == nil {
			list = append(list, &t)
		} else if errs.From(err).Code != errs.NotFound {
			return nil, err
		}
	}
	return list, nil
}

func (s *Service) showTemplate(c *gate.Call, req ops.Named) (ops.TemplateView, error) {
	t, err := findTemplate(c, req.Name)
	if err != nil {
		return ops.TemplateView{}, err
	}
	view := ops.TemplateView{Template: &t, Runnable: []string{}, Defaults: []ops.Defaults{}}
	for project := range store.LastParts(store.Projects().Scan(c.View), func(project string) bool { return mayRun(c, &t, project) }) {
		view.Runnable = append(view.Runnable, project)
	}
	for _, project := range savedProjects(c, t.Name) {
		if target := model.SavedFor(t.Name, project); c.May(model.Read, c.Owners(target)...) {
			view.Defaults = append(view.Defaults, ops.Defaults{Project: project, Values: s.shownParams(c, target)})
		}
	}
	return view, nil
}

func mayRun(c *gate.Call, t *model.Template, project string) bool {
	return c.Admin || slices.Contains(t.Projects, project) && c.May(model.Run, project)
}

func (s *Service) shownParams(c *gate.Call, target model.Target) []ops.Record {
	shown := []ops.Record{}
	for row := range store.Records().Scan(c.View, target.Kind, target.ID) {
		shown = append(shown, s.secrets.ShowRow(row, model.AddressOf(row.Key())))
	}
	return shown
}
