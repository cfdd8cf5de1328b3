package web

import (
	"cmp"
	"strings"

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

func (v *visit) refresh() error {
	done, err := ask(v, ops.Refresh, ops.RefreshRequest{})
	if err != nil {
		return err
	}
	change := ops.Change{Summary: "refreshed " + plural(len(done.Refreshed), "minion")}
	if n := len(done.NoAnswer); n > 0 {
		change.Notes = append(change.Notes, plural(n, "minion")+" did not answer, such as "+strings.Join(done.NoAnswer[:min(n, 5)], ", "))
	}
	if n := len(done.Errors); n > 0 {
		change.Notes = append(change.Notes, plural(n, "minion")+" would get errors, and kept the old pillar")
	}
	return v.announce(change, "health", "")
}
