package master_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/master"
	"pillard/saltbridge/python"
	"pillard/saltbridge/salttest"
)

const readConfig = `
import json, os, sys
import salt.config
sys.path.append(sys.argv[1])
from pillard_salt import copies

KEYS = "ext_pillar module_dirs log_handlers_dirs engines cache master_job_cache pillar_cache pillar.cache_driver pillar_roots timeout".split()

def answer(path):
    if os.path.isdir(path):
        copies._found.clear()
        return " ".join(copies.stale(salt.config.master_config(path + "/master")))
    opts = salt.config.master_config(path)
    return json.dumps({key: opts[key] for key in opts if key in KEYS or key.startswith("pillard.")})
`

type files = map[string]string

func startSalt(t *testing.T) *salttest.Oracle {
	modules := t.TempDir()
	must(t, os.CopyFS(modules, python.Modules))
	return salttest.Start(t, readConfig, modules)
}

// checkStale asks both setup and a master that starts now which copies are out of date.
func checkStale(t *testing.T, salt *salttest.Oracle, dir, want string) {
	t.Helper()
	plan, err := master.Connect(master.Options{ConfigDir: dir, DaemonDown: true})
	must(t, err)
	inMaster, err := salt.Ask(dir)
	must(t, err)
	if inSetup := strings.Join(plan.Stale, " "); inSetup != want || inMaster != want {
		t.Errorf("setup finds %q stale, and the master %q; want %q", inSetup, inMaster, want)
	}
}

func saltReads(t *testing.T, salt *salttest.Oracle, dir string) (opts map[string]any) {
	t.Helper()
	text, err := salt.Ask(filepath.Join(dir, "master"))
	must(t, err)
	must(t, json.Unmarshal([]byte(text.(string)), &opts))
	return opts
}

func connect(t *testing.T, dir string, renders bool) *master.Plan {
	t.Helper()
	plan, err := master.Connect(master.Options{ConfigDir: dir, Socket: "/run/p.sock", User: "997", Renders: renders})
	must(t, err)
	must(t, plan.Apply(nil))
	return plan
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkConnects has Salt read the config before and after, and returns the config files that changed.
func checkConnects(t *testing.T, salt *salttest.Oracle, tree files, renders bool) (changed []string) {
	t.Helper()
	dir := livetest.Write(t, t.TempDir(), tree)
	want := saltReads(t, salt, dir)
	for _, c := range connect(t, dir, renders).Changes {
		if !c.Module {
			changed = append(changed, strings.TrimPrefix(c.Path, dir+"/"))
		}
	}
	got := saltReads(t, salt, dir)

	modules := filepath.Join(dir, "pillard_modules")
	pillars, _ := want["ext_pillar"].([]any)
	if renders {
		want["pillard.renders"] = true
	}
	if renders && len(pillars) > 0 {
		pillars = slices.Insert(pillars, 0, any(map[string]any{"pillard": "roots"}))
	}
	want["ext_pillar"] = append(pillars, map[string]any{"pillard": map[string]any{}})
	want["log_handlers_dirs"] = []any{filepath.Join(modules, "log_handlers")}
	want["pillard.cache"], want["pillard.job_cache"] = want["cache"], want["master_job_cache"]
	want["cache"], want["master_job_cache"], want["pillar_cache"] = "pillard", "pillard", false
	if driver := want["pillar.cache_driver"]; driver != nil {
		want["pillard.pillar_cache_driver"], want["pillar.cache_driver"] = driver, "pillard"
	}
	want["pillard.socket"], want["pillard.modules"], want["pillard.user"] = "/run/p.sock", modules, 997.0
	dirs, _ := got["module_dirs"].([]any)
	ours := slices.Index(dirs, any(modules))
	if ours < 0 {
		t.Fatalf("module_dirs is %v, from %q", dirs, tree)
	}
	got["module_dirs"] = slices.Delete(dirs, ours, ours+1)
	if want["module_dirs"] == nil {
		want["module_dirs"] = []any{}
	}
	// Engines run side by side, so their order is free.
	want["engines"], got["engines"] = engines(want["engines"], "map[pillard:map[]]"), engines(got["engines"])
	if !reflect.DeepEqual(got, want) {
		t.Errorf("from %q\nSalt reads %v\nand not    %v", tree, got, want)
	}
	if again := connect(t, dir, renders).Changes; len(again) > 0 {
		t.Errorf("from %q, a second run changes:\n%s", tree, again[0].Diff())
	}
	checkStale(t, salt, dir, "")
	slices.Sort(changed)
	return changed
}

// engines adds to all those of a setting, which is a list or a map.
func engines(setting any, all ...string) []string {
	list, _ := setting.([]any)
	byName, _ := setting.(map[string]any)
	for name, options := range byName {
		list = append(list, map[string]any{name: options})
	}
	for _, engine := range list {
		all = append(all, fmt.Sprint(engine))
	}
	slices.Sort(all)
	return all
}

func TestSaltReadsTheMastersSettingsAndOurs(t *testing.T) {
	salt := startSalt(t)
	const conf, early, late = "master.d/pillard.conf", "master.d/0-pillard.conf", "master.d/zzzz-pillard.conf"
	const own = "ext_pillar:\n  - git: [{mode: 0644, on: yes}]\nmodule_dirs: [/own]\ncache: redis\nmaster_job_cache: pgjsonb\npillar_cache: True\nengines: [{reactor: {}}]\n"
	for name, c := range map[string]struct {
		tree    files
		renders bool
		changed []string
	}{
		"only comments":      {files{"master": "# nothing\n"}, true, []string{conf}},
		"no main file":       {files{"master.d/a.conf": "timeout: 7\n"}, true, []string{conf}},
		"in the main file":   {files{"master": own}, true, []string{conf}},
		"BOM and CRLF":       {files{"master": "\ufeff" + strings.ReplaceAll(own, "\n", "\r\n")}, true, []string{conf}},
		"null lists":         {files{"master": "ext_pillar:\nmodule_dirs:\n"}, true, []string{conf}},
		"aliases":            {files{"master": "x: &x {a: 1}\ny: &y {cache: redis}\n<<: *y\next_pillar: [{git: *x}]\n"}, true, []string{conf}},
		"earlier, store":     {files{"master.d/a.conf": own}, false, []string{conf}},
		"earlier, rendering": {files{"master.d/a.conf": own}, true, []string{early, conf}},
		"later, store":       {files{"master.d/z.conf": own}, false, []string{conf, late}},
		"later, rendering":   {files{"master.d/z.conf": own}, true, []string{conf, late}},
		"a map of engines":   {files{"master": "engines: {reactor: {a: 1}, thorium: {}}\n"}, true, []string{conf}},
		"engines, later":     {files{"master.d/z.conf": "engines: {reactor: {a: 1}}\n"}, true, []string{conf, late}},
		"engines, earlier":   {files{"master.d/a.conf": "engines: {reactor: {a: 1}}\n"}, true, []string{conf}},
		"null lists, later":  {files{"master": own, "master.d/z.conf": "ext_pillar:\nmodule_dirs:\n"}, true, []string{conf, late}},
		"hidden file":        {files{"master.d/.z.conf": own}, true, []string{conf}},
		"nested include":     {files{"master.d/z.conf": "include: ../more\n", "more": own}, true, []string{conf, late}},
		"pillar driver":      {files{"master": "pillar.cache_driver: mmap_cache\n"}, true, []string{conf}},
		"harmless include":   {files{"master": "include: more\n", "more": "timeout: 7\n"}, true, []string{conf}},
		"include":            {files{"master": "include:\n  - more\n\n# why\ntimeout: 7\n", "more": own}, true, []string{"master", early, conf}},
		"include, in JSON":   {files{"master": `{"include": "m*e", "timeout": 7}`, "more": own}, false, []string{"master", conf}},
		"master.d not read":  {files{"master": "default_include: conf/*", "conf/a": own}, true, []string{"master", conf}},
		"very last":          {files{"master": "", "master.d/~.conf": own}, false, []string{"master", conf}},
	} {
		t.Run(name, func(t *testing.T) {
			if changed := checkConnects(t, salt, c.tree, c.renders); !slices.Equal(changed, c.changed) {
				t.Errorf("changed %v, not %v", changed, c.changed)
			}
		})
	}

	t.Run("generated", func(t *testing.T) {
		r := rand.New(rand.NewPCG(salttest.Seed(), 0))
		for range salttest.Cases(30) {
			tree := files{"master": []string{"", "include: [inc/*]\n"}[r.IntN(2)]}
			for _, name := range []string{"master", "master.d/a.conf", "master.d/q.conf", "master.d/z.conf", "inc/1", "inc/2"} {
				for _, line := range []string{"ext_pillar: [{p%d: x}]", "module_dirs: [/m%d]", "engines: " + []string{"[e%d]", "{e%d: {}}"}[r.IntN(2)], "cache: c%d", "master_job_cache: j%d", "pillar_cache: yes # %d"} {
					if r.IntN(4) == 0 {
						tree[name] += fmt.Sprintf(line+"\n", r.IntN(3))
					}
				}
			}
			checkConnects(t, salt, tree, r.IntN(2) == 0)
		}
	})

	t.Run("a second run picks up changes", func(t *testing.T) {
		dir := livetest.Write(t, t.TempDir(), files{"master": "ext_pillar: [{old: 1}]\n", "master.d/z.conf": "cache: redis\n"})
		connect(t, dir, false)
		livetest.Write(t, dir, files{"master": "ext_pillar: [{new: 1}]\n", "master.d/z.conf": ""})
		connect(t, dir, false)
		got := saltReads(t, salt, dir)
		if text := fmt.Sprint(got["ext_pillar"], " ", got["pillard.cache"]); text != "[map[new:1] map[pillard:map[]]] localfs" {
			t.Error(text)
		}
		if _, err := os.Stat(filepath.Join(dir, late)); err == nil {
			t.Error("a file that is no longer needed is left")
		}
	})

	t.Run("no copy goes stale in silence", func(t *testing.T) {
		const git = "ext_pillar: [{git: a}]\n"
		for _, c := range []struct {
			before, after files
			stale         string
		}{
			{files{"master": git}, files{"master": "ext_pillar: [{git: b}]"}, "ext_pillar"},
			{files{"master": git}, files{"master": ""}, "ext_pillar"},
			{files{"master": ""}, files{"master": git}, "ext_pillar"},
			{files{"master": git}, files{"master.d/a.conf": "ext_pillar: [{vault: a}]"}, "ext_pillar"},
			{files{"master": git, "master.d/a.conf": git}, files{"master.d/a.conf": ""}, "ext_pillar"},
			{files{"master": ""}, files{"master": "module_dirs: [/site]\nengines: {reactor: {}}"}, "module_dirs engines"},
			{files{"master": "cache: redis"}, files{"master": "master_job_cache: mysql"}, "cache master_job_cache"},
			// Salt merges the files of master.d, so pillard's holds no copy of theirs.
			{files{"master.d/a.conf": git}, files{"master.d/a.conf": "ext_pillar: [{git: b}]"}, ""},
			{files{"master": ""}, files{"master.d/a.conf": git + "module_dirs: [/site]"}, ""},
			{files{"master": git}, files{"master": "# why\next_pillar:\n- git: 'a'\ntimeout: 9"}, ""},
		} {
			dir := livetest.Write(t, t.TempDir(), c.before)
			connect(t, dir, false)
			livetest.Write(t, dir, c.after)
			checkStale(t, salt, dir, c.stale)
			connect(t, dir, false)
			checkStale(t, salt, dir, "")
		}
	})

	t.Run("settings made by hand are not wrapped twice", func(t *testing.T) {
		dir := livetest.Write(t, t.TempDir(), files{"master": "ext_pillar: [pillard: {}]\ncache: pillard\npillard.cache: redis\n"})
		connect(t, dir, true)
		got := saltReads(t, salt, dir)
		if text := fmt.Sprint(got["ext_pillar"], " ", got["pillard.cache"]); text != "[map[pillard:map[]]] redis" {
			t.Error(text)
		}
	})
}

func TestTheMainFileKeepsItsOtherLines(t *testing.T) {
	dir := livetest.Write(t, t.TempDir(), files{"master": "# top\ninclude: more\n\n# why\ntimeout:   7\n", "more": "cache: redis\n"})
	connect(t, dir, false)
	text, err := os.ReadFile(filepath.Join(dir, "master"))
	must(t, err)
	if want := "# top\ninclude:\n  - more\n  - master.d/pillard.conf\n\n# why\ntimeout:   7\n"; string(text) != want {
		t.Errorf("got:\n%s", text)
	}
}

func TestModulesAreReadableAndCopiedSettingsStayPrivate(t *testing.T) {
	dir := livetest.Write(t, t.TempDir(), files{"master": "ext_pillar: [git: {password: x}]\n"})
	must(t, os.Chmod(filepath.Join(dir, "master"), 0o640))
	defer syscall.Umask(syscall.Umask(0o077))
	connect(t, dir, false)
	for name, want := range map[string]os.FileMode{
		"master.d/pillard.conf": 0o640, "pillard_modules/pillar": 0o755, "pillard_modules/pillard_salt/__init__.py": 0o644,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, not %o", name, got, want)
		}
	}
}

func TestAnUpgradeLeavesTheRunningMastersModulesAlone(t *testing.T) {
	old := files{"pillard_modules/pillar/pillard.py": "old", "pillard_modules/pillard_salt/shim.py": "old"}
	dir := livetest.Write(t, t.TempDir(), old)
	modules := connect(t, dir, false).Modules
	checkFiles(t, dir, old)
	config, err := master.Read(dir)
	must(t, err)
	var dirs []string
	if must(t, config.Decode("module_dirs", &dirs)); !slices.Equal(dirs, []string{modules}) || filepath.Dir(modules) != dir+"/pillard_modules" {
		t.Errorf("the modules went to %s, and module_dirs is %v", modules, dirs)
	}

	// This release's own files are repaired in place.
	for _, dir := range []string{dir, t.TempDir()} {
		damaged := filepath.Join(connect(t, dir, false).Modules, "pillar/pillard.py")
		must(t, os.Truncate(damaged, 0))
		if changes := connect(t, dir, false).Changes; len(changes) != 1 || changes[0].Path != damaged {
			t.Errorf("setup made %d changes to repair %s", len(changes), damaged)
		}
	}
}

func TestBadConfigIsNamed(t *testing.T) {
	for want, tree := range map[string]files{
		"master: yaml:":                       {"master": "a: [\n"},
		"master is not a map":                 {"master": "- a\n"},
		"already defined":                     {"master": "cache: a\ncache: b\n"},
		"contains itself":                     {"master": "a: &a [*a]\n"},
		"a.conf includes itself":              {"master.d/a.conf": "include: a.conf\n"},
		"a.conf:2: ext_pillar must be a list": {"master.d/a.conf": "\next_pillar: git\n"},
	} {
		_, err := master.Connect(master.Options{ConfigDir: livetest.Write(t, t.TempDir(), tree)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestUnmaskedReturnersAreWarnedOf(t *testing.T) {
	dir := livetest.Write(t, t.TempDir(), files{"master": "event_return: [mysql]\next_job_cache: mysql\n"})
	if warnings := connect(t, dir, false).Warnings; len(warnings) != 1 || !strings.HasPrefix(warnings[0], "ext_job_cache") {
		t.Errorf("got %q", warnings)
	}
}
