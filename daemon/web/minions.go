package web

import (
	"cmp"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (v *visit) showMinions() error {
	req := ops.MinionsRequest{Project: v.Form.Get("project"), Search: v.word("q"), From: v.Form.Get("from"), Limit: pageRows, States: v.lines("state")}
	found, err := ask(v, ops.Minions, req)
	projects, projectsErr := ask(v, ops.ProjectList, ops.None{})
	if err := cmp.Or(err, projectsErr); err != nil {
		return err
	}
	return v.render("minions", "Minions", struct {
		ops.MinionPage
		States   []string
		Projects []*model.Project
	}{found, ops.MinionStates(), projects})
}
