package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
)

// populate starts a daemon with projects of 100 minions and five sets each, and 1,000 records a project.
func populate(b *testing.B, r request, projects int) *livetest.Daemon {
	d := livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})
	c := dial(b, d.Socket)
	write := func(_ ops.Change, err error) { must(b, err) }
	fill := func(target model.Target, prefix string, count int) {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "%s:key%d: value %[2]d of %s\n", prefix, i, target.ID)
		}
		write(ops.Import.Call(c, ops.ImportRequest{Place: ops.Place{Target: target}, Format: "yaml", Text: ops.Input(text.String())}))
	}
	for p := range projects {
		project := fmt.Sprint("p", p)
		write(ops.ProjectCreate.Call(c, ops.ProjectRequest{Name: project, Match: []string{project + "-*"}}))
		for s := range 5 {
			set := fmt.Sprint(project, "-set", s)
			write(ops.VarsetCreate.Call(c, ops.VarsetRequest{Name: set, Project: project}))
			write(ops.VarsetAttach.Call(c, ops.AttachRequest{Name: set, Reach: model.Reach{Projects: []string{project}}}))
			fill(model.InSet(set), fmt.Sprint("shared", s), 100)
		}
		for m := range 100 {
			minion := fmt.Sprint(project, "-m", m)
			fill(model.OnMinion(minion), "own", 5)
			must(b, new(answer).fetch(c, r.packed(b, minion)))
		}
	}
	return d
}

// BenchmarkCommands times whole runs of pillarctl on a small store, and on one
// of 10,000 minions, 500 sets and 100,000 records.
func BenchmarkCommands(b *testing.B) {
	const rounds = 5
	r, dir := typical(b).requests[0], b.TempDir()
	livetest.Write(b, dir, map[string]string{"values.yaml": "a: 1\nb: {c: 2}\n"})
	// # stands for the round.
	commands := []string{
		"status", "set k# v --minion p0-m1", "set r# v", "set shared0:key1 v# --set p0-set4",
		"get own:key1 --minion p0-m1", "history k# --minion p0-m1",
		"rm k# --minion p0-m1", "rollback k# --minion p0-m1", "seal k# --minion p0-m1",
		"set s# --secret --generate --set p0-set0", "rotate s# --generate --set p0-set0",
		"list --set p0-set0", "list --search key99", "list", "import " + filepath.Join(dir, "values.yaml") + " --minion new#", "export --set p0-set0",
		"render p0-m1", "explain p0-m1", "set d v --dry-run --minion p0-m1", "set d v --dry-run", "plan --roots " + r.roots["base"][0],
		"project create q# --match q*", "project list", "varset create v#", "varset attach v# --all", "varset list", "declare d# --default 1",
		"audit", "audit --who nobody", "minions", "task list", "leaks " + dir, "check", "backup " + filepath.Join(dir, "backup#"), "key rotate",
	}
	took := map[string][]float64{}
	for _, projects := range []int{1, 100} {
		d := populate(b, r, projects)
		for _, command := range commands {
			var times []float64
			for round := range rounds {
				start := time.Now()
				d.Ctl(b, strings.Fields(strings.ReplaceAll(command, "#", fmt.Sprint(projects, "x", round)))...)
				times = append(times, time.Since(start).Seconds()*1e3)
			}
			took[command] = append(took[command], median(times))
		}
		d.Stop()
		start := time.Now()
		d.Start(b)
		took["(the daemon's start)"] = append(took["(the daemon's start)"], time.Since(start).Seconds()*1e3)
		d.Stop()
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\npillarctl, ms\t100 minions\t10,000 minions")
	short := strings.NewReplacer(dir, "DIR", r.roots["base"][0], "DIR", "#", "")
	for _, command := range append(commands, "(the daemon's start)") {
		fmt.Fprintf(w, "%s\t%.0f\t%.0f\n", short.Replace(command), took[command][0], took[command][1])
	}
	must(b, w.Flush())
	b.ReportMetric(0, "ns/op")
}
