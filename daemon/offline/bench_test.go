package offline_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// typicalTree has 20 files of 70 lines. One reads grains.id, so no two minions have the same pillar.
func typicalTree() map[string]string {
	files := map[string]string{"top.sls": "base:\n  '*':\n"}
	for f := range 20 {
		var text strings.Builder
		fmt.Fprintf(&text, "app%d:\n", f)
		for s := range 7 {
			host := fmt.Sprintf("host%d", f)
			if f == 0 {
				host = "{{ grains.id }}"
			}
			fmt.Fprintf(&text, "  service%d:\n    host: %s-%[1]d.example.com\n    port: %[3]d\n    enabled: true\n    ratio: 0.%[1]d\n    user: 'svc %[1]d'\n"+
				"    paths:\n      - /srv/app%[4]d/%[1]d\n      - /var/log/app%[4]d\n    limits: {open_files: 4096, nice: -5}\n", s, host, 1024+f+s, f)
		}
		files[fmt.Sprintf("apps/app%d.sls", f)] = text.String()
		files["top.sls"] += fmt.Sprintf("    - apps.app%d\n", f)
	}
	return files
}

// timed runs a benchmark that also reports the CPU time of a round, which a busy machine does not change.
func timed(b *testing.B, name string, prepare func(b *testing.B) (round func())) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		round := prepare(b)
		start := cpu()
		for b.Loop() {
			round()
		}
		b.ReportMetric(float64((cpu()-start).Milliseconds())/float64(b.N), "cpu-ms/op")
	})
}

// BenchmarkPlan changes one file that 10,000 minions get, each with 100 grains, in a store of 100,000 records.
func BenchmarkPlan(b *testing.B) {
	const projects, minions = 100, 10_000
	r, repo, files := apitest.New(b, apitest.WithTree), gittest.New(b), typicalTree()
	r.WriteFiles("pillar", files)
	repo.Commit("main", files)
	files["apps/app7.sls"] += "  added: 1\n"
	repo.Commit("main", files)
	changed := r.WriteFiles("changed", files)

	grains, flags := value.DictOf("os", "Debian"), value.NewList()
	for i := range 100 {
		grains.Set(fmt.Sprint("grain_", i), fmt.Sprint("some value ", i))
		flags.Items = append(flags.Items, fmt.Sprint("flag", i))
	}
	grains.Set("cpu_flags", flags)
	write := func(change func(tx *store.Tx)) {
		check(b, r.Store.Update(b.Context(), func(tx *store.Tx) error {
			change(tx)
			return nil
		}))
	}
	write(func(tx *store.Tx) {
		for i := range minions {
			id := fmt.Sprint("p", i/100, "-m", i%100)
			grains.Set("id", id)
			store.Minions().Put(tx, &model.Minion{ID: id, Grains: r.Pack(grains)}, id)
		}
	})
	expect := func(plan ops.Plan, err error) {
		if check(b, err); len(plan.Changed) != 1 || len(plan.Changed[0].Minions) != minions {
			b.Fatalf("%d groups change, and %d minions do not", len(plan.Changed), plan.Unchanged)
		}
	}
	planOffline := func(b *testing.B) func() {
		fleetFile := export(b, r)
		return func() { expect(open(b, fleetFile, repo.Dir).Plan(b.Context(), "main~1", "main")) }
	}
	timed(b, "offline with an empty store", planOffline)

	write(func(tx *store.Tx) {
		fill := func(target model.Target, key string, count int) {
			for i := range count {
				record := &model.Record{Address: model.Address{Target: target, Env: model.BaseEnv, Name: fmt.Sprint(key, ":key", i)}}
				record.Value.V = fmt.Sprint("value ", i, " of ", target.ID)
				store.Records().Put(tx, record, record.Key()...)
			}
		}
		for p := range projects {
			project := fmt.Sprint("p", p)
			store.Projects().Put(tx, &model.Project{Name: project, Match: []string{project + "-*"}}, project)
			for s := range 5 {
				set := &model.Set{Name: fmt.Sprint(project, "-set", s), Project: project, Attached: model.Reach{Projects: []string{project}}}
				store.Sets().Put(tx, set, set.Name)
				fill(model.InSet(set.Name), fmt.Sprint("shared", s), 100)
			}
			for m := range 100 {
				fill(model.OnMinion(fmt.Sprint(project, "-m", m)), "own", 5)
			}
		}
	})
	timed(b, "offline", planOffline)
	planOnDaemon := func(*testing.B) func() {
		req := ops.PlanRequest{Roots: map[string][]string{"": {changed}}}
		// A daemon has served its minions, and so has read their stored values.
		expect(apitest.Try(r, apitest.Admin(), ops.PlanRoots, req))
		return func() { expect(apitest.Try(r, apitest.Admin(), ops.PlanRoots, req)) }
	}
	timed(b, "daemon", planOnDaemon)

	timed(b, "export", func(b *testing.B) func() { return func() { export(b, r) } })
	const password = "password: Xq7-kd93-Lm20\n"
	root := r.WriteFiles("pillar", map[string]string{"apps/app3.sls": files["apps/app3.sls"] + password})
	adopt := ops.AdoptRequest{Path: root + "/apps/app3.sls", Text: ops.Input(files["apps/app3.sls"] + password), Key: "password", Set: "adopted"}
	timed(b, "adopt", func(*testing.B) func() { return func() { apitest.Do(r, ops.Adopt, adopt) } })

	adopted := map[string]string{"apps/app3.sls": string(apitest.Do(r, ops.Adopt, adopt).Text)}
	r.WriteFiles("pillar", adopted)
	r.WriteFiles("changed", adopted)
	own := apitest.Secret(r.Varset("backup", "", false, model.Reach{All: true}), "key", "")
	own.Generate, own.PerMinion = true, true
	apitest.Do(r, ops.Set, own)
	timed(b, "daemon with a reference and a secret for each minion", planOnDaemon)
	timed(b, "where with those", func(*testing.B) func() {
		return func() { apitest.Do(r, ops.Where, ops.WhereRequest{Name: "shared0:key1"}) }
	})
}

// BenchmarkLint lints each of $PILLARD_TREES for its cases' minions, from a cold start.
func BenchmarkLint(b *testing.B) {
	for _, dir := range salttest.Trees(b) {
		m := mastersOf(b, dir)[0]
		r := m.start(b, dir)
		for _, c := range m.cases {
			m.ask(r, c)
		}
		fleetFile := export(b, r)
		timed(b, filepath.Base(dir), func(b *testing.B) func() {
			return func() {
				_, err := open(b, fleetFile, dir+"/pillar").Lint(b.Context())
				check(b, err)
			}
		})
	}
}
