package web

import (
	"cmp"
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/web/display"
	"pillard/saltbridge/errs"
)

type taskForm struct {
	ops.TemplateView
	// Project is the chosen tab. It is empty for an admin's run on any minions.
	Project string
	Rows    params
	// Blank is what "Add a parameter" copies.
	Blank   param
	CanSave bool
}

// taskForm returns the form as it is before anyone types.
func (v *visit) taskForm() (taskForm, error) {
	template, err := ask(v, ops.TemplateShow, ops.Named{Name: v.Form.Get("template")})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{})
	if err := cmp.Or(err, rightsErr); err != nil {
		return taskForm{}, err
	}
	f := taskForm{TemplateView: template, Project: v.Form.Get("project")}
	// An admin may run a template in any project, but most often means one of its own.
	own := slices.IndexFunc(template.Runnable, func(project string) bool { return slices.Contains(template.Projects, project) })
	if own >= 0 && !v.Form.Has("project") {
		f.Project = template.Runnable[own]
	}
	f.Rows, f.CanSave = firstParams(template, f.Project), v.Admin || slices.Contains(allowed.Projects, f.Project)
	return f, nil
}

func (v *visit) showTaskForm() error {
	if id := v.Form.Get("again"); id != "" && !v.typed {
		return v.showTaskAgain(id)
	}
	f, err := v.taskForm()
	if err == nil && v.typed {
		f.Rows, err = v.typedParams(f.Rows)
	}
	if err != nil {
		return err
	}
	return v.renderTaskForm(f)
}

// showTaskAgain fills the form as an earlier run had it, but for its secrets.
func (v *visit) showTaskAgain(id string) error {
	task, err := ask(v, ops.TaskShow, ops.TaskRequest{ID: id, Limit: 1, AllMinions: true})
	if err != nil {
		return err
	}
	v.fill("template", task.Template, "test", ticked(task.Test), "minions", strings.Join(task.MinionIDs, "\n"))
	if task.WholeProject && task.Project != "" {
		v.fill("reach", "project", "minions", "")
	}
	v.Form.Set("project", task.Project)
	f, err := v.taskForm()
	if err != nil {
		return err
	}
	var given params
	for _, r := range task.Params {
		if given = append(given, paramOf(r)); r.Secret {
			v.Form.Set(lostText, "on")
		}
	}
	f.Rows = f.Rows.with(given)
	return v.renderTaskForm(f)
}

// switchTab shows another project's form, with the rows that were changed in this one.
func (v *visit) switchTab(changed params) error {
	v.Form.Set("project", v.Form.Get("tab"))
	f, err := v.taskForm()
	if err != nil {
		return err
	}
	f.Rows = f.Rows.with(changed)
	return v.renderTaskForm(f)
}

func (v *visit) renderTaskForm(f taskForm) error {
	if len(f.Params) == 0 && !slices.ContainsFunc(f.Rows, func(p param) bool { return !p.Fixed }) {
		f.Rows = append(f.Rows, param{})
	}
	for i, p := range f.Rows {
		if p.Secret() && p.Text != "" {
			f.Rows[i].Text = ""
			v.Form.Set(lostText, "on")
		}
	}
	v.Form.Del("text")
	return v.render("taskform", "Run "+f.Name, f)
}

func (v *visit) runTask() error {
	f, err := v.taskForm()
	if err != nil {
		return err
	}
	rows, err := v.typedParams(f.Rows)
	if err != nil {
		return err
	}
	if v.Form.Has("tab") {
		return v.switchTab(rows.changed(f.Rows))
	}
	req := ops.RunRequest{Template: f.Name, Project: f.Project, Test: v.Form.Has("test"), Save: v.Form.Has("save"), OnlyOutside: true}
	// An empty list would mean the whole project, so that takes a choice of its own.
	if v.Form.Get("reach") != "project" {
		if req.Minions = v.minionIDs("minions"); len(req.Minions) == 0 {
			return errs.Errorf(errs.Invalid, "no minions are named")
		}
	}
	var unset []string
	if req.Params, unset, err = rows.request(f.Rows); err != nil {
		return err
	}
	return v.once(v.Form.Get(formKey), func() error {
		started, err := ask(v, ops.TaskRun, req)
		if err != nil {
			return err
		}
		change := ops.Change{Summary: "started on " + display.Plural(started.Minions, "minion"), Notes: started.Notes}
		if len(unset) > 0 {
			change.Notes = append(change.Notes, "it got no value for "+strings.Join(unset, ", ")+", which you left empty")
		}
		return v.announce(notice{Change: change}, link("tasks/show", "id", started.ID))
	})
}
