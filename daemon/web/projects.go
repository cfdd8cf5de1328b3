package web

import (
	"cmp"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (v *visit) showProjects() error {
	all, err := ask(v, ops.ProjectList, ops.None{})
	if err != nil {
		return err
	}
	projects, next := pageOf(v, all, func(p *model.Project) string { return p.Name })
	return v.render("projects", "Projects", struct {
		Projects []*model.Project
		Next     string
	}{projects, next})
}

func (v *visit) project() (*model.Project, error) {
	all, err := ask(v, ops.ProjectList, ops.None{})
	name := v.Form.Get("project")
	if i := slices.IndexFunc(all, func(p *model.Project) bool { return p.Name == name }); i >= 0 {
		return all[i], nil
	}
	return nil, cmp.Or[error](err, errs.Errorf(errs.NotFound, "there is no project %.120q that you may see", name))
}

func (v *visit) showProject() error {
	p, err := v.project()
	if err != nil {
		return err
	}
	sets, err := ask(v, ops.VarsetFind, ops.FindRequest{Project: p.Name, From: v.Form.Get("from"), Limit: pageRows})
	declared, declaredErr := ask(v, ops.Declarations, ops.None{})
	if err := cmp.Or(err, declaredErr); err != nil {
		return err
	}
	return v.render("project", p.Name, struct {
		ops.SetPage
		Project      *model.Project
		Declarations []ops.Declaration
	}{sets, p, slices.DeleteFunc(declared, func(d ops.Declaration) bool { return d.Project != p.Name })})
}

// changeProject deletes a project, or replaces a team's rights in it.
func (v *visit) changeProject() error {
	name := v.Form.Get("project")
	here := link("projects/show", "project", name)
	if v.Form.Get("do") == "delete" {
		p := proposal{Title: "Delete the project " + name, Button: "Delete", Cancel: here, next: "projects", Warning: "Its teams lose their rights in it."}
		return propose(v, p, ops.ProjectRemove, ops.Removal{Name: name})
	}
	req := ops.GrantRequest{Project: name, Group: v.word("team")}
	if v.Form.Get("do") == "grant" {
		req.Rights = []model.Right{model.Read}
		for _, right := range []model.Right{model.Write, model.Run} {
			if v.Form.Has(string(right)) {
				req.Rights = append(req.Rights, right)
			}
		}
	}
	change, err := ask(v, ops.ProjectGrant, req)
	if err != nil {
		return err
	}
	return v.announce(change, here, "")
}

func (v *visit) showProjectForm() (err error) {
	old, title := &model.Project{}, "Create a project"
	if v.Form.Get("project") != "" {
		if old, err = v.project(); err != nil {
			return err
		}
		title = "Edit the project " + old.Name
		v.fill("match", strings.Join(old.Match, "\n"), "description", old.Description)
	}
	return v.render("projectform", title, struct {
		Old       *model.Project
		Overtaken bool
	}{old, v.expectStamp(old.Stamp)})
}

func (v *visit) saveProject() error {
	expect, err := v.expected()
	if err != nil {
		return err
	}
	op, verb, name := ops.ProjectUpdate, "Change", v.Form.Get("project")
	if name == "" {
		op, verb, name = ops.ProjectCreate, "Create", v.word("name")
	}
	match, description := v.lines("match"), v.Form.Get("description")
	p := proposal{Title: verb + " the project " + name, Button: "Save", next: link("projects/show", "project", name)}
	return propose(v, p, op, ops.ProjectRequest{Expect: expect, Name: name, Match: match, Description: &description})
}
