package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
)

// run runs statements in the process in which m compiles.
func run(t *testing.T, m *livetest.Master, statements string) {
	t.Helper()
	m.Eval(t, fmt.Sprintf("exec(%q, globals())", statements))
}

// countLoaders makes len(loaders) the number of module loaders that Salt has built since.
const countLoaders = `
loaders, build = [], salt.loader.lazy.LazyLoader.__init__
def counted(self, *args, **kwargs):
    loaders.append(kwargs.get("tag"))
    build(self, *args, **kwargs)
salt.loader.lazy.LazyLoader.__init__ = counted
`

// compile asks the factory, as a worker does, without the rest of a worker's handling.
func compile(t *testing.T, m *livetest.Master, opts, args string) any {
	t.Helper()
	return m.Eval(t, fmt.Sprintf("salt.pillar.get_pillar(%s, {'id': 'web1', 'os': 'Debian'}, 'web1', 'base', %s).compile_pillar()", opts, args))
}

func TestTheFastPath(t *testing.T) {
	t.Parallel()
	const want = `{"os":"Debian","stored":"yes"}`
	roots := livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [a]}", "a.sls": "os: {{ salt['grains.get']('os') }}"})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	d.Ctl(t, "set", "stored", "yes", "--root")
	own := t.TempDir()
	m := livetest.NewMaster(t, d, options{"module_dirs": []string{own}})
	same(t, compile(t, m, "opts", ""), want)

	t.Run("builds no loader", func(t *testing.T) {
		run(t, m, countLoaders)
		// A directory that has only just changed is listed again.
		livetest.WaitFor(t, "a request without a loader", func() bool {
			run(t, m, "loaders.clear()")
			same(t, compile(t, m, "opts", "pillar_override={'cli': 1}"), `{"cli":1,"os":"Debian","stored":"yes"}`)
			return m.Eval(t, "len(loaders)") == 0.0
		})
	})

	t.Run("serves an asynchronous worker", func(t *testing.T) {
		run(t, m, "import asyncio")
		same(t, m.Eval(t, "asyncio.run(salt.pillar.get_async_pillar(opts, {'os': 'Debian'}, 'web1', 'base').compile_pillar())"), want)
	})

	t.Run("leaves a second config alone", func(t *testing.T) {
		other := livetest.NewMaster(t, nil, options{"pillar_roots": options{"base": []string{roots}}})
		run(t, m, fmt.Sprintf("other = salt.config.master_config(%q)", filepath.Join(other.Etc, "master")))
		same(t, m.Eval(t, "type(salt.pillar.get_pillar(other, {}, 'web1', 'base')).__module__"), `"salt.pillar"`)
		same(t, compile(t, m, "other", ""), `{"os":"Debian"}`)
	})

	t.Run("sees a module that is added, synced or removed", func(t *testing.T) {
		synced := filepath.Join(m.Eval(t, "opts['extension_modules']").(string), "modules")
		for _, dir := range []string{filepath.Join(own, "modules"), synced} {
			livetest.Write(t, dir, files{"grains.py": "def get(key):\n    return 'own'\n"})
			same(t, compile(t, m, "opts", ""), `{"os":"own","stored":"yes"}`)
			if err := os.Remove(filepath.Join(dir, "grains.py")); err != nil {
				t.Fatal(err)
			}
			same(t, compile(t, m, "opts", ""), want)
		}
	})

	t.Run("is not taken on a Salt that fails a check", func(t *testing.T) {
		for change, reason := range map[string]string{
			"render_pillar = lambda self, matches, errors=None, new=None: old['render_pillar'](self, matches, errors)": "render_pillar takes other arguments",
			"compile_pillar = lambda self, ext=True: [self.avail] and old['compile_pillar'](self, ext)":                "avail",
		} {
			m := livetest.NewMaster(t, d, nil)
			run(t, m, "old = dict(vars(salt.pillar.Pillar))\nsalt.pillar.Pillar."+change)
			for range 2 {
				same(t, m.Compile(t, "web1", options{"grains": options{"os": "Debian"}}, nil), want)
			}
			says(t, d.Ctl(t, "status"), "plain external pillar", reason)
		}
	})

	t.Run("is not taken with pillard.fast off", func(t *testing.T) {
		same(t, m.Compile(t, "web1", options{"grains": options{"os": "Debian"}}, options{"pillard.fast": false}), want)
		says(t, d.Ctl(t, "status"), "plain external pillar", "pillard.fast: False")
		same(t, compile(t, m, "opts", ""), want)
		says(t, d.Ctl(t, "status"), "fast")
	})
}

func TestEachPathGivesTheSame(t *testing.T) {
	t.Parallel()
	tree := livetest.Write(t, t.TempDir(), files{
		"one/top.sls": "base: {'*': [{ignore_missing: true}, a, b]}", "one/a.sls": "pw: old\nfile: a",
		"one/files/hosts/web1/motd": "hello",
	})
	one := []string{filepath.Join(tree, "one")}
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{filepath.Join(tree, "*")}}})
	d.Ctl(t, "set", "pw", "new", "--root")
	m := livetest.NewMaster(t, d, options{"pillard.retry": 0})
	fileTree, ours := options{"file_tree": options{"root_dir": "files"}}, options{"pillard": options{}}
	other := options{"cmd_yaml": `echo 'pw: other'`}
	load := options{"pillarenv": "base"}

	// The very first request comes before the hooks are in place.
	for _, fast := range []bool{true, true, false} {
		for _, first := range []bool{false, true} {
			for name, opts := range map[string]options{
				"the daemon's roots": {"ext_pillar": []options{{"pillard": "roots"}, fileTree, other, ours}},
				"taken over":         {"ext_pillar": []options{fileTree, other, ours}, "pillard.renders": "master", "pillar_roots": options{"base": one}},
			} {
				t.Run(fmt.Sprintf("%s, fast %t, ext_pillar_first %t", name, fast, first), func(t *testing.T) {
					opts["pillard.fast"], opts["ext_pillar_first"] = fast, first
					same(t, m.Compile(t, "web1", load, opts), `{"file":"a","motd":"b'hello'","pw":"new"}`)

					// In an outage a job gets nothing but the error, and a refresh nothing to replace its pillar with.
					opts["pillard.socket"] = filepath.Join(d.Dir, "absent")
					got := m.Compile(t, "web1", load, opts)
					if says(t, got["_errors"], "can't reach pillard"); len(got) != 1 {
						t.Errorf("got %v", got)
					}
					says(t, m.Refresh(t, "web1", opts).(string), "can't reach pillard")
				})
			}
		}
	}

	takenOver := func(dirs ...string) options {
		return options{"pillard.renders": "master", "pillar_roots": options{"base": dirs}}
	}
	t.Run("a new directory within the daemon's glob", func(t *testing.T) {
		livetest.Write(t, tree, files{"two/b.sls": "second: b"})
		same(t, m.Compile(t, "web1", nil, takenOver(one[0], filepath.Join(tree, "two"))), `{"file":"a","pw":"new","second":"b"}`)
		says(t, d.Ctl(t, "explain", "web1", "second"), "two/b.sls")
	})
	t.Run("roots that the daemon's config does not allow", func(t *testing.T) {
		moved := livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [c]}", "c.sls": "pw: old\nfile: c"})
		same(t, m.Compile(t, "web1", nil, takenOver(moved)), `{"file":"c","pw":"new"}`)
		says(t, d.Ctl(t, "status", "--output", "json"), "Salt renders", moved, `"failed": 0`)
	})
}

func TestReusingTheResultOfACall(t *testing.T) {
	t.Parallel()
	count := filepath.Join(t.TempDir(), "count")
	roots := options{"base": []string{livetest.Write(t, t.TempDir(), files{
		"top.sls": "base: {'*': [a]}", "a.sls": fmt.Sprintf("n: {{ salt['cmd.shell']('echo >> %[1]s; wc -l < %[1]s') }}", count),
	})}}
	d := livetest.StartDaemon(t, options{"pillar_roots": roots})
	m := livetest.NewMaster(t, d, nil)
	same(t, []any{m.Compile(t, "web1", nil, nil), m.Compile(t, "web1", nil, nil)}, `[{"n":1},{"n":2}]`)
	says(t, d.Ctl(t, "stats"), "reuse:\n    cmd.shell: {for: 1m, shared: false}")

	d = livetest.StartDaemon(t, options{"pillar_roots": roots, "reuse": options{"cmd.shell": options{"for": "1h", "shared": true}}})
	second := options{"pillard.socket": d.Socket}
	same(t, []any{m.Compile(t, "web1", nil, second), m.Compile(t, "web2", nil, second)}, `[{"n":3},{"n":3}]`)
	says(t, d.Ctl(t, "status", "--output", "json"), `"handed_back": 1`)
}
