package web

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/yaml"
)

// The types of parameter beside the formats.
const (
	typeSecret    = "secret"
	typeEphemeral = "ephemeral"
)

// A param is one row of a task's form.
type param struct {
	Name, Text, Type string
	// Fixed says that the template names it, and Saved that it has a default.
	Fixed, Saved bool
}

func (p param) Secret() bool { return p.Type == typeSecret || p.Type == typeEphemeral }

type taskForm struct {
	ops.TemplateView
	Project string
	Rows    []param
	// Blank is what "Add a parameter" copies.
	Blank   param
	CanSave bool
}

// savedParam returns a default as a textarea can hold it.
func savedParam(r ops.Record) param {
	p := param{Name: r.Name, Fixed: true, Saved: true}
	if r.Category == ops.CategoryEnv {
		p.Name = model.EnvKey + model.Separator + r.Name
	}
	if r.Secret {
		p.Type = typeSecret
		return p
	}
	if p.Text, p.Type = source(&r); !editable(p.Text) || strings.Contains(p.Text, "\r") {
		p.Text, p.Type = yaml.Print(r.Value.V), "yaml"
	}
	return p
}

// taskForm returns the form as it is before anyone types.
func (v *visit) taskForm() (taskForm, error) {
	template, err := ask(v, ops.TemplateShow, ops.Named{Name: v.Form.Get("template")})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{})
	if err := cmp.Or(err, rightsErr); err != nil {
		return taskForm{}, err
	}
	f := taskForm{TemplateView: template, Project: v.Form.Get("project")}
	if f.Project == "" && !v.Form.Has("alone") && len(template.Runnable) > 0 {
		f.Project = template.Runnable[0]
	}
	f.CanSave = v.Admin || slices.Contains(allowed.Projects, f.Project)
	for _, defaults := range template.Defaults {
		for _, r := range defaults.Values {
			if defaults.Project == f.Project {
				f.Rows = append(f.Rows, savedParam(r))
			}
		}
	}
	for _, name := range template.Params {
		if !slices.ContainsFunc(f.Rows, func(p param) bool { return model.Within(p.Name, name) }) {
			f.Rows = append(f.Rows, param{Name: name, Fixed: true})
		}
	}
	return f, nil
}

// typedParams reads the rows, and marks those that f had from the start.
func (v *visit) typedParams(f taskForm) ([]param, error) {
	names, texts, types := v.Form["param"], v.Form["text"], v.Form["type"]
	if len(names) != len(texts) || len(names) != len(types) {
		return nil, errs.Errorf(errs.Invalid, "each parameter needs a name, a value and a type")
	}
	rows := make([]param, len(names))
	for i := range rows {
		p := param{Name: strings.TrimSpace(names[i]), Text: texts[i], Type: types[i]}
		if first := f.row(p.Name); first.Fixed {
			p.Fixed, p.Saved = true, first.Saved
			// Whoever types over a secret has typed a secret.
			if first.Secret() && !p.Secret() {
				p.Type = typeSecret
			}
		}
		rows[i] = p
	}
	return rows, nil
}

func (f taskForm) row(name string) param {
	if i := slices.IndexFunc(f.Rows, func(p param) bool { return p.Name == name }); i >= 0 {
		return f.Rows[i]
	}
	return param{}
}

func (v *visit) showTaskForm() error {
	f, err := v.taskForm()
	if err != nil {
		return err
	}
	if v.typed {
		if f.Rows, err = v.typedParams(f); err != nil {
			return err
		}
	} else if len(f.Params) == 0 {
		f.Rows = append(f.Rows, param{})
	}
	for i, p := range f.Rows {
		if p.Secret() && p.Text != "" {
			f.Rows[i].Text = ""
			v.Form.Set(lostText, "on")
		}
	}
	v.Form.Del("text")
	v.Form.Set("once", rand.Text())
	return v.render("taskform", "Run "+f.Name, f)
}

func (v *visit) runTask() error {
	f, err := v.taskForm()
	if err != nil {
		return err
	}
	rows, err := v.typedParams(f)
	if err != nil {
		return err
	}
	req := ops.RunRequest{Template: f.Name, Project: f.Project, Test: v.Form.Has("test"), Save: v.Form.Has("save")}
	// An empty list would mean the whole project, so that takes a choice of its own.
	if v.Form.Get("reach") != "project" {
		if req.Minions = v.lines("minions"); len(req.Minions) == 0 {
			return errs.Errorf(errs.Invalid, "no minions are named")
		}
	}
	for _, p := range rows {
		// A row that was left alone is left out, so that its saved default applies as it is.
		if p == f.row(p.Name) || p.Text == "" && (p.Secret() || !p.Saved) {
			continue
		}
		one := ops.Param{Name: p.Name, Text: ops.Input(p.Text), Format: p.Type}
		if p.Secret() {
			one = ops.Param{Name: p.Name, Text: formats.TrimSecret(one.Text), Secret: true, Ephemeral: p.Type == typeEphemeral}
		}
		req.Params = append(req.Params, one)
	}
	return v.once(cmp.Or(v.Form.Get("once"), rand.Text()), func() error {
		started, err := ask(v, ops.TaskRun, req)
		if err != nil {
			return err
		}
		return v.announce(ops.Change{Summary: "started on " + plural(started.Minions, "minion"), Notes: started.Notes}, link("tasks/show", "id", started.ID), "")
	})
}
