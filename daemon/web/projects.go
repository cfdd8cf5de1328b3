package web

import (
	"cmp"
	"maps"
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
	page := pageOf(v, all, func(p *model.Project) string { return p.Name })
	return v.render("projects", "Projects", struct{ Projects []*model.Project }{page})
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
	page := struct {
		ops.SetPage
		Project      *model.Project
		Declarations []ops.Declaration
		Members      ops.MinionIDPage
		Allowed      ops.Allowed
		// Unused are the globs that match no known minion.
		Unused []string
	}{Project: p}
	var failures [4]error
	page.SetPage, failures[0] = ask(v, ops.VarsetFind, ops.FindRequest{Window: v.window(pageRows), Project: p.Name, Limit: pageRows})
	page.Declarations, failures[1] = ask(v, ops.Declarations, ops.None{})
	page.Members, failures[2] = ask(v, ops.MinionIDs, ops.MinionIDsRequest{Window: ops.Window{Count: true}, Project: p.Name})
	page.Allowed, failures[3] = ask(v, ops.Rights, ops.RightsRequest{Groups: slices.Collect(maps.Keys(p.Teams))})
	if err := cmp.Or(failures[:]...); err != nil {
		return err
	}
	v.paginate(pageRows, page.Total)
	page.Declarations = slices.DeleteFunc(page.Declarations, func(d ops.Declaration) bool { return d.Project != p.Name })
	for _, glob := range p.Match {
		if len(page.Members.IDs) == page.Members.Total && !slices.ContainsFunc(page.Members.IDs, (&model.Project{Match: []string{glob}}).Matches) {
			page.Unused = append(page.Unused, glob)
		}
	}
	return v.render("project", p.Name, page)
}

// changeProject deletes a project, or changes a team's rights in it.
func (v *visit) changeProject() error {
	name, team := v.Form.Get("project"), v.word("team")
	here := link("projects/show", "project", name)
	req := ops.GrantRequest{Project: name, Group: team}
	switch v.Form.Get("do") {
	case "delete":
		p := proposal{Title: "Delete the project " + name, Button: "Delete", Cancel: here, next: "projects", Warning: "Its teams lose their rights in it."}
		return propose(v, p, ops.ProjectRemove, ops.Removal{Name: name})
	case "revoke":
		return apply(v, ops.ProjectGrant, req, here)
	case "add":
		p, err := v.project()
		if err != nil {
			return err
		}
		req.Rights = slices.Clone(p.Teams[team])
	}
	for _, right := range []model.Right{model.Read, model.Write, model.Run} {
		if right == model.Read || v.Form.Has(string(right)) {
			req.Rights = append(req.Rights, right)
		}
	}
	p := proposal{Title: "Change the rights of " + team, Button: "Save", next: here}
	if v.Form.Get("do") != "add" {
		p.Cancel = here
	}
	return propose(v, p, ops.ProjectGrant, req)
}

func (v *visit) showProjectForm() error {
	if err := v.adminsOnly("make or change projects"); err != nil {
		return err
	}
	old, title := &model.Project{}, "Create a project"
	if name := v.Form.Get("project"); name != "" {
		switch p, err := v.project(); {
		case v.gone(err):
			v.Form.Set("name", name)
		case err != nil:
			return err
		default:
			old, title = p, "Edit the project "+name
			v.fill("match", strings.Join(old.Match, "\n"), "description", old.Description)
		}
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
