package web

import (
	"cmp"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/yaml"
)

func (v *visit) showDeclarations() error {
	all, err := ask(v, ops.Declarations, ops.None{})
	if err != nil {
		return err
	}
	page := pageOf(v, all, func(d ops.Declaration) string { return d.Project + "\n" + d.Name })
	return v.render("declarations", "Declarations", struct{ Declarations []ops.Declaration }{page})
}

func (v *visit) undeclare() error {
	name, project := v.Form.Get("key"), v.Form.Get("project")
	list := v.Back("declarations")
	p := proposal{Title: "Delete the declaration of " + name, Button: "Delete", Cancel: list, next: list, Warning: "Stored values of that name stay."}
	return propose(v, p, ops.Undeclare, ops.UndeclareRequest{Name: name, Project: project})
}

func (v *visit) showDeclarationForm() error {
	projects, err := ask(v, ops.ProjectList, ops.None{})
	all, declaredErr := ask(v, ops.Declarations, ops.None{})
	if err := cmp.Or(v.adminsOnly("declare keys"), err, declaredErr); err != nil {
		return err
	}
	old, title, key := ops.Declaration{}, "Declare a key", v.Form.Get("key")
	missing := errs.Errorf(errs.NotFound, "%.120s is not declared", key)
	switch i := slices.IndexFunc(all, func(d ops.Declaration) bool { return d.Name == key && d.Project == v.Form.Get("project") }); {
	case i >= 0:
		old, title = all[i], "Edit the declaration of "+key
		v.fill("required", ticked(old.Required), "schema", old.Schema, "description", old.Description, "has_default", ticked(old.Default != nil))
		if old.Default != nil {
			// A declaration keeps its default as a value, and YAML can write any.
			v.fill("default", yaml.Print(old.Default.V), "format", "yaml")
		}
	case key == "":
	case v.gone(missing):
		v.Form.Set("name", key)
	default:
		return missing
	}
	return v.render("declarationform", title, struct {
		Old       ops.Declaration
		Overtaken bool
		Projects  []*model.Project
	}{old, v.expectStamp(old.Stamp), projects})
}

func (v *visit) declare() error {
	expect, err := v.expected()
	if err != nil {
		return err
	}
	req := ops.DeclareRequest{
		UndeclareRequest: ops.UndeclareRequest{Name: cmp.Or(v.Form.Get("key"), v.word("name")), Project: v.Form.Get("project")},
		Expect:           expect, Required: new(v.Form.Has("required")), NoDefault: !v.Form.Has("has_default"),
		Schema: new(v.Form.Get("schema")), Description: new(v.Form.Get("description")),
	}
	if !req.NoDefault {
		req.Default, req.Format = new(dropEnter(v.Form.Get("default"), "")), v.Form.Get("format")
	}
	return propose(v, proposal{Title: "Declare " + req.Name, Button: "Save", next: v.Back("declarations")}, ops.Declare, req)
}
