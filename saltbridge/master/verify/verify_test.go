package verify_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/verify"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

// skewed is a tree in which Go reads another odd.sls than Salt does.
type skewed struct{ envs []sls.Env }

func (s *skewed) Envs() []sls.Env    { return s.envs }
func (s *skewed) Generation() uint64 { return 0 }
func (s *skewed) Open(path string) fs.FS {
	files := fstest.MapFS{"odd.sls": {Data: []byte("odd: {text: hunter3, number: '1', extra: 1, list: [1]}")}}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if data, _ := os.ReadFile(filepath.Join(path, entry.Name())); files[entry.Name()] == nil {
			files[entry.Name()] = &fstest.MapFile{Data: data}
		}
	}
	return files
}

const cacheGrains = `
import sys, salt.cache, salt.config, salt.version
def answer(minion):
    cache = salt.cache.factory(salt.config.master_config(sys.argv[1] + "/master"))
    if salt.version.__version_info__[0] >= 3008:
        cache.store("grains", minion, {"id": minion, "os": "Debian"})
    else:
        cache.store("minions/" + minion, "data", {"grains": {"id": minion, "os": "Debian"}})
`

func snapshot(t *testing.T, dir string) (files []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && !entry.IsDir() {
			files = append(files, path, string(data))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestRun(t *testing.T) {
	dir, home := t.TempDir(), gpgtest.New(t, "future-default")
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"master":            "root_dir: " + dir + "\nuser: " + me.Username + "\npki_dir: /pki\ngpg_keydir: " + home.Dir + "\npillar_roots: {base: [" + dir + "/pillar]}",
		"pillar/top.sls":    "base: {'G@os:Debian': [plain], odd: [odd], python: [python, calls], broken: [missing]}",
		"pillar/plain.sls":  "#!jinja|yaml|gpg\nos: {{ grains.os }}\npw: |\n  " + strings.ReplaceAll(home.Encrypt("hunter2", "future-default"), "\n", "\n  "),
		"pillar/odd.sls":    "odd: {text: hunter2, number: 1, list: [1, 2]}",
		"pillar/python.sls": "#!py\nimport os\ndef run(): return {'chance': os.urandom(9).hex()}",
		"pillar/calls.sls":  "a: {{ salt['cmd.run']('echo x') }}\nb: {{ salt['cmd.run']('echo y') }}",
		"pki/minions/web1":  "key", "pki/minions/odd": "key", "pki/minions/python": "key", "pki/minions/broken": "key", "pki/minions_pre/waiting": "key",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	if _, err := salttest.Start(t, cacheGrains, dir).Ask("web1"); err != nil {
		t.Fatal(err)
	}
	before := snapshot(t, dir)

	plan, err := master.Connect(master.Options{ConfigDir: dir, TakeOver: true})
	if err != nil {
		t.Fatal(err)
	}
	now, _ := plan.Before.YAML()
	planned, _ := plan.After.YAML()
	var progress []int
	report, err := verify.Run(t.Context(), verify.Options{
		ConfigDir: dir, Python: salttest.Python(t), Before: now, After: planned,
		Roots:    func(masters []sls.Env) sls.Tree { return &skewed{masters} },
		Progress: func(_ verify.Minion, done, total int) { progress = append(progress, done, total) },
	})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(report)
	if !slices.Equal(progress, []int{1, 4, 2, 4, 3, 4, 4, 4}) || report.Differing() != 1 || strings.Contains(string(text), "hunter") {
		t.Fatalf("progress %v, report %s", progress, text)
	}
	broken, odd, python, web := report.Minions[0], report.Minions[1], report.Minions[2], report.Minions[3]
	want := []verify.Difference{
		{Key: "odd:text", How: "the values differ"}, {Key: "odd:number", How: "int in Salt, str in pillard"},
		{Key: "odd:list", How: "2 items in Salt, 1 in pillard"}, {Key: "odd:extra", How: "only in pillard"},
	}
	for what, holds := range map[string]bool{
		"a minion that fails either way": broken.Fails && len(broken.Problems) == 1,
		"the keys that differ":           slices.Equal(odd.Differences, want) && !odd.HasGrains,
		"a key that varies":              slices.Equal(python.Varying, []string{"chance"}),
		"cached grains and GPG keys":     web.HasGrains && !web.Fails && report.UsedKeys,
		"what is handed back":            len(report.HandBacks) == 2 && report.HandBacks[0].Minions+report.HandBacks[1].Minions == 2 && strings.Contains(string(text), "python.sls"),
		"the calls to reuse":             len(report.Calls) == 1 && report.Calls[0].Minions == 1 && strings.Contains(string(text), "cmd.run: {for:"),
		"the fast path":                  report.Plain == "",
		"the speed-up":                   report.CompileSpeedUp > 0 && report.RequestSpeedUp > 0,
	} {
		if !holds {
			t.Errorf("the report is wrong about %s: %s", what, text)
		}
	}
	if after := snapshot(t, dir); !slices.Equal(before, after) {
		t.Errorf("the master's files changed:\n%q\n%q", before, after)
	}
}
