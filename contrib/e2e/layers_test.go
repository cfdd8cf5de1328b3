package e2e

import (
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

func TestSaltGetsTheWinningLayer(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	m := livetest.NewMaster(t, d, nil)
	for _, step := range []struct{ commands, want string }{
		{"varset create org; varset attach org --all; set environment default --set org", "default"},
		{"project create shop --match web*; varset create stage --project shop; varset attach stage --project shop; set environment staging --set stage", "staging"},
		{"set environment production --minion web1", "production"},
		{"varset create policy --priority; varset attach policy --all; set environment locked --set policy", "locked"},
	} {
		for command := range strings.SplitSeq(step.commands, ";") {
			d.Ctl(t, strings.Fields(command)...)
		}
		if got := m.Compile(t, "web1", options{}, options{}); got["environment"] != step.want {
			t.Fatalf("Salt got %v; want %s", got, step.want)
		}
	}
	says(t, d.Ctl(t, "explain", "web1", "environment"), `wins  "locked"`, `lost  "production"`, `lost  "staging"`, `lost  "default"`)
}
