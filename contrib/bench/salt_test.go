package bench

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"text/tabwriter"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

var (
	//go:embed worker.py
	workerScript string
	//go:embed ready.py
	readyModule string
)

// The ways to get a pillar. The ready answer is the limit of what any ext_pillar can reach.
const (
	alone = iota
	cached
	ready
	through
	ways
)

// A timing is in milliseconds. A request is Salt's set-up and then the compile step.
type timing struct{ request, step float64 }

type timings []timing

func (all timings) median() timing {
	var requests, steps []float64
	for _, t := range all {
		requests, steps = append(requests, t.request), append(steps, t.step)
	}
	return timing{median(requests), median(steps)}
}

// A rig has a master's config for each way, and one worker process that runs them all.
type rig struct {
	b      *testing.B
	worker *salttest.Oracle
	daemon *livetest.Daemon
	etc    [ways]string
	saved  string
}

func newRig(b *testing.B, worker *salttest.Oracle, r request) *rig {
	g := &rig{b: b, worker: worker, daemon: livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})}
	modules := livetest.Write(b, b.TempDir(), map[string]string{"pillar/ready.py": readyModule})
	g.saved = filepath.Join(modules, "answer")
	for way, options := range [ways]livetest.Options{
		alone:   {"pillar_roots": r.roots},
		cached:  {"pillar_roots": r.roots, "pillar_cache": true},
		ready:   {"module_dirs": []string{modules}, "ext_pillar": []any{livetest.Options{"ready": g.saved}}},
		through: {},
	} {
		maps.Copy(options, r.Opts)
		master := livetest.NewMaster(b, nil, options)
		if g.etc[way] = master.Etc; way == through {
			master.Connect(b, g.daemon)
		}
	}
	return g
}

// ask returns the time that a request took, and a digest of its pillar, which is empty for errors.
func (g *rig) ask(way int, r request) (timing, string) {
	saveTo := ""
	if way == alone {
		saveTo = g.saved
	}
	answer, err := g.worker.Ask(value.NewList(g.etc[way], toJSON(g.b, r), saveTo))
	must(g.b, err)
	got := answer.(*value.List).Items
	setUp, step := got[0].(float64)*1e3, got[1].(float64)*1e3
	return timing{setUp + step, step}, got[2].(string)
}

// same is ask for a pillar that must be the one that Salt alone gave.
func (g *rig) same(way int, r request, want string) timing {
	took, got := g.ask(way, r)
	if got != want {
		g.b.Fatalf("the pillar of %s differs from Salt's", r.Minion)
	}
	return took
}

// warm times each way in turn, so that all meet the same noise.
func (g *rig) warm(r request) (medians [ways]timing, ok bool) {
	const rounds, slowRounds = 15, 3
	first, want := g.ask(alone, r)
	if want == "" {
		return medians, false
	}
	var all [ways]timings
	for way := range ways {
		g.ask(way, r)
	}
	for round := range rounds {
		for i := range ways {
			switch way := (i + round) % ways; {
			case way == alone && round >= slowRounds && first.request > 100:
			case way == through:
				all[way] = append(all[way], g.same(way, r, want))
			default:
				took, _ := g.ask(way, r)
				all[way] = append(all[way], took)
			}
		}
	}
	for way := range ways {
		medians[way] = all[way].median()
	}
	return medians, true
}

// A result is the median over a tree's requests.
type result struct {
	tree string
	ways [ways]timing
}

// BenchmarkWarm compares the ways on the trees in $TREES, or else on generated
// ones. It prints a table, and draws it into the file $PLOT.
func BenchmarkWarm(b *testing.B) {
	trees := named(b)
	if len(trees) == 0 {
		trees = []tree{generated(b, 4, 30), typical(b), generated(b, 100, 100)}
	}
	var results []result
	for _, t := range trees {
		worker := salttest.Start(b, workerScript)
		var all [ways]timings
		for _, r := range t.requests {
			g := newRig(b, worker, r)
			if medians, ok := g.warm(r); ok {
				for way := range ways {
					all[way] = append(all[way], medians[way])
				}
			}
			g.daemon.Stop()
		}
		if len(all[alone]) == 0 {
			b.Fatalf("Salt gives only errors for %s", t.name)
		}
		res := result{tree: t.name}
		for way := range ways {
			res.ways[way] = all[way].median()
		}
		results = append(results, res)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nrequest (compile step), ms\tSalt\tpillar_cache*\tready answer\tpillard\tfaster than Salt\tagainst ready")
	for _, res := range results {
		fmt.Fprint(w, res.tree)
		for _, t := range res.ways {
			fmt.Fprintf(w, "\t%.1f (%.2f)", t.request, t.step)
		}
		fmt.Fprintf(w, "\t%s\t%.3fx\n", faster(res.ways[alone], res.ways[through]), res.ways[through].request/res.ways[ready].request)
	}
	must(b, w.Flush())
	fmt.Println("* on a hit: it serves old values until its time runs out, and holds secrets in clear")
	if path := os.Getenv("PLOT"); path != "" {
		must(b, os.WriteFile(path, plot(results), 0o644))
	}
	b.ReportMetric(0, "ns/op")
}

func faster(salt, pillard timing) string {
	return fmt.Sprintf("%.1fx (%.0fx)", salt.request/pillard.request, salt.step/pillard.step)
}

// BenchmarkCold times the requests that pillard can't answer from memory, on 100,000 lines.
func BenchmarkCold(b *testing.B) {
	const rounds = 5
	r := generated(b, 100, 1000).requests[0]
	g := newRig(b, salttest.Start(b, workerScript), r)
	// Salt takes many seconds, so it runs once.
	took, want := g.ask(alone, r)
	g.same(through, r, want)
	salt := timings{took}
	var first, unseen, edited, warm timings
	for round := range rounds {
		r.Minion = fmt.Sprint("new", round)
		took, want := g.ask(through, r)
		unseen = append(unseen, took)
		g.daemon.Stop()
		g.daemon.Start(b)
		first = append(first, g.same(through, r, want))
		warm = append(warm, g.same(through, r, want))

		r.edit(b, round)
		took, got := g.ask(through, r)
		if edited = append(edited, took); got == want || got == "" {
			b.Fatal("the edit is not in the pillar")
		}
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\n100,000 lines\trequest (compile step), ms\tfaster than Salt")
	for _, row := range []struct {
		name string
		all  timings
	}{{"Salt", salt}, {"the daemon's first request", first}, {"a minion not seen before", unseen}, {"after one file is edited", edited}, {"warm", warm}} {
		t := row.all.median()
		fmt.Fprintf(w, "%s\t%.1f (%.1f)\t%s\n", row.name, t.request, t.step, faster(salt.median(), t))
	}
	must(b, w.Flush())
	b.ReportMetric(0, "ns/op")
}
