package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/wire"
)

// fill stores a number of records under one key of a target.
func fill(b *testing.B, c *wire.Client, target model.Target, key string, count int) {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%s:key%d: value %[2]d of %s\n", key, i, target.ID)
	}
	_, err := ops.Import.Call(c, ops.ImportRequest{Place: ops.Place{Target: target}, Format: "yaml", Text: ops.Input(text.String())})
	must(b, err)
}

// populate starts a daemon with projects of 100 minions and five sets each, and 1,000 records a project.
func populate(b *testing.B, r request, projects int, address string) *livetest.Daemon {
	d := livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots, "web": livetest.Options{"listen": address}})
	c := dial(b, d.Socket)
	write := func(_ ops.Change, err error) { must(b, err) }
	for p := range projects {
		project := fmt.Sprint("p", p)
		write(ops.ProjectCreate.Call(c, ops.ProjectRequest{Name: project, Match: []string{project + "-*"}}))
		for s := range 5 {
			set := fmt.Sprint(project, "-set", s)
			write(ops.VarsetCreate.Call(c, ops.VarsetRequest{Name: set, Project: project}))
			write(ops.VarsetAttach.Call(c, ops.AttachRequest{Name: set, Reach: model.Reach{Projects: []string{project}}}))
			fill(b, c, model.InSet(set), fmt.Sprint("shared", s), 100)
		}
		for m := range 100 {
			fill(b, c, model.OnMinion(fmt.Sprint(project, "-m", m)), "own", 5)
		}
	}
	for m := range 100 * projects {
		r.mustFetch(b, c, fmt.Sprint("p", m/100, "-m", m%100))
	}
	return d
}

// A command is a line of arguments, in which # stands for the round and a word in capitals for a path or an ID.
const (
	aloneCommands = `status; stats; metrics; reload; check; audit; audit --who nobody; minions; refresh --dry-run
export --all; apply DIR/store.yaml --dry-run; apply DIR/store.yaml --prune; apply DIR/change#.yaml --dry-run; token create t# --admin; token list; token rm t#
set k# v --minion p0-m1; set r# v; set shared0:key1 v# --set p0-set4; get own:key1 --minion p0-m1
history k# --minion p0-m1; rm k# --minion p0-m1; rollback k# --minion p0-m1; seal k# --minion p0-m1
set s# --secret --generate --set p0-set0; rotate s# --generate --set p0-set0
list --set p0-set0; list --search key99; list; import DIR/values.yaml --minion new#; export --set p0-set0
set m# --secret --generate --per-minion --set p0-set0; reveal m# --minion p0-m1 --reason timing; rotate m# --generate --set p0-set0 --minion p0-m1
adopt ROOT/secrets.sls; adopt ROOT/secrets.sls --key password# --set adopted; rm password# --set adopted --dry-run --force
minions --state behind; query app0:service1:host; where shared0:key1; where apps/app3.sls; changes p0-m1; list --secrets --older-than 90d
render p0-m1; explain p0-m1; set d v --dry-run --minion p0-m1; set d v --dry-run; plan --roots ROOT
project create q# --match q*; project update q# --match r*; project grant q# root write; project revoke q# root; project list; project rm q#
varset create v#; varset update v# --priority; varset attach v# --all; varset detach v# --all; varset list; varset rm v#
declare d# --default 1; declarations; undeclare d#
template create t# --state app --project p0; template update t# --param a; template show t#; template list
gpg import --homedir GPG; gpg list; gpg rm KEY; ui; ui list; ui end; leaks DIR; backup DIR/backup#; key rotate`
	// These use the HTTP API.
	remoteCommands = `--server URL status; --server URL set h# v --minion p0-m1; --server URL list; --server URL explain p0-m1; --server URL minions
--server URL query app0:service1:host; --server URL export --all; --server URL apply DIR/store.yaml --dry-run; --server URL minions export DIR/fleet`
	// These need no daemon.
	offlineCommands = `minions export DIR/fleet; render p0-m1 --roots ROOT --fleet DIR/fleet; explain p0-m1 --roots ROOT --fleet DIR/fleet
lint ROOT; lint ROOT --fleet DIR/fleet; plan --roots ROOT --from HEAD --fleet DIR/fleet`
	// These wait for Salt. Its master has accepted one minion.
	masterCommands = `setup --yes --salt-config ETC; doctor --salt-config ETC --python PYTHON; verify --salt-config ETC --python PYTHON
refresh p0-m1 --force; task run t# --minion p0-m1 --var a=1 --save-for-template; task list; task show TASK; task rm TASK; template forget t# --project p0; template rm t#`
)

func split(commands string) []string {
	return strings.Split(strings.ReplaceAll(commands, "\n", "; "), "; ")
}

// withSecretsInGit returns the typical tree with a file of passwords, as a checkout in which one file has been edited.
func withSecretsInGit(b *testing.B, passwords int) request {
	r := typical(b).requests[0]
	root := r.roots["base"][0]
	top, err := os.ReadFile(filepath.Join(root, "top.sls"))
	must(b, err)
	var secrets strings.Builder
	for i := range passwords {
		fmt.Fprintf(&secrets, "password%d: Xq7-kd93-%[1]d-Lm20\n", i)
	}
	livetest.Write(b, root, map[string]string{"top.sls": string(top) + "    - secrets\n", "secrets.sls": secrets.String()})
	checkout := gittest.Init(b, root)
	checkout.Git("add", ".")
	checkout.Git("commit", "--message", "the tree")
	r.edit(b, 0)
	return r
}

// BenchmarkCommands times whole runs of pillarctl on a small store, and on one
// of 10,000 minions, 500 sets and 100,000 records.
func BenchmarkCommands(b *testing.B) {
	const rounds, start = 5, "(the daemon's start)"
	keys := gpgtest.New(b, "future-default")
	took := map[string][]float64{}
	for _, projects := range []int{1, 100} {
		r, address := withSecretsInGit(b, rounds), livetest.FreeAddress(b)
		d := populate(b, r, projects, address)
		dir := livetest.Write(b, b.TempDir(), map[string]string{"values.yaml": "a: 1\nb: {c: 2}\n", "store.yaml": d.Ctl(b, "export", "--all")})
		for round := range rounds {
			livetest.Write(b, dir, map[string]string{fmt.Sprintf("change%d.yaml", round): fmt.Sprintf("root: {values: {version: %d}}", round)})
		}
		b.Setenv("PILLARD_TOKEN", strings.TrimSpace(d.Ctl(b, "token", "create", "timing", "--admin")))
		master := livetest.NewMaster(b, d, nil)
		livetest.Write(b, master.States, map[string]string{"app.sls": "nothing: test.succeed_without_changes"})
		first := func(field, listing string) string {
			return regexp.MustCompile(`"` + field + `": "(.*?)"`).FindStringSubmatch(d.Ctl(b, listing, "list", "--output", "json"))[1]
		}
		fillIn := func(command string, round int) []string {
			words := []string{"#", fmt.Sprint(round), "DIR", dir, "ROOT", r.roots["base"][0], "GPG", keys.Dir, "ETC", master.Etc, "URL", "http://" + address, "PYTHON", salttest.Python(b)}
			if strings.Contains(command, "KEY") {
				d.Ctl(b, "gpg", "import", "--homedir", keys.Dir)
				words = append(words, "KEY", first("fingerprint", "gpg"))
			}
			if strings.Contains(command, "TASK") {
				words = append(words, "TASK", first("id", "task"))
			}
			return strings.Fields(strings.NewReplacer(words...).Replace(command))
		}
		run := func(commands string) {
			for _, command := range split(commands) {
				var times []float64
				for round := range rounds {
					args := fillIn(command, round)
					times = append(times, milliseconds(1, func(int) {
						// 10 says that there are changes or findings.
						if out, err := d.Try("", args...); err != nil && !strings.Contains(err.Error(), "exit status 10\n") {
							b.Fatalf("%v%.2000s", err, out)
						}
					}))
				}
				took[command] = append(took[command], median(times))
			}
		}
		run(offlineCommands)
		run(remoteCommands)
		run(aloneCommands)
		d.Stop()
		took[start] = append(took[start], milliseconds(1, func(int) { d.Start(b) }))
		master.Start(b)
		master.StartMinions(b, nil, "p0-m1")
		run(masterCommands)
		master.Stop()
		d.Stop()
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\npillarctl, ms\t100 minions\t10,000 minions")
	for _, command := range split(strings.Join([]string{aloneCommands, remoteCommands, offlineCommands, masterCommands, start}, "\n")) {
		fmt.Fprintf(w, "%s\t%.0f\t%.0f\n", strings.ReplaceAll(command, "#", ""), took[command][0], took[command][1])
	}
	must(b, w.Flush())
	b.ReportMetric(0, "ns/op")
}
