package bench

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

var (
	//go:embed storm.py
	stormScript string
	//go:embed ready.py
	readyModule string
)

// The ways in which a master gets a pillar.
const (
	alone = iota
	through
	ready
	ways
)

// A cost is what a master and its daemon spend on a request.
type cost struct {
	cpuMs, perSecond float64
	// answers has a digest of each different pillar that was sent.
	answers string
}

// A site is a tree, and how its master is set up.
type site struct {
	tree
	// beside adds a second external pillar. With storeOnly, Salt renders the tree.
	beside, storeOnly bool
	// gpgHome has the secret keys that the daemon imports.
	gpgHome string
}

type result struct {
	name string
	ways [ways]cost
}

// BenchmarkMaster has minions ask a real master, for the trees in $TREES or else for
// generated ones. It prints a table, and draws it into the file $PLOT.
func BenchmarkMaster(b *testing.B) {
	var results []result
	for _, s := range sites(b) {
		b.Run(s.name, func(b *testing.B) {
			res := result{name: s.name}
			for way := range ways {
				res.ways[way] = s.measure(b, way)
				if got := res.ways[way].answers; strings.Contains(got, "errors") || way != ready && got != res.ways[alone].answers {
					b.Fatalf("the pillars have errors, or differ from Salt's (way %d)", way)
				}
			}
			results = append(results, res)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(res.ways[alone].cpuMs/res.ways[through].cpuMs, "x-less-CPU")
		})
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nCPU for a request, ms (requests a second)\tSalt\tpillard\tready answer\tless than Salt\tagainst ready")
	for _, res := range results {
		fmt.Fprint(w, res.name)
		for _, c := range res.ways {
			fmt.Fprintf(w, "\t%.1f (%.1f)", c.cpuMs, c.perSecond)
		}
		ours := res.ways[through].cpuMs
		fmt.Fprintf(w, "\t%.1fx\t%.2fx\n", res.ways[alone].cpuMs/ours, ours/res.ways[ready].cpuMs)
	}
	must(b, w.Flush())
	if path := os.Getenv("PLOT"); path != "" {
		must(b, os.WriteFile(path, plot(results), 0o644))
	}
}

func sites(b *testing.B) (all []site) {
	for _, t := range named(b) {
		all = append(all, site{tree: t})
	}
	if len(all) > 0 {
		return all
	}
	beside, storeOnly := site{tree: typical(b), beside: true}, site{tree: typical(b), storeOnly: true}
	beside.name += ", and another ext_pillar"
	storeOnly.name += ", rendered by Salt"
	return []site{{tree: generated(b, 4, 30)}, {tree: typical(b)}, {tree: generated(b, 100, 100)}, encrypted(b, 50), beside, storeOnly}
}

// encrypted returns a site whose one file holds a number of GPG messages.
func encrypted(b *testing.B, secrets int) site {
	home, text := gpgtest.New(b, "default"), "#!yaml|gpg\n"
	for i := range secrets {
		message := home.Encrypt(fmt.Sprint("password ", i), "default")
		text += fmt.Sprintf("secret%d: |\n  %s\n", i, strings.ReplaceAll(message, "\n", "\n  "))
	}
	t := readTree(b, livetest.Write(b, b.TempDir(), map[string]string{"top.sls": "base: {'*': [secrets]}", "secrets.sls": text}))
	t.name, t.requests[0].Opts = fmt.Sprint(secrets, " GPG secrets"), livetest.Options{"gpg_keydir": home.Dir}
	return site{tree: t, gpgHome: home.Dir}
}

// measure runs a master for the requests that share the options of the first.
func (s site) measure(b *testing.B, way int) cost {
	const seconds = 5
	first := s.requests[0]
	var requests []request
	for _, r := range s.requests {
		if toJSON(b, r.Opts) == toJSON(b, first.Opts) {
			own := r.Grains
			r.Grains = ordinaryGrains()
			delete(r.Grains, "os")
			delete(r.Grains, "roles")
			maps.Copy(r.Grains, own)
			requests = append(requests, r)
		}
	}
	options, others := livetest.Options{}, []any{}
	maps.Copy(options, first.Opts)
	if s.beside {
		others = append(others, livetest.Options{"other": livetest.Options{}})
	}
	if way == ready {
		others = append(others, livetest.Options{"ready": livetest.Options{}})
	}
	options["ext_pillar"], options["module_dirs"] = others, []string{livetest.Write(b, b.TempDir(), map[string]string{
		"pillar/ready.py": readyModule, "pillar/other.py": "def ext_pillar(minion_id, pillar):\n    return {'other': len(pillar)}\n",
	})}
	var daemon *livetest.Daemon
	pids := value.NewList()
	if way != through || s.storeOnly {
		options["pillar_roots"] = first.roots
	}
	if way == through {
		roots := livetest.Options{"pillar_roots": first.roots}
		if s.storeOnly {
			roots = nil
		}
		daemon = livetest.StartDaemon(b, roots)
		defer daemon.Stop()
		if pids.Items = append(pids.Items, daemon.PID()); s.gpgHome != "" {
			daemon.Ctl(b, "gpg", "import", "--homedir", s.gpgHome)
		}
	}
	master := livetest.NewMaster(b, daemon, options)
	master.Start(b)
	defer master.Stop()
	pids.Items = append(pids.Items, master.PID())
	answer, err := salttest.Start(b, stormScript).Ask(value.NewList(master.SimulatedMinion(b), toJSON(b, requests), seconds, pids))
	must(b, err)
	got := answer.(*value.List).Items
	return cost{got[0].(float64), got[1].(float64), got[2].(string)}
}
