package api

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *API) templateOps() {
	write(a, ops.TemplateCreate, admins, (*call).createTemplate)
	write(a, ops.TemplateUpdate, admins, (*call).updateTemplate)
	write(a, ops.TemplateRemove, admins, (*call).removeTemplate)
	write(a, ops.TemplateForget, func(c *call, req ops.ForgetRequest) error {
		return c.need(model.Write, model.SavedFor(req.Name, req.Project))
	}, (*call).forgetDefaults)
	read(a, ops.TemplateList, members, (*call).templates)
	read(a, ops.TemplateShow, members, (*call).showTemplate)
}

// One SLS name, or several with commas between. Salt would read "a=b" as an option.
var stateName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./+@-]*(,[\pL\pN_][\pL\pN_./+@-]*)*$`)

// findTemplate returns a copy of a template that the caller may see, without other teams' projects.
func (c *call) findTemplate(name string) (model.Template, error) {
	t, err := store.Templates().Get(c.view, name)
	if err != nil {
		return model.Template{}, err
	}
	if t != nil && c.may(model.Read, t.Projects...) {
		shown := *t
		shown.Projects = slices.DeleteFunc(slices.Clone(t.Projects), func(p string) bool { return !c.may(model.Read, p) })
		return shown, nil
	}
	visible := func(other string) bool {
		t, _ := store.Templates().Get(c.view, other)
		return t != nil && c.may(model.Read, t.Projects...)
	}
	missing := notFound(name, lastParts(store.Templates().Scan(c.view), visible), "there is no template %.120q", name)
	if missing.Hint == "" {
		missing = missing.WithCommand("see the templates with", "pillarctl template list")
	}
	return model.Template{}, missing
}

func (c *call) createTemplate(req ops.TemplateRequest) (ops.Change, error) {
	if _, exists := store.Templates().Find(c.view, req.Name); exists {
		return ops.Change{}, errs.Errorf(errs.Conflict, "template %s exists", req.Name).WithCommand("change it with", "pillarctl template update %s", req.Name)
	}
	if err := checkGroupName("template", req.Name); err != nil {
		return ops.Change{}, err
	}
	return c.saveTemplate(model.Template{Name: req.Name}, req, "created")
}

func (c *call) updateTemplate(req ops.TemplateRequest) (ops.Change, error) {
	t, err := c.findTemplate(req.Name)
	if err != nil {
		return ops.Change{}, err
	}
	return c.saveTemplate(t, req, "updated")
}

func (c *call) saveTemplate(t model.Template, req ops.TemplateRequest, verb string) (ops.Change, error) {
	t.State, t.Saltenv = *cmp.Or(req.State, &t.State), *cmp.Or(req.Saltenv, &t.Saltenv)
	t.Projects, t.Params = sortedSet(*cmp.Or(req.Projects, &t.Projects)), sortedSet(*cmp.Or(req.Params, &t.Params))
	problems := []error{describe(&t.Description, req.Description)}
	if len(t.State) > maxName || !stateName.MatchString(t.State) || strings.HasSuffix(t.State, ".sls") {
		problems = append(problems, invalid("%.120q can't name a state", t.State).WithTerminalHint("name it as for state.apply, such as --state app.deploy for app/deploy.sls"))
	}
	if t.Saltenv != "" {
		problems = append(problems, checkText("saltenv", t.Saltenv))
	}
	for _, project := range t.Projects {
		_, err := c.findProject(project)
		problems = append(problems, err)
	}
	for _, name := range t.Params {
		problems = append(problems, checkKey(name))
	}
	if err := cmp.Or(problems...); err != nil {
		return ops.Change{}, err
	}
	t.Stamp = c.stamp()
	store.Templates().Put(c.tx, &t, t.Name)
	who := "admins"
	if len(t.Projects) > 0 {
		who += " and the teams of " + strings.Join(t.Projects, ", ")
	}
	return ops.Change{Summary: fmt.Sprintf("%s template %s, with which %s may run the state %s", verb, t.Name, who, t.State)}, nil
}

func (c *call) removeTemplate(req ops.Removal) (ops.Change, error) {
	if _, stored := store.Templates().Find(c.view, req.Name); !stored {
		_, err := c.findTemplate(req.Name)
		return ops.Change{}, err
	}
	for _, task := range openTasks(c.view) {
		if task.Template == req.Name {
			return ops.Change{}, errs.Errorf(errs.Conflict, "template %s is in use by task %s", req.Name, task.ID).WithHint("wait until that has ended")
		}
	}
	removed := 0
	for _, project := range c.savedProjects(req.Name) {
		removed += deleteRecords(c.tx, model.SavedFor(req.Name, project))
	}
	store.Templates().Delete(c.tx, req.Name)
	return ops.Change{Summary: fmt.Sprintf("removed template %s, with %s", req.Name, english.Plural(removed, "saved default", ""))}, nil
}

func deleteRecords(tx *store.Tx, target model.Target) int {
	return store.Records().Delete(tx, target.Kind, target.ID)
}

// savedProjects names the projects for which a template has defaults. The empty name is no project.
func (c *call) savedProjects(template string) (projects []string) {
	for row := range store.Records().Scan(c.view, model.KindTemplate) {
		if name, project := model.AddressOf(row.Key()).Target.Saved(); name == template {
			projects = append(projects, project)
		}
	}
	return slices.Compact(projects)
}

// templatesUsing names the templates that a project may run, or has defaults in.
func (c *call) templatesUsing(project string) (users []string) {
	for row := range store.Templates().Scan(c.view) {
		if t, err := row.Open(); err == nil && (slices.Contains(t.Projects, project) || slices.Contains(c.savedProjects(t.Name), project)) {
			users = append(users, "template "+t.Name)
		}
	}
	return users
}

// taskOwners is owners for a task, or for a template's defaults.
func (c *call) taskOwners(target model.Target) []string {
	if target.Kind == model.KindTask {
		if task, _ := store.Tasks().Get(c.view, target.ID); task != nil && task.Project != "" {
			return []string{task.Project}
		}
		return nil
	}
	name, project := target.Saved()
	if t, _ := store.Templates().Get(c.view, name); t != nil && slices.Contains(t.Projects, project) {
		return []string{project}
	}
	return nil
}

func (c *call) forgetDefaults(req ops.ForgetRequest) (ops.Change, error) {
	if _, err := c.findTemplate(req.Name); err != nil {
		return ops.Change{}, err
	}
	target := model.SavedFor(req.Name, req.Project)
	c.about(target)
	saved := slices.Collect(lastParts(store.Records().Scan(c.view, target.Kind, target.ID), nil))
	if len(saved) == 0 {
		return ops.Change{}, errs.Errorf(errs.NotFound, "template %s has no saved defaults for %s", req.Name, whose(req.Project)).
			WithTerminalHint("see them with pillarctl template show %s, and name their project with --project", req.Name)
	}
	if len(req.Keys) == 0 {
		c.event.Names = saved
	}
	for _, key := range req.Keys {
		within := slices.DeleteFunc(slices.Clone(saved), func(name string) bool { return !model.Within(name, key) })
		if len(within) == 0 {
			return ops.Change{}, notFound(key, slices.Values(saved), "template %s has no saved default %.120q for %s", req.Name, key, whose(req.Project))
		}
		c.event.Names = sortedSet(append(c.event.Names, within...))
	}
	for _, name := range c.event.Names {
		store.Records().Delete(c.tx, paramAddress(target, name).Key()...)
	}
	return ops.Change{Summary: fmt.Sprintf("removed %s of template %s for %s",
		english.Plural(len(c.event.Names), "saved default", ""), req.Name, whose(req.Project))}, nil
}

func whose(project string) string {
	if project == "" {
		return "minions outside projects"
	}
	return "project " + project
}

func (c *call) templates(ops.None) ([]*model.Template, error) {
	list := []*model.Template{}
	for row := range store.Templates().Scan(c.view) {
		t, err := c.findTemplate(row.Last())
		if err == nil {
			list = append(list, &t)
		} else if errs.From(err).Code != errs.NotFound {
			return nil, err
		}
	}
	return list, nil
}

func (c *call) showTemplate(req ops.Named) (ops.TemplateView, error) {
	t, err := c.findTemplate(req.Name)
	if err != nil {
		return ops.TemplateView{}, err
	}
	view := ops.TemplateView{Template: &t, Runnable: []string{}, Defaults: []ops.Defaults{}}
	for project := range lastParts(store.Projects().Scan(c.view), func(project string) bool { return c.mayRun(&t, project) }) {
		view.Runnable = append(view.Runnable, project)
	}
	for _, project := range c.savedProjects(t.Name) {
		if target := model.SavedFor(t.Name, project); c.may(model.Read, c.owners(target)...) {
			view.Defaults = append(view.Defaults, ops.Defaults{Project: project, Values: c.shownParams(target)})
		}
	}
	return view, nil
}

func (c *call) mayRun(t *model.Template, project string) bool {
	return c.Admin || slices.Contains(t.Projects, project) && c.may(model.Run, project)
}

func (c *call) shownParams(target model.Target) []ops.Record {
	shown := []ops.Record{}
	for row := range store.Records().Scan(c.view, target.Kind, target.ID) {
		shown = append(shown, c.shownRow(row, model.AddressOf(row.Key())))
	}
	return shown
}
