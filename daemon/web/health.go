package web

import (
	"cmp"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// Rows in each of the health page's tables.
const healthRows = 10

func (v *visit) showHealth() error {
	var page struct {
		State             ops.State
		Stats             ops.Statistics
		Failing, Behind   ops.MinionPage
		Secrets           []ops.Record
		Allowed           ops.Allowed
		Requests, Latency plot
	}
	var failures [6]error
	page.State, failures[0] = ask(v, ops.Status, ops.None{})
	page.Stats, failures[1] = ask(v, ops.Stats, ops.None{})
	page.Failing, failures[2] = ask(v, ops.Minions, ops.MinionsRequest{States: []string{ops.MinionErrors}, Limit: healthRows})
	page.Behind, failures[3] = ask(v, ops.Minions, ops.MinionsRequest{States: []string{ops.MinionBehind}, Limit: healthRows})
	page.Secrets, failures[4] = ask(v, ops.OldSecrets, ops.OldSecretsRequest{Limit: healthRows})
	var targets []model.Target
	for _, r := range page.Secrets {
		targets = append(targets, r.Target)
	}
	page.Allowed, failures[5] = ask(v, ops.Rights, ops.RightsRequest{Targets: targets})
	if err := cmp.Or(failures[:]...); err != nil {
		return err
	}
	minutes := byMinute(page.Stats)
	page.Requests, page.Latency = plotRequests(minutes), plotLatency(minutes)
	return v.render("health", "Health", page)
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
