package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, livetest.Options{"nodegroups": livetest.Options{"dbs": "G@role:db"}})
	finds := func(want ...string) (out string) {
		t.Helper()
		out, err := s.ctl("doctor", "--output", "json")
		var report struct {
			Problems []struct{ Check, Problem, Fix string }
			Notes    []string
		}
		if json.Unmarshal([]byte(out), &report) != nil || err == nil {
			t.Fatalf("got %v\n%s", err, out)
		}
		lines := report.Notes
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
	s.restart()
	s.m.Compile(t, "web1", livetest.Options{"grains": livetest.Options{"role": "db"}}, nil)
	// No master runs here. The docs' transcripts have doctor pass on one that does.
	if out := finds("engine: the master's engine is not connected"); strings.Count(out, `"check"`) != 1 {
		t.Errorf("doctor finds more than the stopped master:\n%s", out)
	}
	s.d.Ctl(t, "declare", "region", "--required")
	s.editMaster(options{"pillard.fast": false, "engines": []string{"reactor"}, "pillar_roots": options{"base": []string{s.m.Pillars, s.m.States}}})
	finds("pillars: 1 minion would get errors and run no states, such as web1", "slower: the master's config has 'pillard.fast: False'",
		"holds an old copy of the master's engines", "speed: Salt renders the pillar tree itself, because "+s.m.States)
	s.d.Ctl(t, "undeclare", "region")

	const message = "-----BEGIN PGP MESSAGE-----"
	modules := filepath.Join(s.m.Etc, "pillard_modules")
	s.d.Pipe(t, "an-old-password", "set", "pw", "--secret", "--root")
	livetest.Write(t, s.m.Root, map[string]string{
		"var/cache/salt/master/minions/old/data.p": "an-old-password", "var/cache/salt/master/pillar_cache/web1": "",
	})
	livetest.Write(t, s.m.Etc, map[string]string{"master.d/zz.conf": "pillar_cache: True\npillard.renders: True"})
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
	if s.must("setup", "--undo"); strings.Contains(fmt.Sprint(s.configs()), "pillard.conf") {
		t.Errorf("with the daemon down, undo left %v", s.configs())
	}
}
