package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

var transcript = regexp.MustCompile("(?s)```console\n(.*?)```")

// namedFile is a block of YAML whose first line names a file that the page's commands use.
var namedFile = regexp.MustCompile("(?s)```yaml\n# ([\\w./-]+)\n(.*?)```")

// needAMaster lists the pages that share one master and its minion, in the order of a master's life.
func needAMaster() []string { return []string{"start.md", "tasks.md", "operations.md", "switching.md"} }

func TestTheDocsTranscriptsRun(t *testing.T) {
	ran := 0
	eachPage(t, func(t *testing.T, path, text string) {
		if transcript.MatchString(text) && !slices.Contains(needAMaster(), filepath.Base(path)) {
			ran += newReader(t).follow(t, text)
		}
	})
	if ran == 0 {
		t.Error("no page has a transcript")
	}
}

func TestTheDocsTranscriptsRunOnAMaster(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.m = livetest.NewMaster(t, nil, nil)
	r.env = append(r.env, "SALT_CONFIG_DIR="+r.m.Etc, "PATH="+r.d.Bin+":"+filepath.Dir(salttest.Python(t))+":"+os.Getenv("PATH"))
	livetest.Write(t, r.m.Pillars, files{"top.sls": "base: {'*': [web]}", "web.sls": "name: {{ grains.id }}"})
	livetest.Write(t, r.m.States, files{
		"app/deploy.sls": r.dir + "/app.conf: {file.managed: [contents: '{{ pillar.version }} {{ pillar.app.token }}']}",
	})
	for _, page := range needAMaster() {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil || r.follow(t, string(text)) == 0 {
			t.Fatalf("%s has no transcript: %v", page, err)
		}
	}
}

// A reader types what the docs show, on a machine whose folders lie elsewhere and that has no systemd.
type reader struct {
	d   *livetest.Daemon
	m   *livetest.Master
	dir string
	env []string
	// restarts counts the master's starts, and awaited those after which web1 has answered.
	restarts, awaited int
}

func newReader(t *testing.T) *reader {
	d := livetest.StartDaemon(t, nil)
	return &reader{
		d:   d,
		dir: livetest.Write(t, t.TempDir(), files{"key.pem": "first line\nsecond line\n", "srv/salt/top.sls": "", "var/backups/.keep": ""}),
		env: append(os.Environ(), "PILLARD_SOCKET="+d.Socket, "PATH="+d.Bin+":"+os.Getenv("PATH")),
	}
}

// follow runs a page's console blocks in order, and counts the commands. Each must succeed, and
// print each line that the page shows under it, with "…" standing for any text.
func (r *reader) follow(t *testing.T, page string) (ran int) {
	for _, file := range namedFile.FindAllStringSubmatch(page, -1) {
		livetest.Write(t, r.dir, files{file[1]: file[2]})
	}
	for _, block := range transcript.FindAllStringSubmatch(page, -1) {
		for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			out := r.run(t, command)
			for line := range strings.Lines(shown) {
				pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
				if !regexp.MustCompile("(?m)^" + pattern + "$").Match(out) {
					t.Errorf("%s does not print %q, but:\n%s", command, line, out)
				}
			}
			ran++
		}
	}
	return ran
}

func (r *reader) run(t *testing.T, command string) []byte {
	switch command {
	case "systemctl restart salt-master":
		r.m.Stop()
		r.m.Start(t)
		r.restarts++
	case "systemctl stop pillard.socket pillard.service":
		r.d.Stop()
	case "systemctl start pillard":
		r.d.Start(t)
	default:
		r.awaitMinion(t)
		cmd := exec.Command("sh", "-c", strings.NewReplacer(
			"pillarctl setup", "pillarctl setup --yes", "pillard restore", "pillard --config "+r.d.Config+" restore",
			"/var/lib/pillard", r.d.Dir+"/state", "/var/backups", "var/backups", "/srv/salt", "srv/salt",
		).Replace(command))
		cmd.Dir, cmd.Env, cmd.Stdin = r.dir, r.env, strings.NewReader("typed-at-the-prompt\n")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
		return out
	}
	return nil
}

// awaitMinion starts web1 with the master, and lets it find the master again after a restart.
func (r *reader) awaitMinion(t *testing.T) {
	switch r.awaited {
	case r.restarts:
	case 0:
		r.m.StartMinions(t, nil, "web1")
	default:
		livetest.WaitFor(t, "web1 to answer", func() bool { return r.m.Answers(t, "web1") })
	}
	r.awaited = r.restarts
}
