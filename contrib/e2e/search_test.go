//go:build long

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// Each run changes a file, so that its result has a diff with the secrets before and after.
const spillState = `
{%- set path = "OUT/" ~ grains.id %}
{{ path }}:
  file.managed:
    - contents: |
        {%- for key in ["stored", "ephemeral", "file", "gpg", "sdb", "arg"] %}
        {{ key }} = {{ salt["pillar.get"](key, "") }} {{ salt["random.get_str"](8, punctuation=False) }}
        {%- endfor %}
{{ path }}.{{ salt["pillar.get"]("way", "none") }}:
  file.managed:
    - contents: {{ salt["pillar.get"]("arg", "none") }}
    - show_changes: false
`

const orchestration = `
{%- set spill = {"way": "orchestration", "arg": pillar.arg} %}
plain:
  salt.state: [{tgt: web1}, {sls: spill}, {pillar: {{ spill | json }}}]
in parallel:
  salt.function: [{name: cmd.run}, {tgt: web2}, {arg: ["echo parallel {{ pillar.arg }}"]}, {parallel: true}]
in batches:
  salt.state: [{tgt: "web*"}, {sls: spill}, {batch: 1}, {pillar: {{ spill | json }}}]
fails:
  cmd.run: [{name: "echo failed {{ pillar.arg }} {{ salt['sdb.get']('sdb://site/orchestration') }}; false"}]
`

// These stand in for a host that salt-ssh reaches, so that the test needs no sshd.
const (
	localSSH = "#!/bin/sh\nshift\nwhile [ \"$1\" = -o ]; do shift 2; done\nexec sh -c \"$*\"\n"
	localSCP = "#!/bin/sh\nwhile [ \"$1\" = -o ]; do shift 2; done\nexec cp \"$1\" \"${2#*:}\"\n"
)

const eventReturner = `
def event_return(events):
    with open(__opts__["cachedir"] + "/events", "a") as f:
        print(events, file=f)
`

// A search is a master with all that can run a job, and the secrets that no file of its may hold.
type search struct {
	d      *livetest.Daemon
	m, top *livetest.Master
	// out is where the minions' states write, and refs the directory of the file references.
	out, refs, api string
	// now holds the current secrets by their pillar keys, and all every one that there has been.
	now, all map[string]string
	is3008   bool
}

func (s *search) fresh(name string) string {
	s.now[name] = "canary" + rand.Text()
	s.all[name+" "+s.now[name]] = s.now[name]
	return s.now[name]
}

func newSearch(t *testing.T) *search {
	t.Helper()
	s := &search{out: livetest.Write(t, t.TempDir(), files{"web1": "old", "web2": "old", "far": "old"}), refs: t.TempDir(), now: map[string]string{}, all: map[string]string{}}
	s.d = livetest.StartDaemon(t, options{"sources": options{"local": options{"type": "file", "dir": s.refs}}})
	livetest.Write(t, s.refs, files{"pw": s.fresh("file")})
	s.d.Ctl(t, "set", "file", "--root", "--secret", "--ref", "file://local/pw")
	s.d.Pipe(t, s.fresh("stored"), "set", "stored", "--root", "--secret")
	s.d.Pipe(t, s.fresh("ephemeral"), "set", "ephemeral", "--root", "--secret", "--ephemeral")

	home, port := gpgtest.New(t, curve), livetest.FreePort(t)
	s.api = fmt.Sprintf("http://127.0.0.1:%d/run", port)
	site := livetest.Write(t, t.TempDir(), files{
		"sdb.yaml":         fmt.Sprintf("pillar: %s\norchestration: %s\n", s.fresh("sdb"), s.fresh("sdb in an orchestration")),
		"returners/own.py": eventReturner,
		"reactor.sls":      `spill: {local.state.apply: [{tgt: web1}, {args: [{mods: spill}, {pillar: {way: reactor, arg: "{{ data.data.arg }}"}}]}]}`,
		"bin/ssh":          localSSH,
		"bin/scp":          localSCP,
		"ssh.key":          "",
		"ssh.key.pub":      "",
	})
	for _, name := range []string{"ssh", "scp"} {
		if err := os.Chmod(filepath.Join(site, "bin", name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", strings.Join([]string{filepath.Join(site, "bin"), filepath.Dir(salttest.Python(t)), os.Getenv("PATH")}, ":"))

	s.top = livetest.NewMaster(t, nil, options{"order_masters": true, "syndic_wait": 1})
	config, syndic := s.top.SyndicOf()
	maps.Copy(config, options{
		"log_level": "info", "log_level_logfile": "debug", "gpg_keydir": home.Dir, "module_dirs": []string{site}, "event_return": "own",
		"site":          options{"driver": "yaml", "files": []string{filepath.Join(site, "sdb.yaml")}},
		"reactor":       []options{{"spill": []string{filepath.Join(site, "reactor.sls")}}},
		"schedule":      options{"spill": options{"function": "pillar.show_pillar", "args": []string{"web1"}, "seconds": 3600, "run_on_start": true}},
		"rest_cherrypy": options{"host": "127.0.0.1", "port": port, "disable_ssl": true},
		"external_auth": options{"auto": options{"ada": []string{".*"}}}, "netapi_enable_clients": []string{"local"},
		"ssh_priv": filepath.Join(site, "ssh.key"), "loop_interval": 1,
	})
	s.m = livetest.NewMaster(t, s.d, config)
	minion := options{"id": "syndic", "root_dir": s.m.Root, "acceptance_wait_time": 1}
	maps.Copy(minion, syndic)
	livetest.Write(t, s.m.Etc, files{
		"minion": asJSON(minion),
		"roster": asJSON(options{"far": options{"host": "far.invalid", "thin_dir": t.TempDir()}}),
	})
	livetest.Write(t, s.m.States, files{"spill.sls": strings.ReplaceAll(spillState, "OUT", s.out), "orchestration.sls": orchestration})
	// Salt renders these itself.
	livetest.Write(t, s.m.Pillars, files{
		"top.sls": "base: {'*': [gpg, sdb]}",
		"gpg.sls": gpgFile("gpg", "", home.Encrypt(s.fresh("gpg"), curve)),
		"sdb.sls": "sdb: {{ salt['sdb.get']('sdb://site/pillar') }}",
	})
	s.m.Start(t)
	s.m.StartMinions(t, nil, "web1", "web2")
	return s
}

func asJSON(v any) string {
	text, _ := json.Marshal(v) // Options are plain data.
	return string(text)
}

// rotate replaces the secrets that minions hold, and kills the daemon before any job has met the old ones again.
func (s *search) rotate(t *testing.T) {
	t.Helper()
	s.d.Pipe(t, s.fresh("stored"), "rotate", "stored", "--root")
	livetest.Write(t, s.refs, files{"pw": s.fresh("file")})
	s.d.Kill()
	s.d.Start(t)
	s.d.Pipe(t, s.fresh("ephemeral"), "rotate", "ephemeral", "--root")
}

// spill is the arguments of a run that has a secret in its arguments too.
func (s *search) spill(way string) []string {
	return []string{"state.apply", "spill", "pillar=" + asJSON(options{"way": way, "arg": s.now["stored"]})}
}

// whole checks that whoever ran a job saw every secret.
func (s *search) whole(t *testing.T, output any) {
	t.Helper()
	says(t, output, s.now["stored"], s.now["ephemeral"], s.now["file"], s.now["gpg"], s.now["sdb"])
}

// await waits until a job that nobody watches has reached minions with its argument whole.
func (s *search) await(t *testing.T, way string, minions ...string) {
	t.Helper()
	for _, minion := range minions {
		livetest.WaitFor(t, "the job of "+way+" on "+minion, func() bool {
			text, _ := os.ReadFile(filepath.Join(s.out, minion+"."+way))
			return strings.TrimSpace(string(text)) == s.now["stored"] && fmt.Sprint(s.m.Call(t, minion, "state.running")) == "[]"
		})
	}
}

func (s *search) salt(t *testing.T, way string, flags ...string) string {
	t.Helper()
	return s.m.Program(t, "salt", append(append(flags, "--timeout=90", "--out=json", "web*"), s.spill(way)...)...)
}

func (s *search) throughAPI(t *testing.T) {
	s.m.Service(t, "salt-api")
	form := url.Values{"client": {"local"}, "tgt": {"web1"}, "fun": {"state.apply"}, "arg": s.spill("api")[1:], "timeout": {"90"},
		"eauth": {"auto"}, "username": {"ada"}, "password": {"any"}}
	var body []byte
	livetest.WaitFor(t, "salt-api to answer", func() bool {
		response, err := http.PostForm(s.api, form)
		if err == nil {
			defer response.Body.Close()
			body, err = io.ReadAll(response.Body)
		}
		return err == nil
	})
	s.whole(t, string(body))
}

func (s *search) throughSSH(t *testing.T) {
	s.whole(t, s.m.Program(t, "salt-ssh", append([]string{"--out=json", "--jid=20200101000000000001", "far"}, s.spill("ssh")...)...))
	same(t, s.m.Runner(t, "jobs.list_job", "20200101000000000001").(map[string]any)["Minions"], `["far"]`)
}

func (s *search) throughSyndic(t *testing.T) {
	if s.is3008 {
		t.Skip("Salt 3008.4's syndic stalls as it sends its start event, without pillard too")
	}
	s.top.Start(t)
	s.m.Service(t, "salt-syndic")
	livetest.WaitFor(t, "an answer through the syndic", func() bool { return s.top.Answers(t, "web1") })
	s.whole(t, s.top.Call(t, "web1", "state.apply", s.spill("syndic")[1:]...))
}

func (s *search) orchestrate(t *testing.T) {
	output := s.m.Program(t, "salt-run", "--out=json", "state.orchestrate", "orchestration", "pillar="+asJSON(options{"arg": s.now["stored"]}))
	s.whole(t, output)
	says(t, output, `"parallel `+s.now["stored"], `"failed `+s.now["stored"]+" "+s.now["sdb in an orchestration"])
	same(t, livetest.Holders(t, "Failed to import returner", filepath.Join(s.m.Root, "salt-run.stderr")), "null")
}

func TestNoWayOfRunningAJobLeavesASecretOnTheMaster(t *testing.T) {
	s := newSearch(t)
	s.is3008 = s.m.Eval(t, "salt.version.__version_info__[0] >= 3008") == true
	for _, way := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"plain", func(t *testing.T) { s.whole(t, s.salt(t, "plain")) }},
		{"batch", func(t *testing.T) { s.whole(t, s.salt(t, "batch", "--batch=50%")) }},
		{"static", func(t *testing.T) { s.whole(t, s.salt(t, "static", "--static", "--batch=2")) }},
		{"async", func(t *testing.T) {
			s.salt(t, "async", "--async")
			s.await(t, "async", "web1", "web2")
		}},
		{"async batch", func(t *testing.T) {
			if output := s.salt(t, "asyncbatch", "--async", "--batch=1"); !s.is3008 {
				s.whole(t, output)
			}
			s.await(t, "asyncbatch", "web1", "web2")
		}},
		{"orchestration", s.orchestrate},
		{"reactor", func(t *testing.T) {
			s.m.Call(t, "web2", "event.send", "spill", "arg="+s.now["stored"])
			s.await(t, "reactor", "web1")
		}},
		{"a minion's schedule", func(t *testing.T) {
			s.m.Call(t, "web1", "schedule.add", "spill", "function=state.apply", "job_args=[spill]", "seconds=3600", "return_job=True",
				"job_kwargs="+asJSON(options{"pillar": options{"way": "schedule", "arg": s.now["stored"]}}))
			s.m.Call(t, "web1", "schedule.run_job", "spill")
			s.await(t, "schedule", "web1")
		}},
		{"a restarted master, and its schedule", func(t *testing.T) {
			runs := func() int {
				events, _ := os.ReadFile(filepath.Join(s.m.Root, "var/cache/salt/master/events"))
				return strings.Count(string(events), "__schedule_return")
			}
			s.m.Stop()
			before := runs()
			s.m.Start(t)
			livetest.WaitFor(t, "the minions and the schedule", func() bool {
				return s.m.Answers(t, "web1") && s.m.Answers(t, "web2") && runs() > before
			})
		}},
		{"runner", func(t *testing.T) { s.whole(t, s.m.Program(t, "salt-run", "--out=json", "pillar.show_pillar", "web1")) }},
		{"salt-api", s.throughAPI},
		{"salt-ssh", s.throughSSH},
		{"syndic", s.throughSyndic},
	} {
		t.Run(way.name, func(t *testing.T) {
			way.run(t)
			s.rotate(t)
			s.findsNothing(t)
		})
	}
	t.Run("with the daemon down", func(t *testing.T) {
		s.m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True")
		s.d.Stop()
		says(t, s.m.Program(t, "salt", "--timeout=90", "--batch=1", "web1", "test.echo", s.now["stored"]), s.now["stored"])
		s.d.Start(t)
		s.findsNothing(t)
	})
	// The search can't pass by finding no files, or by Salt having written nothing.
	for _, name := range []string{"var/cache/salt/master/sls.p", "var/cache/salt/master/events", "var/log/salt/master"} {
		if livetest.Holders(t, "*******", filepath.Join(s.m.Root, name)) == nil {
			t.Errorf("nothing is masked in %s", name)
		}
	}
}

// findsNothing reports each secret once, under the way that let it out or the one after.
func (s *search) findsNothing(t *testing.T) {
	t.Helper()
	for name, canary := range s.all {
		if found := livetest.Holders(t, canary, s.m.Root, s.m.Etc, s.d.Dir); found != nil {
			t.Errorf("the secret %q is in %v", name, found)
			delete(s.all, name)
		}
	}
}
