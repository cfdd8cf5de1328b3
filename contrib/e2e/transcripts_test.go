package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pillard/daemon/ops"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

var (
	// A block is a transcript, or YAML whose first line names a file that later commands use.
	block = regexp.MustCompile("(?s)```(?:console\n|yaml\n# ([\\w./-]+)\n)(.*?)```")
	// systemPath finds the directories that the tests keep below the reader's own.
	systemPath = regexp.MustCompile(`/(var/backups|srv/)`)
	padding    = regexp.MustCompile(`(\S)  +`)
)

// needAMaster lists the pages that share one master and its minion, in the order of a master's life.
func needAMaster() []string { return []string{"start.md", "tasks.md", "operations.md", "switching.md"} }

func TestTheDocsTranscriptsRun(t *testing.T) {
	ran := 0
	eachPage(t, func(t *testing.T, path, text string) {
		if strings.Contains(text, "```console") && !slices.Contains(append(needAMaster(), "git.md"), filepath.Base(path)) {
			ran += readerOf(t, filepath.Base(path)).follow(t, text)
		}
	})
	if ran == 0 {
		t.Error("no page has a transcript")
	}
}

func TestTheDocsTranscriptsRunOnAMaster(t *testing.T) {
	t.Parallel()
	r := newReader(t, t.TempDir(), nil)
	r.addMaster(t, nil)
	livetest.Write(t, r.m.Pillars, files{"top.sls": "base: {'*': [web]}", "web.sls": "name: {{ grains.id }}"})
	livetest.Write(t, r.m.States, files{
		"app/deploy.sls": r.dir + "/app.conf: {file.managed: [contents: '{{ pillar.version }} {{ pillar.app.token }}']}",
	})
	for _, page := range needAMaster() {
		if r.follow(t, readPage(t, page)) == 0 {
			t.Fatalf("%s has no transcript", page)
		}
	}
}

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A reader types what the docs show, on a machine whose directories are elsewhere and that has no systemd.
type reader struct {
	d   *livetest.Daemon
	m   *livetest.Master
	dir string
	env []string
	// shownAs holds pairs of a text that commands print, and the one that the page has in its place.
	shownAs []string
	// restarts counts the master's starts, and awaited those after which web1 has answered.
	restarts, awaited int
}

func newReader(t *testing.T, dir string, options livetest.Options) *reader {
	d := livetest.StartDaemon(t, options)
	return &reader{
		d:   d,
		dir: livetest.Write(t, dir, files{"key.pem": "first line\nsecond line\n", "srv/salt/top.sls": "", "var/backups/.keep": ""}),
		env: append(os.Environ(), "PILLARD_SOCKET="+d.Socket, "GIT_CONFIG_GLOBAL=/dev/null", "PATH="+d.Bin+":"+os.Getenv("PATH")),
	}
}

// addMaster gives the reader a master that has not started, and is not connected.
func (r *reader) addMaster(t *testing.T, config livetest.Options) {
	r.m = livetest.NewMaster(t, nil, config)
	r.env = append(r.env, "SALT_CONFIG_DIR="+r.m.Etc, "PATH="+r.d.Bin+":"+filepath.Dir(salttest.Python(t))+":"+os.Getenv("PATH"))
}

// readerOf prepares a reader for a page that needs no master. If the page has an archive in testdata/docs,
// the daemon serves its /srv/pillar to three minions, and its comment is a script that runs after they have asked.
func readerOf(t *testing.T, page string) *reader {
	dir := t.TempDir()
	archive, err := txtar.ParseFile("testdata/docs/" + strings.TrimSuffix(page, ".md") + ".txtar")
	if errors.Is(err, fs.ErrNotExist) {
		return newReader(t, dir, nil)
	} else if err != nil {
		t.Fatal(err)
	}
	gittest.Need(t, "git")
	for _, file := range archive.Files {
		livetest.Write(t, dir, files{file.Name: string(file.Data)})
	}
	r := newReader(t, dir, livetest.Options{"pillar_roots": map[string][]string{"base": {dir + "/srv/pillar"}}})
	r.refresh(t)
	if out, code := r.run(t, "set -e\n"+string(archive.Comment)); code != 0 {
		t.Fatalf("the script for %s failed:\n%s", page, out)
	}
	return r
}

// refresh asks for three minions' pillars, as a master would.
func (r *reader) refresh(t *testing.T) {
	client, err := wire.Dial(r.d.Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, id := range []string{"db1", "web1", "web2"} {
		grains, _ := wire.Masked(value.DictOf("id", id))
		if _, err := ops.Pillar.Call(client, ops.PillarRequest{Minion: id, Grains: grains, Purpose: ops.PurposeRefresh}); err != nil {
			t.Fatal(err)
		}
	}
	livetest.WaitFor(t, "the minions to be known", func() bool { return strings.Contains(r.d.Ctl(t, "minions"), "web2") })
}

// follow runs a page's console blocks in order, and counts the commands. Each must print every line
// that the page shows under it, with "…" standing for any text. Each must succeed, unless "echo $?" follows it.
func (r *reader) follow(t *testing.T, page string) (ran int) {
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		if name := found[1]; name != "" {
			livetest.Write(t, r.dir, files{name: found[2]})
			continue
		}
		steps := strings.Split("\n"+found[2], "\n$ ")[1:]
		for i, step := range steps {
			command, shown, _ := strings.Cut(step, "\n")
			if command == "echo $?" {
				continue
			}
			want := "0"
			if i+1 < len(steps) {
				if code, ok := strings.CutPrefix(steps[i+1], "echo $?\n"); ok {
					want = strings.TrimSpace(code)
				}
			}
			out, code := r.run(t, command)
			if strconv.Itoa(code) != want {
				t.Fatalf("%s exits with %d, and not %s:\n%s", command, code, want, out)
			}
			for line := range strings.Lines(shown) {
				// The width of a column depends on the paths in it.
				pattern := strings.ReplaceAll(padding.ReplaceAllString(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "$1  +"), "…", ".*")
				if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(out) {
					t.Errorf("%s does not print %q, but:\n%s", command, line, out)
				}
			}
			ran++
		}
	}
	return ran
}

func (r *reader) run(t *testing.T, command string) (out string, code int) {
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
			"/var/lib/pillard", r.d.Dir+"/state",
		).Replace(systemPath.ReplaceAllString(command, r.dir+"/$1")))
		cmd.Dir, cmd.Env, cmd.Stdin = r.dir, r.env, strings.NewReader("typed-at-the-prompt\n")
		printed, _ := cmd.CombinedOutput()
		return strings.NewReplacer(append(r.shownAs, r.dir+"/srv/", "/srv/")...).Replace(string(printed)), cmd.ProcessState.ExitCode()
	}
	return "", 0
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
