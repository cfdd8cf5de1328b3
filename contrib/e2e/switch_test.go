package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// An oldMaster has a tree of its own.
type oldMaster struct {
	*testing.T
	d *livetest.Daemon
	m *livetest.Master
}

func newOldMaster(t *testing.T, options livetest.Options) *oldMaster {
	s := &oldMaster{t, livetest.StartDaemon(t, nil), livetest.NewMaster(t, nil, options)}
	livetest.Write(t, s.m.Pillars, map[string]string{
		"top.sls": "base: {'*': [web]}",
		"web.sls": "ports: [80]",
	})
	livetest.Write(t, s.m.Root, map[string]string{"etc/salt/pki/master/minions/web1": ""})
	return s
}

func (s *oldMaster) ctl(args ...string) (string, error) {
	args = append(args, "--salt-config", s.m.Etc, "--python", salttest.Python(s))
	if args[0] == "setup" {
		args = append(args, "--yes")
	}
	return s.d.Try("", args...)
}

func (s *oldMaster) must(args ...string) string {
	s.Helper()
	out, err := s.ctl(args...)
	if err != nil {
		s.Fatal(out, err)
	}
	return out
}

func (s *oldMaster) serves(when, want string) {
	s.Helper()
	if got, _ := json.Marshal(s.m.Compile(s, "web1", nil, nil)); !strings.Contains(string(got), want) {
		s.Fatalf("%s, the pillar is %s; want %s", when, got, want)
	}
}

func (s *oldMaster) configs() map[string]string {
	files := map[string]string{}
	dropIns, _ := filepath.Glob(filepath.Join(s.m.Etc, "master.d", "*"))
	for _, path := range append(dropIns, filepath.Join(s.m.Etc, "master")) {
		text, _ := os.ReadFile(path)
		files[path] = string(text)
	}
	return files
}

func TestEveryMomentOfASwitchServesTheWholePillarOnce(t *testing.T) {
	t.Parallel()
	keys := gpgtest.New(t, "future-default")
	s := newOldMaster(t, livetest.Options{"gpg_keydir": keys.Dir})
	message, _ := json.Marshal(keys.Encrypt("from-gpg-7", "future-default"))
	livetest.Write(t, s.m.Pillars, map[string]string{"top.sls": "base: {'*': [web, key]}", "key.sls": "#!yaml|gpg\nkey: " + string(message)})
	const alone, stored = `{"key":"from-gpg-7","ports":[80]}`, `{"key":"from-gpg-7","ports":[80],"zone":"eu"}`
	original := s.configs()
	s.d.Ctl(t, "set", "zone", "eu")
	s.must("setup")
	s.serves("with stored values only", stored)

	if out := s.must("setup", "--take-over"); !strings.Contains(out, "1 of 1 minions") {
		t.Errorf("the take-over did not verify:\n%s", out)
	}
	s.serves("before the master's restart", stored)
	if out := s.d.Ctl(t, "stats"); strings.Contains(out, "web.sls") {
		t.Errorf("the daemon rendered the tree beside Salt:\n%s", out)
	}
	if out, _ := s.ctl("doctor"); !strings.Contains(out, "systemctl restart salt-master") {
		t.Errorf("doctor did not ask for the restart:\n%s", out)
	}
	s.m.Reread()
	s.serves("after it", stored)
	if out := s.d.Ctl(t, "stats"); !strings.Contains(out, "key.sls") || strings.Contains(out, "Salt\n") {
		t.Errorf("the daemon did not render and decrypt the tree itself:\n%s", out)
	}
	for _, again := range [][]string{{"setup"}, {"setup", "--take-over"}} {
		if out := s.must(again...); !strings.Contains(out, "up to date") {
			t.Errorf("%v changed something:\n%s", again, out)
		}
	}

	config, _ := os.ReadFile(s.d.Config)
	livetest.Write(t, s.d.Dir, map[string]string{"pillard.yaml": regexp.MustCompile(`pillar_roots:\n( .*\n)+`).ReplaceAllString(string(config), "")})
	s.d.Ctl(t, "reload")
	s.serves("if the daemon loses its roots", "whose config has no pillar_roots")
	livetest.Write(t, s.d.Dir, map[string]string{"pillard.yaml": string(config)})
	s.d.Ctl(t, "reload")

	says(t, s.must("setup", "--undo", "--output", "json"), "zone on root", "remove pillar_roots from "+s.d.Config)
	s.serves("after undo, before the master's restart", stored)
	s.m.Reread()
	s.serves("after it", alone)
	if got := s.configs(); !reflect.DeepEqual(got, original) {
		t.Errorf("undo left %v; want %v", got, original)
	}
}

func TestATakeOverThatWouldChangeAPillarChangesNothing(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, livetest.Options{})
	// This external pillar tells the minion where the master's own roots are.
	livetest.Write(t, s.m.Etc, map[string]string{
		"master.d/site.conf":   "module_dirs: [" + s.m.Etc + "/site]\next_pillar: [{where: {}}]",
		"site/pillar/where.py": "def ext_pillar(*_):\n    return {'roots': str(__opts__['pillar_roots']['base'])}\n",
	})
	before := s.configs()
	out, err := s.ctl("setup", "--take-over")
	if err == nil || !strings.Contains(err.Error(), "exit status 10") || !strings.Contains(out, "roots") {
		t.Fatalf("got %v\n%s", err, out)
	}
	if !reflect.DeepEqual(s.configs(), before) || !strings.Contains(s.d.Ctl(t, "status"), "Salt renders") {
		t.Error("a config was changed")
	}
}

func TestATakeOverIsTakenBackIfAModuleDoesNotLoad(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, livetest.Options{"disable_returners": []string{"pillard"}})
	before := s.configs()
	if out, err := s.ctl("setup", "--take-over"); err == nil || !strings.Contains(err.Error(), "Salt can't load") {
		t.Fatalf("got %v\n%s", err, out)
	}
	if !reflect.DeepEqual(s.configs(), before) {
		t.Error("the master's config was changed")
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, livetest.Options{"nodegroups": livetest.Options{"dbs": "G@role:db"}})
	finds := func(want ...string) (out string) {
		t.Helper()
		out, err := s.ctl("doctor", "--output", "json")
		var report struct {
			Problems []struct{ Check, Problem, Fix string }
		}
		if json.Unmarshal([]byte(out), &report) != nil || err == nil {
			t.Fatalf("got %v\n%s", err, out)
		}
		var lines []string
		for _, p := range report.Problems {
			lines = append(lines, p.Check+": "+p.Problem+" -> "+p.Fix)
		}
		for _, text := range want {
			if !strings.Contains(strings.Join(lines, "\n"), text) {
				t.Errorf("doctor did not find %q in:\n%s", text, out)
			}
		}
		return out
	}
	finds("shim: the master does not use pillard")
	s.must("setup", "--take-over")
	s.m.Compile(t, "web1", livetest.Options{"grains": livetest.Options{"role": "db"}}, nil)
	// No master runs here. The docs' transcripts have doctor pass on one that does.
	if out := finds("engine: the master's engine is not connected"); strings.Count(out, `"check"`) != 1 {
		t.Errorf("doctor finds more than the stopped master:\n%s", out)
	}
	s.d.Ctl(t, "declare", "region", "--required")
	finds("pillars: 1 minion would get errors and run no states, such as web1")
	s.d.Ctl(t, "undeclare", "region")

	const message = "-----BEGIN PGP MESSAGE-----"
	modules := filepath.Join(s.m.Etc, "pillard_modules")
	s.d.Pipe(t, "an-old-password", "set", "pw", "--secret", "--root")
	livetest.Write(t, s.m.Root, map[string]string{
		"var/cache/salt/master/minions/old/data.p": "an-old-password", "var/cache/salt/master/pillar_cache/web1": "",
	})
	livetest.Write(t, s.m.Etc, map[string]string{"master.d/zz.conf": "pillar_cache: True\npillar_roots: {base: [" + s.m.Pillars + "]}"})
	livetest.Write(t, modules, map[string]string{"pillar/pillard.py": "def ext_pillar(:"})
	livetest.Write(t, s.m.Pillars, map[string]string{
		"top.sls": `base:
  'role:db': [{match: grain}, db]
  dbs: [{match: nodegroup}, grouped]
  'db* and G@os:Debian': [pinned]
  '*':
    - web
    {% if grains.get('role') == 'db' %}
    - conditional
    {% endif %}
`,
		"db/init.sls": "include:\n  - .password\n", "db/password.sls": message, "grouped.sls": message, "pinned.sls": message, "conditional.sls": message,
	})
	for _, path := range []string{filepath.Join(s.d.Dir, "keys", "kek"), filepath.Join(s.m.Pillars, "web.sls")} {
		if err := os.Chmod(path, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	out := finds("shim: Salt can't load the external pillar", "modules: ", "rendered_twice: ", "pillar_cache: ", "chmod 600", "chmod -R o-w",
		"whole pillars in clear", "data.p", "db/password.sls holds secrets and is targeted by grains (role:db)", "grouped.sls holds", "conditional.sls holds")
	if strings.Contains(out, "pinned.sls holds") || strings.Contains(out, "an-old-password") {
		t.Errorf("doctor says too much:\n%s", out)
	}
	s.d.Stop()
	finds("daemon: can't reach pillard")
	if s.must("setup", "--undo"); strings.Contains(fmt.Sprint(s.configs()), "pillard") {
		t.Errorf("with the daemon down, undo left %v", s.configs())
	}
}
