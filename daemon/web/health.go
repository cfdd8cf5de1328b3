package web

import (
	"cmp"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/web/display"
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
		Requests, Latency display.Plot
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
	minutes := display.ByMinute(page.Stats)
	page.Requests, page.Latency = display.PlotRequests(minutes), display.PlotLatency(minutes)
	return v.render("health", "Health", page)
}

func (v *visit) refreshAll() error { return v.refresh(ops.RefreshRequest{}, "health") }

// refresh reports on the page next. It counts as failed if no minion took its pillar, of some that should have.
func (v *visit) refresh(req ops.RefreshRequest, next string) error {
	return v.once(v.Form.Get(formKey), func() error {
		done, err := ask(v, ops.Refresh, req)
		if err != nil {
			return err
		}
		n := notice{Change: ops.Change{Summary: "refreshed " + display.Plural(len(done.Refreshed), "minion")}}
		if silent := done.NoAnswer; len(silent) > 0 {
			n.Notes = append(n.Notes, display.Plural(len(silent), "minion")+" did not answer, such as "+strings.Join(first(5, silent).([]string), ", "))
		}
		if len(done.Errors) > 0 {
			n.Notes = append(n.Notes, display.Plural(len(done.Errors), "minion")+" would get errors, and kept the old pillar")
		}
		if len(done.Refreshed) == 0 {
			n.Summary, n.Failed = "no minion was refreshed", len(n.Notes) > 0
		}
		return v.announce(n, next)
	})
}
