package master_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/master"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

func TestTakeOverAndUndo(t *testing.T) {
	salt := salttest.Start(t, readConfig)
	const roots = "pillar_roots:\n  base: [/usr]\n  dev: [/etc]\n"
	served := []sls.Env{{Name: "base", Paths: []string{"/usr"}}, {Name: "dev", Paths: []string{"/etc"}}}
	for name, tree := range map[string]files{
		"main file":        {"master": "# ours\n" + roots},
		"BOM and CRLF":     {"master": "\ufefftimeout: 7\r\n", "master.d/a.conf": strings.ReplaceAll(roots, "\n", "\r\n")},
		"earlier drop-in":  {"master": "", "master.d/a.conf": roots + "ext_pillar: [{git: x}]\n"},
		"later drop-in":    {"master": "timeout: 7\n", "master.d/z.conf": roots},
		"two drop-ins":     {"master": "timeout: 7\n", "master.d/a.conf": "pillar_roots: {base: [/usr]}", "master.d/z.conf": "pillar_roots: {dev: [/etc]}"},
		"with an include":  {"master": "include:\n  - more\n", "more": "timeout: 7", "master.d/z.conf": roots},
		"master.d is moot": {"master": "default_include: none/*\n" + roots},
	} {
		t.Run(name, func(t *testing.T) {
			dir := livetest.Write(t, t.TempDir(), tree)
			before := saltReads(t, salt, dir)
			// A master may start between any two changes, and must then have a tree.
			stepwise := func(plan *master.Plan, err error) {
				must(t, err)
				for _, change := range plan.Changes {
					must(t, (&master.Plan{Changes: []master.Change{change}}).Apply())
					if change.Module {
						continue
					}
					now := saltReads(t, salt, dir)
					if !reflect.DeepEqual(now["pillar_roots"], before["pillar_roots"]) && !strings.Contains(fmt.Sprint(now["ext_pillar"]), "pillard") {
						t.Errorf("after %s no one renders the tree: %v", change.Path, now)
					}
				}
			}
			stepwise(master.Connect(master.Options{ConfigDir: dir, Socket: "/run/p.sock", User: "997", TakeOver: true}))
			if got := fmt.Sprint(saltReads(t, salt, dir)["pillar_roots"]); got != "map[base:[]]" {
				t.Errorf("Salt still has the roots %s", got)
			}
			if again := connect(t, dir, true); len(again.Changes) > 0 {
				t.Errorf("plain setup changed %s", again.Changes[0].Diff())
			}
			stepwise(master.Disconnect(dir, served))
			for name, want := range tree {
				if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
					t.Errorf("%s is now %q, and was %q", name, got, want)
				}
			}
			if after := saltReads(t, salt, dir); !reflect.DeepEqual(after, before) {
				t.Errorf("Salt reads %v, and read %v", after, before)
			}
		})
	}

	t.Run("roots that were moved by hand", func(t *testing.T) {
		dir := livetest.Write(t, t.TempDir(), files{"master": "pillar_roots: {base: []}\n"})
		connect(t, dir, true)
		plan, err := master.Disconnect(dir, served)
		must(t, err)
		must(t, plan.Apply())
		if got := fmt.Sprint(saltReads(t, salt, dir)["pillar_roots"]); got != "map[base:[/usr] dev:[/etc]]" {
			t.Errorf("Salt got back the roots %s", got)
		}
	})
}

func TestAPlanThatIsNotConfirmedIsTakenBack(t *testing.T) {
	const config = "# mine\nlog_level: debug\n"
	path := filepath.Join(livetest.Write(t, t.TempDir(), files{"pillard.yaml": config}), "pillard.yaml")
	plan, err := master.EditFile(path, master.RootsSetting([]sls.Env{{Name: "1", Paths: []string{"/srv"}}}), master.Setting{Key: "master_user", Value: "salt"})
	must(t, err)
	var during []byte
	err = plan.ApplyOrRevert(func() error {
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
