package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

// A site is a daemon and a master with the minions web1 and web2.
type site struct {
	*livetest.Daemon
	m *livetest.Master
	// out is where states write, and roots is the daemon's pillar_roots.
	out, roots string
}

func newSite(t *testing.T) *site {
	s := &site{out: t.TempDir(), roots: livetest.Write(t, t.TempDir(), files{
		"top.sls": "base:\n  '*': [all]\n  N@second: [two]\n",
		"all.sls": "os: {{ grains.get('kernel') }}\n",
		"two.sls": "two: 1\n",
	})}
	s.Daemon = livetest.StartDaemon(t, options{
		"log_level": "debug", "pillar_roots": options{"base": []string{s.roots}}, "refresh": options{"pause": "0s"},
	})
	s.m = livetest.NewMaster(t, s.Daemon, options{"log_level_logfile": "debug", "nodegroups": options{"second": "web2"},
		"site": options{"driver": "yaml", "files": []string{filepath.Join(livetest.Write(t, t.TempDir(), files{"sdb": "pw: from-sdb"}), "sdb")}}})
	livetest.Write(t, s.m.States, files{
		"show.sls": fmt.Sprintf(`%s/{{ grains.id }}:
  file.managed:
    - contents: |
        {%% for key in ('a', 'b', 'c', 'd', 'token') %%}{{ key }}={{ salt['pillar.get'](key, '-') }} {%% endfor %%}.
`, s.out),
		// It logs each run, and lasts until a test lets it go.
		"hold.sls": fmt.Sprintf(`hold:
  cmd.run:
    - name: echo run >> %[1]s/{{ pillar.name }}.runs; while [ ! -e %[1]s/{{ pillar.name }}.go ]; do sleep 0.1; done; echo {{ pillar.get('token') }}
`, s.out),
		"fail.sls": "broken:\n  test.fail_without_changes\n",
	})
	s.makeTemplates(t)
	return s
}

func (s *site) makeTemplates(t *testing.T) {
	for _, state := range []string{"show", "hold", "fail"} {
		s.Ctl(t, "template", "create", state, "--state", state)
	}
}

func (s *site) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.out, name))
	return strings.TrimSpace(string(text))
}

func (s *site) expectFile(t *testing.T, name, want string) {
	t.Helper()
	if got := s.file(name); got != want {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

// hold starts a task on web1, and returns its ID once the state is running.
func (s *site) hold(t *testing.T, name, stdin string, args ...string) string {
	t.Helper()
	id := s.Pipe(t, stdin, append([]string{"task", "run", "hold", "--minion", "web1", "--var", "name=" + name, "--detach"}, args...)...)
	livetest.WaitFor(t, "the state to begin", func() bool { return s.file(name+".runs") != "" })
	return strings.TrimSpace(id)
}

func (s *site) letGo(t *testing.T, name string) { livetest.Write(t, s.out, files{name + ".go": ""}) }

func (s *site) hasEngine(t *testing.T) bool {
	return decode[struct{ Engine bool }](t, s.Ctl(t, "status", "-o", "json")).Engine
}

func (s *site) states(t *testing.T) string {
	t.Helper()
	var states []string
	for _, m := range decode[[]struct{ ID, State string }](t, s.Ctl(t, "minions", "-o", "json")) {
		states = append(states, m.ID+" "+m.State)
	}
	return strings.Join(states, ", ")
}

func (s *site) awaitStates(t *testing.T, want string) {
	t.Helper()
	livetest.WaitFor(t, want, func() bool { return s.states(t) == want })
}

// refreshes counts the refresh jobs that each minion has been sent.
func (s *site) refreshes(t *testing.T) (web1, web2 int) {
	t.Helper()
	jobs, _ := s.m.Runner(t, "jobs.list_jobs").(map[string]any)
	for _, job := range jobs {
		if job := job.(map[string]any); job["Function"] == "saltutil.refresh_pillar" {
			web1, web2 = web1+strings.Count(fmt.Sprint(job["Target"]), "web1"), web2+strings.Count(fmt.Sprint(job["Target"]), "web2")
		}
	}
	return web1, web2
}

// awaitHeld waits until a minion has a value in the pillar in its memory.
func (s *site) awaitHeld(t *testing.T, minion, key, want string) {
	t.Helper()
	livetest.WaitFor(t, minion+" to hold "+key, func() bool { return fmt.Sprint(s.m.Reveal(t, minion, "pillar.get", key)) == want })
}

func TestTasksAndRefresh(t *testing.T) {
	s := newSite(t)
	_, err := s.Try("", "task", "run", "show", "--minion", "web1")
	says(t, err, "no Salt engine is connected")
	s.m.Start(t)
	s.m.StartMinions(t, nil, "web1", "web2")
	s.awaitStates(t, "web1 current, web2 current")

	for _, step := range []struct {
		name string
		run  func(*testing.T, *site)
	}{
		{"a change for one minion refreshes only that one", refreshesOne},
		{"edits to files wait for refresh, and errors reach no minion", refreshesFiles},
		{"render and explain get Salt's help", borrowsSalt},
		{"a parameter beats root and the saved default, and loses to minion", ranksParameters},
		{"a secret parameter is in no job and no file", hidesSecrets},
		{"an ID serves only its own minions, until the task ends", guardsTheID},
		{"a failure gives a non-zero exit, and a test changes nothing", reportsFailures},
		{"a task outlives the daemon", restartsDaemon},
		{"a new store learns the master's options and grains", learnsFromEngine},
		// Minions refresh at some time after this, so no later step may count requests.
		{"a task outlives the master", restartsMaster},
		{"a deleted minion is forgotten", forgetsDeleted},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, s) }) {
			log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
			t.Fatalf("the daemon's log:\n%s", log)
		}
	}
}

func refreshesOne(t *testing.T, s *site) {
	s.Ctl(t, "set", "c", "minion", "--minion", "web1")
	s.awaitHeld(t, "web1", "c", "minion")
	// This one changes web2's result alone, since web1 has its own.
	s.Ctl(t, "set", "c", "root")
	s.awaitHeld(t, "web2", "c", "root")
	s.awaitStates(t, "web1 current, web2 current")
	if web1, web2 := s.refreshes(t); web1 != 1 || web2 != 1 {
		t.Errorf("web1 was refreshed %d times and web2 %d times, want once each", web1, web2)
	}
}

func refreshesFiles(t *testing.T, s *site) {
	livetest.Write(t, s.roots, files{"two.sls": "two: 2\n"})
	says(t, s.m.Reveal(t, "web2", "pillar.items"), "two:2")
	says(t, s.states(t), "web1 current, web2 behind")
	says(t, s.Ctl(t, "refresh"), "web2: refreshed\nrefreshed 1 minion; 1 already current")
	s.awaitHeld(t, "web2", "two", "2")

	livetest.Write(t, s.roots, files{"two.sls": "two: 3\nbad: {{ missing }}\n"})
	s.Ctl(t, "set", "a", "root")
	s.awaitStates(t, "web1 current, web2 errors")
	says(t, s.Ctl(t, "minions", "--state", "errors"), "two.sls:2")
	out, err := s.Try("", "refresh", "--force", "web2")
	says(t, fmt.Sprint(out, err), "web2: left alone")
	says(t, err, "exit status 1")
	s.awaitHeld(t, "web2", "two", "2")
	if _, web2 := s.refreshes(t); web2 != 2 {
		t.Errorf("web2 was refreshed %d times, want 2", web2)
	}

	// It is still owed the stored value.
	livetest.Write(t, s.roots, files{"two.sls": "two: 4\n"})
	s.awaitHeld(t, "web2", "a", "root")
}

func borrowsSalt(t *testing.T, s *site) {
	livetest.Write(t, s.roots, files{"two.sls": fmt.Sprintf("two: {{ salt['cmd.run']('echo x >> %s/calls; echo from-salt', python_shell=True) }}\n", s.out)})
	defer livetest.Write(t, s.roots, files{"two.sls": "two: 4\n"})
	says(t, s.Ctl(t, "render", "web2"), "from-salt")
	says(t, s.Ctl(t, "explain", "web2", "two"), "from-salt")
	_, err := s.Try("", "render", "web2", "--grains", filepath.Join(livetest.Write(t, t.TempDir(), files{"g.json": "{}"}), "g.json"))
	says(t, err, "without Salt")
	_, _ = s.Try("", "set", "z", "1", "--dry-run")
	_, _ = s.Try("", "plan", "--roots", s.roots)
	s.expectFile(t, "calls", "x\nx")

	livetest.Write(t, s.roots, files{"two.sls": "two: db://{{ salt['sdb.get']('sdb://site/pw') }}@host\n"})
	for _, shown := range []string{s.Ctl(t, "render", "web2"), s.Ctl(t, "explain", "web2", "two", "--output", "json")} {
		if says(t, shown, "*******"); strings.Contains(shown, "from-sdb") {
			t.Errorf("what sdb gave is shown: %s", shown)
		}
	}
}

func ranksParameters(t *testing.T, s *site) {
	s.Ctl(t, "task", "run", "show", "--minion", "web1", "--var", "a=saved", "--var", "b=saved", "--save-for-template")
	s.expectFile(t, "web1", "a=saved b=saved c=minion d=- token=- .")

	t.Setenv("PILLARD_VAR_a", "environment")
	t.Setenv("PILLARD_VAR_d", "environment")
	vars := filepath.Join(livetest.Write(t, t.TempDir(), files{"v.yaml": "a: file\nd: file\n"}), "v.yaml")
	out := s.Ctl(t, "task", "run", "show", "--minion", "web1", "web2", "--var", "a=task", "--var", "c=task", "--var-file", vars)
	s.expectFile(t, "web1", "a=task b=saved c=minion d=file token=- .")
	s.expectFile(t, "web2", "a=task b=saved c=task d=file token=- .")
	says(t, out, "web2: succeeded")

	s.m.Call(t, "web1", "state.apply", "show")
	s.expectFile(t, "web1", "a=root b=- c=minion d=- token=- .")
}

func hidesSecrets(t *testing.T, s *site) {
	saved, passing := "canary"+rand.Text(), "canary"+rand.Text()
	run := []string{"task", "run", "show", "--minion", "web1"}
	shown := s.Pipe(t, passing+"\n", append(run, "--secret-var", "token", "--ephemeral")...)
	says(t, s.file("web1"), passing)
	shown += s.Pipe(t, saved+"\n", append(run, "--secret-var", "token", "--save-for-template")...)
	livetest.Write(t, s.out, files{"web1": "old\n"})
	task := s.Ctl(t, append(run, "-o", "json")...)
	says(t, s.file("web1"), saved)
	says(t, task, "token=*******")
	id := decode[struct{ ID string }](t, task).ID
	details := s.Ctl(t, "task", "show", id)
	says(t, details, "saved default", "token = *******")
	shown += task + details + s.Ctl(t, "template", "show", "show") + s.Ctl(t, "list") + s.Ctl(t, "audit")

	// The job cache holds each job as it was published, but masked. The minion's answer tells what it was sent.
	held := s.hold(t, "secret", saved, "--secret-var", "token")
	published := s.m.Call(t, "web1", "saltutil.running")
	says(t, published, "pillar:map[pillard_task:"+held+"]")
	shown += fmt.Sprint(published)
	s.letGo(t, "secret")
	s.Ctl(t, "task", "show", held, "--wait")
	for _, canary := range []string{saved, passing} {
		if found := livetest.Holders(t, canary, s.Dir, s.m.Root, s.m.Etc); found != nil || strings.Contains(shown, canary) {
			t.Errorf("a secret parameter is in %v, or in:\n%s", found, shown)
		}
	}
	s.Ctl(t, "template", "forget", "show")
}

func guardsTheID(t *testing.T, s *site) {
	id := s.hold(t, "guard", "", "--var", "d=private")
	with := func(minion string) string {
		return fmt.Sprint(s.m.Reveal(t, minion, "pillar.items", fmt.Sprintf("pillar={pillard_task: %s}", id)))
	}
	refused := func(minion string) {
		if got := with(minion); strings.Contains(got, "private") || !strings.Contains(got, "_errors") {
			t.Errorf("%s got %s", minion, got)
		}
	}
	says(t, with("web1"), "d:private")
	refused("web2")
	if got := fmt.Sprint(s.m.Reveal(t, "web1", "pillar.items")); strings.Contains(got, "private") {
		t.Errorf("an ordinary request got %s", got)
	}
	s.letGo(t, "guard")
	s.Ctl(t, "task", "show", id, "--wait")
	refused("web1")
}

func reportsFailures(t *testing.T, s *site) {
	out, err := s.Try("", "task", "run", "fail", "--minion", "web1", "--minion", "ghost")
	says(t, err, "exit status 1")
	says(t, out, "failed: test.fail_without_changes broken")
	says(t, out, "ghost: no answer")

	before := s.file("web1")
	says(t, s.Ctl(t, "task", "run", "show", "--minion", "web1", "--var", "a=never", "--test"), "would change")
	s.expectFile(t, "web1", before)
}

func restartsDaemon(t *testing.T, s *site) {
	canary := "canary" + rand.Text()
	id := s.hold(t, "daemon", canary, "--secret-var", "token", "--ephemeral")
	watched := make(chan string)
	go func() { watched <- fmt.Sprint(s.Try("", "task", "show", id, "--wait")) }()
	// This gives the watcher time to connect.
	s.m.Call(t, "web2", "test.sleep", "0.5")
	s.Kill()
	s.Start(t)
	s.Ctl(t, "task", "run", "show", "--minion", "web2")
	s.letGo(t, "daemon")
	says(t, <-watched, "web1: succeeded", "changed: cmd.run hold")
	s.expectFile(t, "daemon.runs", "run")

	// This one ends while the daemon is down.
	id = s.hold(t, "away", "")
	s.Kill()
	s.letGo(t, "away")
	livetest.WaitFor(t, "the state to end", func() bool { return fmt.Sprint(s.m.Call(t, "web1", "saltutil.running")) == "[]" })
	s.Start(t)
	says(t, s.Ctl(t, "task", "show", id, "--wait"), "web1: succeeded", "changed: cmd.run hold")
	s.expectFile(t, "away.runs", "run")
	if found := livetest.Holders(t, canary, s.Dir, s.m.Root); found != nil {
		t.Errorf("an ephemeral parameter that the daemon has lost is in %v", found)
	}
	says(t, s.states(t), "web1 current, web2 current")
}

func restartsMaster(t *testing.T, s *site) {
	id := s.hold(t, "master", "")
	s.m.Stop()
	// The engine is a process of its own, and outlives the master's first by a moment.
	livetest.WaitFor(t, "the engine to go", func() bool { return !s.hasEngine(t) })
	_, err := s.Try("", "task", "run", "show", "--minion", "web2")
	says(t, err, "no Salt engine is connected")
	s.m.Launch(t)
	s.Ctl(t, "task", "run", "show", "--minion", "web2", "--var", "a=straight-after")
	says(t, s.file("web2"), "straight-after")
	s.letGo(t, "master")
	says(t, s.Ctl(t, "task", "show", id, "--wait"), "web1: succeeded")
	s.expectFile(t, "master.runs", "run")
}

func learnsFromEngine(t *testing.T, s *site) {
	s.Stop()
	// Without its key file too, the daemon starts as a new one.
	if err := errors.Join(os.RemoveAll(filepath.Join(s.Dir, "state")), os.RemoveAll(filepath.Join(s.Dir, "keys"))); err != nil {
		t.Fatal(err)
	}
	s.Start(t)
	livetest.WaitFor(t, "the engine", func() bool { return s.hasEngine(t) })
	says(t, s.Ctl(t, "render", "web2"), "os: Linux", "two: 4")
	says(t, s.Ctl(t, "status", "-o", "json"), `"requests": 0`)
	says(t, s.states(t), "web1 unknown, web2 unknown")
	says(t, s.Ctl(t, "refresh"), "refreshed 2 minions")
	s.makeTemplates(t)
}

func forgetsDeleted(t *testing.T, s *site) {
	s.m.Eval(t, "__import__('salt.key').key.get_key(opts).reject(match='web2', include_accepted=True)")
	s.awaitStates(t, "web1 current")
}
