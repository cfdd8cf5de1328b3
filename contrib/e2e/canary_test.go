package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

// A fixture is what a kind of secret can use to plant its canary.
type fixture struct {
	// config is the daemon's, and roots its pillar_roots, where top.sls names kinds/*.sls.
	config options
	roots  string
	// keydir is the master's gpg_keydir.
	keydir string
	// daemon is nil while prepare runs.
	daemon *livetest.Daemon
}

// A kind is one way in which a secret reaches a minion. To test another, add it to kinds.
type kind struct {
	// name is also the secret's key in the pillar of the minion "web1".
	name string
	// prepare, which may be nil, runs before the daemon starts.
	prepare func(t *testing.T, s *fixture, canary string)
	// plant makes a secret that contains canary. One that can't choose its value has learn set.
	plant func(t *testing.T, s *fixture, canary string)
	// learn takes the canary from what the minion got.
	learn bool
}

func set(name string, form func(canary string) string, flags ...string) kind {
	return kind{name: name, plant: func(t *testing.T, s *fixture, canary string) {
		s.daemon.Pipe(t, form(canary), append([]string{"set", name, "--minion", "web1", "--secret"}, flags...)...)
	}}
}

func plain(canary string) string { return canary }

func kinds() []kind {
	return append([]kind{
		set("stored", plain),
		set("lines", func(c string) string { return "-----BEGIN KEY-----\n" + c + "\n-----END KEY-----\n" }),
		set("quoted", func(c string) string { return `it's "\` + c + `" é` }),
		set("nested", func(c string) string { return `{"users": [{"password": "` + c + `"}]}` }, "--json"),
		{name: "rotated", plant: func(t *testing.T, s *fixture, canary string) {
			set("rotated", plain).plant(t, s, "the-value-before")
			s.daemon.Pipe(t, canary, "rotate", "rotated", "--minion", "web1")
		}},
	}, unstoredKinds()...)
}

func TestNoFileHoldsACanary(t *testing.T) {
	s := &fixture{roots: livetest.Write(t, t.TempDir(), files{
		"top.sls":         "base:\n  web1: ['kinds.*']\n",
		"kinds/plain.sls": "plain: not-a-secret\n",
	})}
	s.config = options{"log_level": "debug", "pillar_roots": options{"base": []string{s.roots}}}
	canaries := map[string]string{}
	for _, k := range kinds() {
		canaries[k.name] = "canary" + rand.Text()
		if k.prepare != nil {
			k.prepare(t, s, canaries[k.name])
		}
	}
	s.daemon = livetest.StartDaemon(t, s.config)
	for _, k := range kinds() {
		k.plant(t, s, canaries[k.name])
	}

	t.Run("with the settings that setup writes", func(t *testing.T) {
		m := livetest.NewMaster(t, s.daemon, options{"gpg_keydir": s.keydir, "log_level": "debug", "log_level_logfile": "debug"})
		params := work(t, s.daemon, m, canaries)
		maps.Copy(params, canaries)
		s.daemon.Ctl(t, "backup", filepath.Join(s.daemon.Dir, "backup"))
		for name, canary := range params {
			if found := livetest.Holders(t, canary, s.daemon.Dir, m.Root, m.Etc); found != nil {
				t.Errorf("the %s secret is in %v", name, found)
			}
		}
	})

	t.Run("with the protections off", func(t *testing.T) {
		m := livetest.NewMaster(t, s.daemon, options{"gpg_keydir": s.keydir})
		livetest.Write(t, m.Etc, files{"master.d/z.conf": "master_job_cache: local_cache\ncache: localfs\nminion_data_cache: false\n"})
		for name, canary := range work(t, s.daemon, m, canaries) {
			if livetest.Holders(t, canary, m.Root) == nil {
				t.Errorf("the %s secret is nowhere", name)
			}
		}
		for name, canary := range canaries {
			// pillar.items, pillar.get and the diff
			if found := livetest.Holders(t, canary, m.Root); len(found) < 3 {
				t.Errorf("the %s secret is only in %v", name, found)
			}
		}
	})
}

// work runs the jobs that spill secrets, and checks that their live results are whole.
// It returns the canaries that it made itself, as a task's parameters.
func work(t *testing.T, d *livetest.Daemon, m *livetest.Master, canaries map[string]string) map[string]string {
	t.Helper()
	out := t.TempDir()
	var state strings.Builder
	for name := range canaries {
		livetest.Write(t, out, files{name: "old\n"})
		fmt.Fprintf(&state, "{%% set value = salt['pillar.get']('%s') %%}\n%s:\n  file.managed:\n", name, filepath.Join(out, name))
		state.WriteString("    - contents: {{ ('key = ' ~ (value if value is string else value | json)) | json }}\n")
	}
	livetest.Write(t, m.States, files{"diff.sls": state.String()})
	m.Start(t)
	defer m.Stop()
	m.StartMinions(t, options{"log_level_logfile": "debug"}, "web1")

	m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True")
	items := m.Reveal(t, "web1", "pillar.items")
	diffs := m.Call(t, "web1", "state.apply", "diff")
	for _, k := range kinds() {
		got := m.Reveal(t, "web1", "pillar.get", k.name)
		if k.learn {
			canaries[k.name] = got.(string)
		}
		for _, live := range []any{items, diffs, got} {
			says(t, live, canaries[k.name])
		}
		// An admin who pastes a secret puts it in the job's load.
		m.Call(t, "web1", "test.echo", fmt.Sprintf("text=%q", fmt.Sprint(got)))
	}
	params := spillParameters(t, d, m)
	// A result reaches its caller before it is stored.
	m.Call(t, "web1", "test.echo", "the last job")
	livetest.WaitFor(t, "the last result", func() bool {
		return strings.Contains(fmt.Sprint(livetest.Holders(t, "the last job", m.Root)), "return.p")
	})
	return params
}

func spillParameters(t *testing.T, d *livetest.Daemon, m *livetest.Master) map[string]string {
	t.Helper()
	path, template := filepath.Join(livetest.Write(t, t.TempDir(), files{"f": "old\n"}), "f"), rand.Text()
	livetest.Write(t, m.States, files{"task.sls": path + ":\n  file.managed:\n    - contents: key = {{ pillar.param }}\n"})
	d.Ctl(t, "template", "create", template, "--state", "task")
	canaries := map[string]string{}
	for _, flag := range []string{"--save-for-template", "--ephemeral"} {
		canary := "canary" + rand.Text()
		says(t, d.Pipe(t, canary, "task", "run", template, "--minion", "web1", "--secret-var", "param", flag), "+key = *******")
		canaries["task "+flag] = canary
	}
	return canaries
}
