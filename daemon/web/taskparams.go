package web

import (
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
	// Fixed says that the form has the row from the start, and Saved that it has a default.
	Fixed, Saved bool
}

func (p param) Secret() bool { return p.Type == typeSecret || p.Type == typeEphemeral }

// pillarKey returns a record's key in the pillar, which for an environment variable is not its name.
func pillarKey(at ops.Address) string {
	if at.Category == ops.CategoryEnv {
		return model.EnvKey + model.Separator + at.Name
	}
	return at.Name
}

// paramOf returns a stored parameter as a textarea can hold it.
func paramOf(r ops.Record) param {
	p := param{Name: pillarKey(r.Address)}
	switch {
	case r.Ephemeral:
		p.Type = typeEphemeral
	case r.Secret:
		p.Type = typeSecret
	default:
		if p.Text, p.Type = source(&r); !editable(p.Text) || strings.Contains(p.Text, "\r") || p.Type == "" && dropEnter(p.Text, "") != p.Text {
			p.Text, p.Type = yaml.Print(r.Value.V), "yaml"
		}
	}
	return p
}

// params are the rows of a task's form.
type params []param

// firstParams returns the rows that a project's form starts with.
func firstParams(t ops.TemplateView, project string) (rows params) {
	for _, defaults := range t.Defaults {
		for _, r := range defaults.Values {
			// A run without a project may take in any project's minions, so all their secrets stay secret.
			if defaults.Project == project || project == "" && r.Secret {
				p := paramOf(r)
				p.Fixed, p.Saved = true, true
				rows = append(slices.DeleteFunc(rows, func(other param) bool { return other.Name == p.Name }), p)
			}
		}
	}
	for _, name := range t.Params {
		if !slices.ContainsFunc(rows, func(p param) bool { return model.Within(p.Name, name) }) {
			rows = append(rows, param{Name: name, Fixed: true})
		}
	}
	return rows
}

func (rows params) named(name string) param {
	if i := slices.IndexFunc(rows, func(p param) bool { return p.Name == name }); i >= 0 {
		return rows[i]
	}
	return param{}
}

// adopt marks p as the row of its name is marked.
func (rows params) adopt(p param) param {
	first := rows.named(p.Name)
	p.Fixed, p.Saved = first.Fixed, first.Saved
	// Whoever types over a secret has typed a secret.
	if first.Secret() && !p.Secret() {
		p.Type = typeSecret
	}
	return p
}

// with returns the rows with others in place of those of the same names, or after them.
func (rows params) with(others params) params {
	all := slices.Clone(rows)
	for _, p := range others {
		if i := slices.Index(all, rows.named(p.Name)); i >= 0 {
			all[i] = rows.adopt(p)
		} else {
			all = append(all, rows.adopt(p))
		}
	}
	return all
}

// changed returns the rows that differ from those that the form started with, but for blank ones.
func (rows params) changed(first params) params {
	return slices.DeleteFunc(slices.Clone(rows), func(p param) bool { return p == first.named(p.Name) || p.Name+p.Text == "" })
}

// typedParams reads the rows of a form that started with first.
func (v *visit) typedParams(first params) (params, error) {
	names, texts, types := v.Form["param"], v.Form["text"], v.Form["type"]
	if len(names) != len(texts) || len(names) != len(types) {
		return nil, errs.Errorf(errs.Invalid, "each parameter needs a name, a value and a type")
	}
	rows := make(params, len(names))
	for i := range rows {
		rows[i] = first.adopt(param{Name: strings.TrimSpace(names[i]), Text: texts[i], Type: types[i]})
	}
	return rows, nil
}

// request returns the parameters to send, and the names of the rows that give nothing. A row
// that was left alone is not sent, so that its saved default applies as it is.
func (rows params) request(first params) (send []ops.Param, unset []string, err error) {
	seen := map[string]bool{}
	for _, p := range rows {
		switch {
		case p.Name == "" && p.Text != "":
			return nil, nil, errs.Errorf(errs.Invalid, "a parameter has a value, but no name")
		case p.Name != "" && seen[p.Name]:
			return nil, nil, errs.Errorf(errs.Invalid, "the parameter %.120s is given twice", p.Name).WithHint("clear the name and value of one")
		case p.Fixed && !p.Saved && p == first.named(p.Name):
			unset = append(unset, p.Name)
		}
		seen[p.Name] = true
	}
	for _, p := range rows.changed(first) {
		one := ops.Param{Name: p.Name, Text: formats.TrimSecret([]byte(p.Text)), Format: p.Type}
		if p.Secret() {
			one.Format, one.Secret, one.Ephemeral = "", true, p.Type == typeEphemeral
		}
		send = append(send, one)
	}
	return send, unset, nil
}
