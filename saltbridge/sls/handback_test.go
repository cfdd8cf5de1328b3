package sls_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pillard/saltbridge/gpg"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// site writes a master's directory, whose top file names a and then b if there is one.
func site(t testing.TB, opts string, files map[string]string) (q request, dir string) {
	dir = t.TempDir()
	write(t, dir, map[string]string{"pillar/top.sls": "base: {'*': [{ignore_missing: true}, a, b]}"})
	write(t, dir, files)
	q = request{minion: "web1", grains: dict(t, "{os: Debian, roles: [web]}"), opts: dict(t, strings.ReplaceAll(opts, "$DIR", dir))}
	q.tree = treeOf(dir, q.opts)
	return q, dir
}

func reasons(result *sls.Result) string {
	var all []string
	for _, h := range result.HandBacks {
		all = append(all, h.Reason)
	}
	return strings.Join(all, "; ")
}

const (
	// count gives how often it has been run.
	count     = `salt['cmd.shell']('echo >> $DIR/count; wc -l < $DIR/count')`
	onlySalts = "{{ opts.renderer }}"
	wholeTree = "{% do pillar.update(x=1) %}"
)

func TestHandBacks(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	for name, c := range map[string]struct{ a, b, scale string }{
		"one call":              {"a: {{ " + count + " }}", "", "cmd.shell"},
		"a call, then its file": {"a: {{ " + count + " }} {{ salt.cmd.shell('echo x') }} " + onlySalts + " {{ " + count + " }}", "", "options"},
		"the same call in two":  {"a: {{ " + count + " }}", "b: {{ " + count + " }} " + onlySalts, "options"},
		"a call, then all":      {"a: {{ " + count + " }}", wholeTree + "b: {{ " + count + " }}", "whole tree"},
		"a file, then all":      {"#!py\nimport os\ndef run(): return {'a': os.popen('echo >> $DIR/count; wc -l < $DIR/count').read()}", wholeTree, "whole tree"},
		"a file that changes grains": {
			"#!py\ndef run():\n  __grains__['n'] = __salt__['cmd.shell']('echo >> $DIR/count; wc -l < $DIR/count')\n  return {}", "b: {{ grains.n }}", "whole tree",
		},
		"a call that gives an odd type": {"a: {{ salt['odd.now'](" + count + ").year }}", "", "only Python"},
		"a call that changes its list":  {"{% set l = [] %}{% do salt['odd.push'](l, " + count + ") %}a: {{ l }}", "", "only Python"},
		"grains changed in Go":          {"{% do grains.update(n=5) %}", "#!py\ndef run(): return {'b': __grains__['n']}", "py"},
		"a type that the wire lacks":    {"#!py\ndef run(): return {'s': {1}}", "", "py"},
		"a module that reads the roots": {"a: {{ salt['odd.roots']() }}", "", "odd.roots"},
	} {
		t.Run("side effects run once: "+name, func(t *testing.T) {
			q, dir := site(t, "module_dirs: [$DIR]", map[string]string{"pillar/a.sls": c.a, "pillar/b.sls": c.b, "modules/odd.py": `
import datetime
def now(n): return datetime.date(2000 + int(n), 1, 1)
def push(items, item): items.append(item)
def roots(): return list(__opts__['pillar_roots']['base'])
`})
			runs := func() string {
				text, _ := os.ReadFile(dir + "/count")
				_ = os.Remove(dir + "/count")
				return string(text)
			}
			want, wantRuns := r.ask(t, q, "alone"), runs()
			for range 2 {
				got, result := r.through(t, q)
				if gotRuns := runs(); fails(want) || !salttest.Same(got, want) || gotRuns != wantRuns {
					t.Fatalf("got %s after %d runs, want %s after %d", salttest.Show(got), len(gotRuns), salttest.Show(want), len(wantRuns))
				}
				if all := reasons(result); !strings.Contains(all, c.scale) || c.scale != "whole tree" && strings.Contains(all, "whole tree") || result.ID != 0 || !result.Private {
					t.Fatalf("handed back %q, want %q; ID %d, private %v", all, c.scale, result.ID, result.Private)
				}
			}
		})
	}

	for name, files := range map[string]map[string]string{
		"module":   {"modules/grains.py": "def get(*args): return 'own'", "pillar/a.sls": "a: {{ salt['grains.get']('os') }}"},
		"renderer": {"renderers/json.py": "def render(*args, **kwargs): return {'a': 'own'}", "pillar/a.sls": "#!json\n{}"},
		"matcher": {
			"matchers/grain_match.py": "def match(*args, **kwargs): return True",
			"pillar/top.sls":          "base: {'G@os:Arch': [a]}", "pillar/a.sls": "a: own",
		},
		"filter": {
			"modules/mine.py": "from salt.utils.decorators.jinja import jinja_filter\n@jinja_filter('upper')\ndef f(x): return 'own'",
			"pillar/a.sls":    "{% do salt['mine.f'](1) %}", "pillar/b.sls": "a: {{ 1 | upper }}",
		},
	} {
		t.Run("the site's own "+name+" wins", func(t *testing.T) {
			q, _ := site(t, "module_dirs: [$DIR]", files)
			if result, _, _ := r.compare(t, q); get[string](result.Pillar, "a") != "own" {
				t.Errorf("got %s", salttest.Show(result.Pillar))
			}
		})
	}

	t.Run("an error has its file, line and cause", func(t *testing.T) {
		for text, want := range map[string]string{
			"a: 1\nb: {{ nope }}": "a.sls:2: Jinja variable 'nope' is undefined",
			"{% for i in range(3) %}\n{% endfor %}\nb: 1\nb: 2\n":  "a.sls:4: found conflicting ID 'b'",
			"\n\n{% from 'lib.jinja' import x %}":                  "lib.jinja:2: ",
			"a: 1\ninclude: [gone]":                                "a.sls:2: Specified SLS 'gone'",
			"\na: {{ {}[salt['cmd.shell']('echo hun''ter2')].x }}": "a.sls:2: ",
		} {
			q, _ := site(t, "", map[string]string{"pillar/a.sls": text, "pillar/lib.jinja": "\n{% set x = nope.x %}"})
			got, result := r.through(t, q)
			if all := fmt.Sprint(result.Problems, result.Errors); !fails(got) || !strings.Contains(all, want) || strings.Contains(all, "hunter2") {
				t.Errorf("%q gave %s, want %q", text, all, want)
			}
		}
	})

	t.Run("a later ext_pillar changes aliases together", func(t *testing.T) {
		q, _ := site(t, `ext_pillar: [{cmd_yaml: "echo 'x: {n: 2}'"}]`, map[string]string{"pillar/a.sls": "x: &x {n: 1}\nl: [*x]"})
		for _, q.mode = range []string{"", "store only"} {
			if result, _, _ := r.compare(t, q); len(result.Aliases) != 1 {
				t.Errorf("mode %q: aliases %v", q.mode, result.Aliases)
			}
		}
	})

	t.Run("a later ext_pillar sees what it would without pillard", func(t *testing.T) {
		for _, b := range []string{"", wholeTree, onlySalts + ": 1"} {
			q, _ := site(t, "module_dirs: [$DIR/own]\next_pillar: [{peek: 1}]", map[string]string{
				"pillar/a.sls": "{% do grains.update(n=1) %}a: 1", "pillar/b.sls": b,
				"own/pillar/peek.py": "def ext_pillar(minion, pillar, arg):\n" +
					"  return {'saw': [__grains__.get('n'), pillar['a'], __pillar__.get('a'), __salt__['pillar.get']('a')]}",
			})
			for _, q.args = range []*value.Dict{nil, dict(t, "pillar_override: {cli: 1}")} {
				if _, failed, _ := r.compare(t, q); failed {
					t.Error("Salt failed")
				}
			}
		}
	})

	t.Run("a template changes the master's pillar option", func(t *testing.T) {
		for _, more := range []string{"", "ext_pillar_first: true\npillar_source_merging_strategy: list"} {
			if more != "" && r.oracle.Version == 3007 {
				continue // A known difference, in docs/reference/rendering.md.
			}
			q, _ := site(t, "pillar: {x: 0}\n"+more, map[string]string{"pillar/a.sls": wholeTree + "a: 1"})
			r.compare(t, q)
		}
	})

	t.Run("a shim out of place", func(t *testing.T) {
		one, files := `{cmd_yaml: "echo 'x: {n: 2}'"}`, map[string]string{"pillar/a.sls": "a: 1\nx: {m: 1, n: 1}"}
		q, _ := site(t, "ext_pillar: ["+one+"]", files)
		q.mode = "last"
		r.compare(t, q)
		q, _ = site(t, "ext_pillar: ["+one+","+one+"]", files)
		q.mode = "last"
		if got, _ := r.through(t, q); !strings.Contains(salttest.Show(got), "must come first") {
			t.Errorf("got %s", salttest.Show(got))
		}
	})
}

func TestDecryptedValuesAreSecretsOnEitherPath(t *testing.T) {
	t.Parallel()
	r, home := newRig(t), gpgtest.New(t, "future-default")
	keys, err := gpg.NewKeyring([]byte(home.Run("", "--export-secret-keys")))
	check(t, err)
	block := func(plain string) string {
		return "|\n  " + strings.ReplaceAll(home.Encrypt(plain, "future-default"), "\n", "\n  ") + "\n"
	}
	secret := "pw: " + block("hunter2")
	for name, c := range map[string]struct{ opts, a, b, masked string }{
		"a value":        {"", "#!yaml|gpg\nuser: me\n" + secret, "", `{"user": "me", "pw": "*******"}`},
		"the whole tree": {"", "#!yaml|gpg\nuser: me\n" + secret, wholeTree, `"user": "me", "pw": "*******"`},
		"text":           {"", "#!gpg|yaml\n" + home.Encrypt("pw: hunter2\npin: 1234", "future-default"), "", `{"pw": "*******", "pin": "*******"}`},
		"defaults":       {"", "#!yaml|gpg\ninclude:\n- c:\n   defaults:\n    pw: " + strings.ReplaceAll(block("hunter2"), "\n", "\n    "), "", `{"url": "*******"}`},
		"decrypt_pillar": {"decrypt_pillar: [pw]", "user: me\n" + secret, "", `{"user": "me", "pw": "*******"}`},
		"a call":         {"", "{% load_yaml as d %}\n" + secret + "{% endload %}url: x{{ salt.slsutil.renderer(string=d.pw, default_renderer='gpg') }}", "", `{"url": "*******"}`},
		"an error":       {"pillar_safe_render_error: false", "#!gpg|yaml\n" + home.Encrypt("hunter2: 1\nhunter2: 2", "future-default"), "", ""},
	} {
		for _, imported := range []sls.Keys{keys, nil} {
			t.Run(fmt.Sprint(name, ", keys ", imported != nil), func(t *testing.T) {
				q, _ := site(t, c.opts+"\ngpg_keydir: "+home.Dir, map[string]string{"pillar/a.sls": c.a, "pillar/b.sls": c.b, "pillar/c.sls": "url: db://{{ pw }}@host"})
				q.keys = imported
				result, failed, _ := r.compare(t, q)
				packed, err := wire.Masked(result.Pillar)
				check(t, err)
				masked, err := wire.Decode(packed, value.MaxDepth)
				check(t, err)
				shown := fmt.Sprint(salttest.Show(masked), result.Errors, result.Problems, result.HandBacks)
				if failed != (c.masked == "") || !strings.Contains(shown, c.masked) || strings.Contains(shown, "hunter2") {
					t.Errorf("got %s, want %s", shown, c.masked)
				}
				if inGo := imported != nil && !failed && c.b == "" && name != "a call"; inGo && len(result.HandBacks) > 0 {
					t.Errorf("handed back: %s", reasons(result))
				}
			})
		}
	}
}

// Salt gives templates wrappers of the grains and the pillar, which vary by release.
func TestWholeGrainsAndPillarAreAsInSalt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, opts := range []string{"", `{ext_pillar_first: true, ext_pillar: [{cmd_json: "echo '{\"d\": {\"x\": 1}}'"}]}`} {
		for _, name := range []string{"pillar", "grains", "salt['pillar.raw']()", "salt['grains.items']()"} {
			for _, use := range []string{"X", "X|json", "X|yaml", "[X|length, X == dict(X), X.keys()|list]"} {
				q, _ := site(t, opts, map[string]string{"pillar/a.sls": "{% set text %}{{ " + strings.ReplaceAll(use, "X", name) + " }}{% endset %}a: {{ text|json }}"})
				if _, _, same := r.compare(t, q); !same {
					t.Logf("with %s as X in %s", name, use)
				}
			}
		}
	}
}

func TestSaltsOwnVariablesAreAsInSalt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, use := range []string{
		"pillar.keys()", "pillar|pprint", "pillar|last", "[pillar.d, salt['pillar.get']('d')]|yaml",
		"salt['match.glob']('*') and ifelse(true, 1, 2)",
	} {
		q, _ := site(t, "pillar: {d: {z: 1, a: 2}}", map[string]string{"pillar/a.sls": "{% set text %}{{ " + use + " }}{% endset %}a: {{ text|json }}"})
		// Salt itself fails on ifelse, and before 3008 on last.
		mayFail := strings.Contains(use, "ifelse") || strings.Contains(use, "last")
		if _, failed, same := r.compare(t, q); !same || failed && !mayFail {
			t.Error("with", use)
		}
	}
}
