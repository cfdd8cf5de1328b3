package api_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// A fleet has projects of 100 minions each. A project has five sets of 100
// records, and a minion has five records, so every minion's answer is as large.
func fleet(b *testing.B, projects int) *apitest.Rig {
	r := apitest.New(b)
	fill := func(target model.Target, prefix string, count int) {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "%s:key%d: value %[2]d of %s\n", prefix, i, prefix)
		}
		apitest.Do(r, ops.Import, ops.ImportRequest{Place: ops.Place{Target: target}, Format: "yaml", Text: ops.Input(text.String())})
	}
	for p := range projects {
		project := fmt.Sprint("p", p)
		r.Team(project, project+"-*")
		for s := range 5 {
			fill(r.Varset(fmt.Sprint(project, "-set", s), project, false, model.Reach{Projects: []string{project}}), fmt.Sprint("app", s), 100)
		}
		for m := range 100 {
			fill(model.OnMinion(fmt.Sprint(project, "-m", m)), "own", 5)
			r.Ask(ops.PillarRequest{Minion: fmt.Sprint(project, "-m", m)})
		}
	}
	return r
}

// BenchmarkFleet compares a store of 100 minions with one of 10,000 minions, 500 sets and 100,000 records.
func BenchmarkFleet(b *testing.B) {
	for _, projects := range []int{1, 100} {
		b.Run(fmt.Sprint(projects*100, " minions"), func(b *testing.B) {
			r := fleet(b, projects)
			run := func(name string, op func(b *testing.B, i int)) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						op(b, i)
					}
				})
			}
			ask := func(minion string) { apitest.DoAs(r, apitest.Master(), ops.Pillar, ops.PillarRequest{Minion: minion}) }
			run("warm request", func(*testing.B, int) { ask("p0-m1") })
			run("request after a write", func(b *testing.B, i int) {
				b.StopTimer()
				apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("p0-m1"), "own:key0", fmt.Sprint(i)))
				b.StartTimer()
				ask("p0-m1")
			})
			run("each minion in turn", func(_ *testing.B, i int) { ask(fmt.Sprint("p", i/100%projects, "-m", i%100)) })
			run("set on root", func(_ *testing.B, i int) { apitest.Do(r, ops.Set, apitest.Plain(root, "a", fmt.Sprint(i))) })
			run("explain", func(*testing.B, int) { apitest.Do(r, ops.Explain, about("p0-m1", "")) })
			run("plan for every minion", func(b *testing.B, _ int) {
				if plan := apitest.Do(r, ops.Set, dry(apitest.Plain(root, "new", "1"))).Plan; len(plan.Changed[0].Minions) != projects*100 {
					b.Fatalf("%d minions are unchanged", plan.Unchanged)
				}
			})
		})
	}
}
