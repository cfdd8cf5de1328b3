package web

import (
	"cmp"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (v *visit) showSets() error {
	found, err := ask(v, ops.VarsetFind, ops.FindRequest{Search: v.word("q"), Window: v.window(pageRows), Limit: pageRows})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{})
	if err := cmp.Or(err, rightsErr); err != nil {
		return err
	}
	v.paginate(pageRows, found.Total)
	return v.render("sets", "Sets", struct {
		ops.SetPage
		CanAdd bool
	}{found, v.Admin || len(allowed.Projects) > 0})
}

func (v *visit) showSet() error {
	set, err := ask(v, ops.VarsetGet, ops.Named{Name: v.Form.Get("set")})
	if err != nil {
		return err
	}
	target := model.InSet(set.Name)
	values, err := v.listValues(ops.ListRequest{Place: ops.Place{Target: target}})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{Targets: []model.Target{target}})
	projects, projectsErr := ask(v, ops.ProjectList, ops.None{})
	if err := cmp.Or(err, rightsErr, projectsErr); err != nil {
		return err
	}
	return v.render("set", set.Name, struct {
		valueList
		Set      ops.SetView
		Writable bool
		// AdminOnly are the values that keep the caller from attaching or deleting it.
		AdminOnly []ops.Address
		Projects  []*model.Project
	}{values, set, len(allowed.Targets) > 0, allowed.AdminOnly, projects})
}

// changeSet attaches, detaches or deletes, as the button says.
func (v *visit) changeSet() error {
	name := v.Form.Get("set")
	here := targetLink(model.InSet(name))
	op, p := ops.VarsetAttach, proposal{Title: "Attach " + name, Button: "Attach", next: here}
	switch v.Form.Get("do") {
	case "delete":
		p = proposal{Title: "Delete the set " + name, Button: "Delete", Cancel: here, next: "sets", Warning: "Its values and their history are deleted with it, for good."}
		return propose(v, p, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: name}, WithValues: true})
	case "detach":
		op, p.Title, p.Button, p.Cancel = ops.VarsetDetach, "Detach "+name, "Detach", here
	}
	var reach model.Reach
	switch v.Form.Get("reach") {
	case "all":
		reach.All = true
	case "project":
		reach.Projects = v.lines("project")
	case "minion":
		reach.Minions = v.minionIDs("minion")
	case "listed":
		// A Detach button names one ID as it is stored.
		reach.Minions = v.Form["listed"]
	}
	return propose(v, p, op, ops.AttachRequest{Name: name, Reach: reach})
}

func (v *visit) showSetForm() error {
	allowed, err := ask(v, ops.Rights, ops.RightsRequest{})
	if err != nil {
		return err
	}
	page, title := struct {
		Old       ops.SetView
		Overtaken bool
		Owners    []string
	}{Owners: allowed.Projects}, "Create a set"
	if name := v.Form.Get("set"); name != "" {
		switch page.Old, err = ask(v, ops.VarsetGet, ops.Named{Name: name}); {
		case v.gone(err):
			v.Form.Set("name", name)
		case err != nil:
			return err
		default:
			title = "Edit the set " + name
			v.fill("description", page.Old.Description, "priority", ticked(page.Old.Priority))
		}
	}
	if !v.Admin && (len(page.Owners) == 0 || page.Old.Name != "" && !slices.Contains(page.Owners, page.Old.Project)) {
		return errs.Errorf(errs.Denied, "making or changing a set needs the right to write in its project")
	}
	page.Overtaken = v.expectStamp(page.Old.Stamp)
	return v.render("setform", title, page)
}

func (v *visit) saveSet() error {
	expect, err := v.expected()
	if err != nil {
		return err
	}
	req := ops.VarsetRequest{
		Expect: expect, Name: cmp.Or(v.Form.Get("set"), v.word("name")), Project: v.Form.Get("owner"),
		Priority: new(v.Form.Has("priority")), Description: new(v.Form.Get("description")),
	}
	next := targetLink(model.InSet(req.Name))
	if v.Form.Get("set") == "" {
		// A new set reaches no minion, so there is nothing to review.
		return apply(v, ops.VarsetCreate, req, next)
	}
	return propose(v, proposal{Title: "Change the set " + req.Name, Button: "Save", next: next}, ops.VarsetUpdate, req)
}
