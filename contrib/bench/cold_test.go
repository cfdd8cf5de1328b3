package bench

import (
	_ "embed"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

//go:embed worker.py
var workerScript string

// BenchmarkCold times the requests that pillard can't answer from its cache, on 100,000 lines,
// in a process that compiles as a master's worker does.
func BenchmarkCold(b *testing.B) {
	const rounds = 5
	r, worker := generated(b, 100, 1000).requests[0], salttest.Start(b, workerScript)
	daemon := livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})
	ours := livetest.NewMaster(b, daemon, nil)
	// ask returns the milliseconds that a request took, and a digest of its pillar.
	ask := func(master *livetest.Master) (float64, string) {
		answer, err := worker.Ask(value.NewList(master.Etc, toJSON(b, r)))
		must(b, err)
		got := answer.(*value.List).Items
		return got[0].(float64), got[1].(string)
	}
	same := func(want string) float64 {
		took, got := ask(ours)
		if got != want {
			b.Fatalf("the pillar of %s is not the one expected", r.Minion)
		}
		return took
	}
	// Salt takes many seconds, so it runs once.
	salts, want := ask(livetest.NewMaster(b, nil, livetest.Options{"pillar_roots": r.roots}))
	same(want)
	var first, unseen, edited, warm []float64
	for round := range rounds {
		r.Minion = fmt.Sprint("new", round)
		took, want := ask(ours)
		unseen = append(unseen, took)
		daemon.Stop()
		daemon.Start(b)
		first = append(first, same(want))
		warm = append(warm, same(want))

		r.edit(b, round)
		took, got := ask(ours)
		if edited = append(edited, took); got == want {
			b.Fatal("the edit is not in the pillar")
		}
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\n100,000 lines\tms\tfaster than Salt")
	for _, row := range []struct {
		name string
		took []float64
	}{{"Salt", []float64{salts}}, {"the daemon's first request", first}, {"a minion not seen before", unseen}, {"after one file is edited", edited}, {"warm", warm}} {
		fmt.Fprintf(w, "%s\t%.0f\t%.0fx\n", row.name, median(row.took), salts/median(row.took))
	}
	must(b, w.Flush())
	b.ReportMetric(0, "ns/op")
}
