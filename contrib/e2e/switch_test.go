package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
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

// restart reads the master's config again, and loads a module of pillard's as a master does at its start.
func (s *oldMaster) restart() {
	s.m.Reread()
	s.m.Eval(s, "'pillard.store' in salt.loader.cache(opts)")
}

// editMaster changes settings in the master's main file, and removes those that are nil.
func (s *oldMaster) editMaster(changes options) {
	s.Helper()
	var config options
	if err := json.Unmarshal([]byte(s.configs()[filepath.Join(s.m.Etc, "master")]), &config); err != nil {
		s.Fatal(err)
	}
	maps.Copy(config, changes)
	maps.DeleteFunc(config, func(_ string, v any) bool { return v == nil })
	text, _ := json.Marshal(config)
	livetest.Write(s, s.m.Etc, files{"master": string(text)})
}

// withOwnPillar gives the master an external pillar that has a password, and reads a key of the tree.
func (s *oldMaster) withOwnPillar() {
	s.editMaster(options{"module_dirs": []string{s.m.Etc + "/site"}, "ext_pillar": []any{options{"safe": options{}}}})
	livetest.Write(s, s.m.Etc, files{"site/pillar/safe.py": "def ext_pillar(_, pillar):\n    return {'pw': 'old-password', 'saw': pillar.get('ports')}\n"})
}

// refuses checks that a take-over ends with exit code 10 and changes nothing, and returns what it printed.
func (s *oldMaster) refuses() string {
	s.Helper()
	before := s.configs()
	out, err := s.ctl("setup", "--take-over")
	if err == nil || !strings.Contains(err.Error(), "exit status 10") {
		s.Fatalf("got %v\n%s", err, out)
	}
	if !reflect.DeepEqual(s.configs(), before) || !strings.Contains(s.d.Ctl(s, "status"), "Salt renders") {
		s.Error("a config was changed")
	}
	return out + err.Error()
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
	if out, _ := s.ctl("doctor"); !strings.Contains(out, "systemctl restart salt-master") || !strings.Contains(out, "so pillard did not") {
		t.Errorf("doctor did not say that Salt alone rendered the tree, or did not ask for the restart:\n%s", out)
	}
	s.restart()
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
	s.serves("if the daemon loses its roots", stored)
	livetest.Write(t, s.d.Dir, map[string]string{"pillard.yaml": string(config)})
	s.d.Ctl(t, "reload")

	says(t, s.must("setup", "--undo", "--output", "json"), "zone on root", "remove pillar_roots from "+s.d.Config)
	s.serves("after undo, before the master's restart", stored)
	s.restart()
	s.serves("after it", alone)
	if got := s.configs(); !reflect.DeepEqual(got, original) {
		t.Errorf("undo left %v; want %v", got, original)
	}
}

func TestTheMasterKeepsItsRoots(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, nil)
	teams := livetest.Write(t, t.TempDir(), files{"a/files/hosts/web1/welcome": "hello"})
	s.editMaster(options{
		"pillar_roots": options{"base": []string{s.m.Pillars, teams + "/*"}}, "pillarenv": "base",
		"ext_pillar": []any{options{"file_tree": options{"root_dir": "files"}}},
	})
	livetest.Write(t, s.m.Pillars, files{"top.sls": "base: {'*': [ignore_missing: True, web, team]}"})
	s.d.Ctl(t, "set", "zone", "eu")
	says(t, s.must("setup", "--take-over"), "1 of 1 minions get the same pillar as from Salt, apart from stored values", "stored values add or change: zone")
	s.serves("after the take-over", `{"ports":[80],"welcome":"b'hello'","zone":"eu"}`)

	livetest.Write(t, teams, files{"b/team.sls": "team: b"})
	s.restart()
	s.serves("with a new directory that the glob matches", `"team":"b"`)
	says(t, s.d.Ctl(t, "stats"), "team.sls")

	s.editMaster(options{"pillar_roots": options{"base": []string{livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [new]}", "new.sls": "new: 1"})}}})
	s.restart()
	s.serves("with other roots in the master's config", `{"new":1,"zone":"eu"}`)
	s.must("setup", "--undo")
	s.restart()
	s.serves("after undo", `{"new":1}`)
}

func TestStoredValuesStayOnTop(t *testing.T) {
	t.Parallel()
	const want = `{"ports":[80],"pw":"new-password","saw":[80]}`
	s := newOldMaster(t, nil)
	s.withOwnPillar()
	s.d.Pipe(t, "new-password", "set", "pw", "--secret", "--root")
	s.must("setup")
	s.serves("after plain setup", want)
	says(t, s.must("setup", "--take-over"), "1 of 1 minions get the same pillar as from Salt\n")
	s.restart()
	s.serves("after the take-over", want)

	// The first release put stored values under the other external pillars.
	modules := filepath.Join(s.m.Etc, "pillard_modules")
	conf := livetest.FirstReleaseConf(s.d.Socket, modules, os.Geteuid(), "safe: {}")
	livetest.Write(t, s.m.Etc, files{"master.d/pillard.conf": strings.Replace(conf, "module_dirs:\n", "module_dirs:\n  - "+s.m.Etc+"/site\n", 1)})
	s.restart()
	s.serves("with the first release's config", `{"ports":[80],"pw":"old-password","saw":[80]}`)
	out, err := s.ctl("verify")
	says(t, fmt.Sprint(out, err), "web1    pw   the values differ", "exit status 10")
	s.must("setup")
	s.restart()
	s.serves("once setup has moved it on", want)
	says(t, s.m.Eval(t, "opts['pillar_roots']"), s.m.Pillars)
}

func TestAnExternalPillarThatIsAddedLaterDoesNotOverrideStoredValues(t *testing.T) {
	t.Parallel()
	const want = `{"other":1,"ports":[80],"pw":"new"}`
	s := newOldMaster(t, nil)
	s.d.Ctl(t, "set", "pw", "new", "--root")
	s.must("setup")
	livetest.Write(t, s.m.Etc, files{"master.d/vault.conf": `ext_pillar: [cmd_yaml: "echo '{pw: old, other: 1}'"]`})
	s.restart()
	s.serves("with a file that sorts after pillard's", want)
	// A plain external pillar can't move itself.
	says(t, s.m.Compile(t, "web1", nil, options{"pillard.fast": false})["_errors"], "would override stored values", "pillarctl setup")
	s.must("setup")
	s.restart()
	same(t, s.m.Compile(t, "web1", nil, options{"pillard.fast": false}), want)
}

func TestAnExternalPillarThatIsAddedLaterOverridesTheDaemonsRoots(t *testing.T) {
	t.Parallel()
	root := livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [web]}", "web.sls": "port: 80"})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{root}}})
	s := &oldMaster{t, d, livetest.NewMaster(t, nil, nil)}
	d.Ctl(t, "set", "pw", "new", "--root")
	s.must("setup")
	livetest.Write(t, s.m.Etc, files{"master.d/vault.conf": `ext_pillar: [cmd_yaml: "echo '{pw: old, port: 81}'"]`})
	s.restart()
	s.serves("with a file that sorts after pillard's", `{"port":81,"pw":"new"}`)
}

func TestAnOldCopyOfExtPillarIsNoticed(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, nil)
	s.withOwnPillar()
	s.must("setup")
	s.serves("at first", "old-password")
	s.editMaster(options{"ext_pillar": nil})
	s.serves("before the master's restart", "old-password")
	s.restart()
	s.serves("after it", "no longer fits the master's own ext_pillar")
	says(t, s.refuses(), "pw", "only in Salt", "holds an old copy of the master's ext_pillar")
	s.must("setup")
	s.restart()
	s.serves("after setup", `{"ports":[80]}`)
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
