package master_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
)

const roots = "pillar_roots:\n  base: [/usr]\n  dev: [/etc]\n"

func served() []sls.Env {
	return []sls.Env{{Name: "base", Paths: []string{"/usr"}}, {Name: "dev", Paths: []string{"/etc"}}}
}

func options(dir string, daemons []sls.Env) master.Options {
	return master.Options{ConfigDir: dir, Socket: "/run/p.sock", User: "997", Renders: true, Roots: daemons}
}

func apply(t *testing.T) func(*master.Plan, error) *master.Plan {
	return func(plan *master.Plan, err error) *master.Plan {
		t.Helper()
		must(t, err)
		must(t, plan.Apply(nil))
		return plan
	}
}

func checkFiles(t *testing.T, dir string, tree files) {
	t.Helper()
	for name, want := range tree {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s is now %q; want %q", name, got, want)
		}
	}
}

func TestTakeOverAndUndo(t *testing.T) {
	salt := startSalt(t)
	for name, tree := range map[string]files{
		"main file":            {"master": "# ours\n" + roots},
		"BOM and CRLF":         {"master": "\ufefftimeout: 7\r\n", "master.d/a.conf": strings.ReplaceAll(roots, "\n", "\r\n")},
		"earlier drop-in":      {"master": "", "master.d/a.conf": roots + "ext_pillar: [{git: x}]\n"},
		"later drop-in":        {"master": "timeout: 7\n", "master.d/z.conf": roots},
		"two drop-ins":         {"master": "timeout: 7\n", "master.d/a.conf": "pillar_roots: {base: [/usr]}", "master.d/z.conf": "pillar_roots: {dev: [/etc]}"},
		"in an include":        {"master": "include:\n  - more\n", "more": roots + "cache: redis"},
		"master.d is not read": {"master": "default_include: none/*\n" + roots},
	} {
		t.Run(name, func(t *testing.T) {
			dir := livetest.Write(t, t.TempDir(), tree)
			before := saltReads(t, salt, dir)
			// A master may start between any two changes.
			stepwise := func(plan *master.Plan, err error) {
				must(t, err)
				for _, change := range plan.Changes {
					if must(t, (&master.Plan{Changes: []master.Change{change}}).Apply(nil)); change.Module {
						continue
					}
					if now := saltReads(t, salt, dir); !reflect.DeepEqual(now["pillar_roots"], before["pillar_roots"]) {
						t.Errorf("after %s the master has other roots: %v", change.Path, now)
					}
				}
			}
			o := options(dir, nil)
			o.TakeOver, o.Git = true, true
			stepwise(master.Connect(o))
			if got := saltReads(t, salt, dir); got["pillard.renders"] != "master" || got["pillard.git"] != true {
				t.Errorf("Salt reads %v", got)
			}
			if again := connect(t, dir, true); len(again.Changes) > 0 {
				t.Errorf("plain setup changed %s", again.Changes[0].Diff())
			}
			// The master's own roots count, whatever the daemon's have become.
			stepwise(master.Disconnect(dir, served()[:1]))
			checkFiles(t, dir, tree)
			if after := saltReads(t, salt, dir); !reflect.DeepEqual(after, before) {
				t.Errorf("Salt reads %v, and read %v", after, before)
			}
		})
	}

	t.Run("roots that only the daemon has", func(t *testing.T) {
		dir := livetest.Write(t, t.TempDir(), files{"master": "pillar_roots: {base: []}\n"})
		connect(t, dir, true)
		apply(t)(master.Disconnect(dir, served()))
		if got := fmt.Sprint(saltReads(t, salt, dir)["pillar_roots"]); got != "map[base:[/usr] dev:[/etc]]" {
			t.Errorf("Salt got back the roots %s", got)
		}
	})
}

func TestAMasterThatTheFirstReleaseTookOver(t *testing.T) {
	salt := startSalt(t)
	const git = "ext_pillar: [{git: x}]\n"
	globbed := livetest.Write(t, t.TempDir(), files{"a/top.sls": "", "b/top.sls": "", "added-later/top.sls": ""})
	for name, c := range map[string]struct {
		// own is the master's config before that take-over, and main its main file since.
		own     files
		main    string
		daemons []sls.Env
		// edited is the main file from now on, if that is not its own.
		edited string
	}{
		"roots in the main file": {own: files{"master": roots + git}, daemons: served()},
		"roots in master.d": {
			own:  files{"master": "timeout: 7\n", "master.d/roots.conf": roots + git},
			main: "timeout: 7\ninclude:\n  - master.d/pillard.conf\n", daemons: served(),
		},
		"a glob that was expanded": {
			own:     files{"master": git + "pillar_roots: {base: [/absent, '" + globbed + "/*']}\n"},
			daemons: []sls.Env{{Name: "base", Paths: []string{"/absent", globbed + "/b", globbed + "/a"}}},
		},
		"roots that were changed in the daemon's config": {
			own: files{"master": git + roots}, daemons: served()[1:], edited: git + "pillar_roots:\n  dev:\n    - /etc\n",
		},
	} {
		released := func(t *testing.T) (dir string, want files) {
			dir, want = livetest.Write(t, t.TempDir(), c.own), maps.Clone(c.own)
			livetest.Write(t, dir, files{
				"master":                cmp.Or(c.main, c.own["master"]),
				"master.d/pillard.conf": livetest.FirstReleaseConf("/run/p.sock", dir+"/pillard_modules", 997, "git: x"),
			})
			want["master"] = cmp.Or(c.edited, want["master"])
			return dir, want
		}
		t.Run(name+", moved on", func(t *testing.T) {
			dir, want := released(t)
			if _, err := master.Connect(master.Options{ConfigDir: dir, DaemonDown: true}); err == nil {
				t.Error("setup guessed the roots of a daemon that is down")
			}
			plan := apply(t)(master.Connect(options(dir, c.daemons)))
			checkFiles(t, dir, want)
			got, alone := saltReads(t, salt, dir), saltReads(t, salt, livetest.Write(t, t.TempDir(), want))
			if !reflect.DeepEqual(got["pillar_roots"], alone["pillar_roots"]) || fmt.Sprint(got["pillard.renders"], got["ext_pillar"]) != "master[map[git:x] map[pillard:map[]]]" {
				t.Errorf("Salt reads %v", got)
			}
			if warnings := fmt.Sprint(plan.Warnings); !strings.Contains(warnings, "stored values move") || len(plan.Stale) > 0 {
				t.Errorf("setup warns %s, and finds %v stale", warnings, plan.Stale)
			}
		})
		t.Run(name+", undone", func(t *testing.T) {
			dir, want := released(t)
			apply(t)(master.Disconnect(dir, c.daemons))
			want["master.d/pillard.conf"] = ""
			checkFiles(t, dir, want)
		})
	}
}

func TestAPlanThatIsNotConfirmedIsTakenBack(t *testing.T) {
	const config = "# mine\nlog_level: debug\n"
	path := filepath.Join(livetest.Write(t, t.TempDir(), files{"pillard.yaml": config}), "pillard.yaml")
	plan, err := master.EditFile(path, master.RootsSetting([]sls.Env{{Name: "1", Paths: []string{"/srv"}}}), master.Setting{Key: "master_user", Value: "salt"})
	must(t, err)
	var during []byte
	err = plan.Apply(func() error {
		during, _ = os.ReadFile(path)
		return os.ErrInvalid
	})
	if want := config + "pillar_roots:\n  \"1\":\n    - /srv\nmaster_user: salt\n"; string(during) != want {
		t.Errorf("it wrote %q; want %q", during, want)
	}
	if after, _ := os.ReadFile(path); err == nil || string(after) != config {
		t.Errorf("it gave %v, and left %q", err, after)
	}
}
