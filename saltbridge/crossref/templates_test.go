package crossref_test

import (
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
	"pillard/saltbridge/yaml"
)

// The second line of each case's file follows this one.
const prelude = `{% set ref = salt['pillard.ref'] %}{% set host, port = ref('db:host'), ref('db:port') %}{% set d = {'h': host, 'p': port, 'n': 1} %}` + "\n"

var otherFiles = map[string]string{
	"top.sls":   "base: {'*': [case, db]}",
	"db.sls":    `db: {host: "a'\"# b", port: 5432}`,
	"lib.yaml":  "n: 1\nh: {{ salt['pillard.ref']('db:host') }}",
	"bad.yaml":  "\n\nh: {{ salt['pillard.ref']('none') }}",
	"given.sls": "x: {{ given }}",
	"upper.sls": "x: {{ given | upper }}",
}

// rightValues gives what x must be, with HOST for the host.
var rightValues = [][2]string{
	{`x: {{ port }}`, `5432`},
	{`x: {{ salt.pillard.ref('db') }}`, `{host: HOST, port: 5432}`},
	{`x: "{{ host }}:{{ port }}"`, `HOST:5432`},
	{`x: {{ host ~ ':' ~ port }}`, `HOST:5432`},
	{`x: {{ host + ':' + port }}`, `HOST:5432`},
	{`x: {{ '%s:%s' % (host, port) }} {{ '%s' | format(port) }} {{ '{}{p}'.format(host, p=port) }}`, `HOST:5432 5432 HOST5432`},
	{`x: {{ [host, port] | join(':') }} {{ '-'.join([host, host]) }}`, `HOST:5432 HOST-HOST`},
	{"x: |\n  {{ host | indent(2) }}", `"HOST\n"`},
	{`x: [{{ port | string | tojson }}, {{ port | yaml_dquote }}, {{ port | yaml_encode }}, {{ port | json }}]`, `['5432', '5432', 5432, 5432]`},
	{`x: [{{ d }}, {{ d | yaml }}, {{ d | tojson }}]`, `[{h: HOST, p: 5432, n: 1}, {h: HOST, n: 1, p: 5432}, {h: HOST, p: 5432, n: 1}]`},
	{"x:\n  {{ d | yaml(false) | indent(2) }}", `{h: HOST, n: 1, p: 5432}`},
	{`x: [{{ d | length }}, {{ d.n == 1 }}, {{ 'h' in d }}, {{ d is mapping }}, {{ d.get('z', port) }}, {{ none_such | default(port) }}]`, `[3, true, true, true, 5432, 5432]`},
	{`x: [{% for k, v in d | dictsort if d %}{{ v }},{% endfor %}]`, `[HOST, 1, 5432]`},
	{`{% set l = [] %}{% for i in [1] %}{% do l.append(port) %}{% do d.update(dict(l=l)) %}{% endfor %}x: {{ d.l }}`, `[5432]`},
	{`{% macro m(v) %}{{ v }}{% endmacro %}{% set ns = namespace(v=port) %}{% set b %}{{ m(ns.v) }}{% endset %}x: {{ b }}`, `5432`},
	{`{% import_yaml 'lib.yaml' as lib %}{% load_yaml as l %}p: {{ port }}{% endload %}x: [{{ lib.h }}, {{ l.p }}]`, `[HOST, 5432]`},
	{`x: {{ salt['slsutil.merge'](salt['grains.filter_by']({'default': d}), {'n': port}) }}`, `{h: HOST, p: 5432, n: 5432}`},
	{`x: [{{ ref('none', default=[port]) }}, {{ ref('db:port', default=1) }}, {{ ref('none', default=none) }}]`, `[[5432], 5432, null]`},
	{`x: {{ ref('db:host', urlencode=true) }}`, `a%27%22%23%20b`},
	{`include: [{given: {defaults: {given: {{ port }} } } }]`, `5432`},
}

var examinations = []string{
	`host | upper`, `host | length`, `port | int`, `host | base64_encode`, `('a' ~ host) | md5`, `host | default('a')`, `host | list`,
	`host | join('-')`, `host | urlencode`, `host | trim`, `host | yaml_squote`, `host | load_yaml`, `d | string`, `d.values() | sort`,
	`[port] | map('int') | list`, `d | dictsort(by='value')`, `d | tojson | length`, `'abc' | replace('b', host)`, `namespace(a=host) | string`,
	`host == 'a'`, `'a' != 'a' ~ host`, `port > 1`, `'a' in host`, `host in ['a']`, `'a' in [host]`, `d == {}`, `host in d`,
	`host is defined`, `port is number`, `host is none`, `port is eq 5432`, `1 if host else 2`, `not host`, `host or 'a'`,
	`host[0]`, `host[1:]`, `host.upper()`, `host['upper']()`, `d[host]`, `d.get(host)`, `{host: 1}`, `[host].index('a')`, `[].extend(host)`, `'a'.startswith(host)`,
	`port + port`, `host * 2`, `'%5s' % host`, `'{:>9}'.format(host)`, `'%.1s' | format(host)`, `host % 1`, `dict(*host)`,
	`salt['hashutil.md5_digest'](host)`, `salt['grains.get'](host)`, `salt['grains.filter_by']({}, default=host)`,
}

// mistakes gives a part of the error, which names the line.
var mistakes = [][2]string{
	{`{% for c in host %}{% endfor %}`, `can't filter`},
	{`{% if port %}{% endif %}`, `can't filter`},
	{`{% filter upper %}{{ host }}{% endfilter %}`, `can't filter`},
	{`{% set b %}{{ host }}{% endset %}{{ b | sha256 }}`, `can't filter`},
	{`{% macro m() %}{{ host }}{% endmacro %}{{ m() | length }}`, `can't filter`},
	{`{% import_yaml 'lib.yaml' as lib %}{{ lib.h == 'a' }}`, `can't filter`},
	{`include: [{upper: {defaults: {given: {{ port }} } } }]`, `can't filter`},
	{"x: |\n  {{ d | tojson }}", `case.sls:1: the reference to db:host was changed`},
	{"x: {{ ref('none') }}", `case.sls:2: the reference to none finds no such key`},
	{"{% import_yaml 'bad.yaml' as bad %}x: {{ bad.h }}", `bad.yaml:3: the reference to none`},
	{"{{ host }}: 1", `is used as a key`},
	{"include: [{{ host }}]", `is not available`},
	{"{{ ref(host) }}", `takes a key`},
	{"{{ ref('a', 'b') }}", `takes a key`},
	{"{{ ref('a', set='') }}", `takes a key`},
	{"{{ ref('a', sets='b') }}", `takes a key`},
}

// A renderer returns the pillar of a directory, with its references filled in, and the errors.
type renderer func(t *testing.T, dir string) (*value.Dict, string)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tree(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for name, text := range otherFiles {
		files = append([]string{name, text}, files...)
	}
	for i := 0; i < len(files); i += 2 {
		check(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]+"\n"), 0o600))
	}
	return dir
}

func testTemplates(t *testing.T, render renderer) {
	for _, c := range rightValues {
		want, err := yaml.Load(c[1], salttest.Budget())
		check(t, err)
		want = value.MapLeaves(want, func(leaf value.Value) value.Value {
			if text, ok := leaf.(string); ok {
				return strings.ReplaceAll(text, "HOST", `a'"# b`)
			}
			return leaf
		})
		pillar, problems := render(t, tree(t, "case.sls", prelude+c[0]))
		if got, _ := pillar.Get("x"); !value.Equal(got, want) || problems != "" {
			t.Errorf("%s\ngave %s %s", c[0], salttest.Show(got), problems)
		}
	}
	wrong := mistakes
	for _, expression := range examinations {
		wrong = append(wrong, [2]string{"x: {{ " + expression + " }}", "can't filter"})
	}
	for _, c := range wrong {
		pillar, problems := render(t, tree(t, "case.sls", prelude+c[0]))
		if !strings.Contains(problems, c[1]) || pillar.Find("x") >= 0 || pillar.Find("db") < 0 || crossref.Holds(salttest.Show(pillar)+problems) {
			t.Errorf("%s\ngave %s %.300s", c[0], salttest.Show(pillar), problems)
		}
	}
	if _, problems := render(t, tree(t, "top.sls", "base: { {{ salt['pillard.ref']('a') }}: [db]}")); !strings.Contains(problems, "a top file can't") {
		t.Errorf("a top file gave %q", problems)
	}
}

func filled(refs []*crossref.Ref, pillar *value.Dict, problems []string) (*value.Dict, string) {
	result := crossref.Fill(crossref.Input{Refs: refs, Pillar: pillar, Files: pillar, InSet: inSet})
	return result.Pillar, strings.Join(append(result.Errors, problems...), "\n")
}

func compile(t *testing.T, compiler *sls.Compiler, req sls.Request, dir string) *sls.Result {
	t.Helper()
	req.Tree = &plainTree{dir}
	result, err := compiler.Compile(t.Context(), req)
	check(t, err)
	if result.NeedsSalt {
		t.Errorf("handed back: %v", result.HandBacks)
	}
	return result
}

func TestTemplatesInGo(t *testing.T) {
	compiler := sls.New(sls.Config{MemoryBytes: 1 << 24})
	testTemplates(t, func(t *testing.T, dir string) (*value.Dict, string) {
		result := compile(t, compiler, sls.Request{Minion: "web1"}, dir)
		return filled(result.References, result.Pillar, result.Errors)
	})
}

//go:embed testdata/salt.py
var saltScript string

func TestTemplatesInSalt(t *testing.T) {
	modules, err := filepath.Abs("../python")
	check(t, err)
	oracle := salttest.Start(t, saltScript, modules, t.TempDir())
	// A process guards its templates only once it has met a reference.
	for _, first := range []bool{true, false} {
		render := func(t *testing.T, dir string) (*value.Dict, string) {
			answer, err := oracle.Ask(value.NewList(dir, first))
			check(t, err)
			parts, _ := value.Items(answer)
			refs, err := crossref.Decode(parts[0])
			check(t, err)
			return filled(refs, parts[1].(*value.Dict), strings.FieldsFunc(crossref.Describe(refs, parts[2].(string)), func(c rune) bool { return c == 0 }))
		}
		testTemplates(t, render)
		const python = "#!py\ndef run():\n  port = __salt__['pillard.ref']('db:port')\n  return {'x': %s}"
		if pillar, problems := render(t, tree(t, "case.sls", fmt.Sprintf(python, "[port, f':{port}']"))); !strings.Contains(salttest.Show(pillar), `[5432, ":5432"]`) {
			t.Errorf("a file in Python gave %s %s", salttest.Show(pillar), problems)
		}
		if _, problems := render(t, tree(t, "case.sls", fmt.Sprintf(python, "port == 5432"))); !strings.Contains(problems, "can't filter") {
			t.Errorf("a comparison in Python gave %q", problems)
		}
	}
}

func TestAFileIsRenderedOnceAndNoGrainEchoesIt(t *testing.T) {
	compiler := sls.New(sls.Config{MemoryBytes: 1 << 24})
	dir := tree(t, "case.sls", "{% set pw = salt['pillard.ref']('pw', set='dbs') %}{% if grains.get('trusted') %}pw: {{ pw }}{% endif %}", "db.sls", "x: {{ grains.get('x') }}")
	as := func(minion string, grains ...value.Value) *sls.Result {
		packed, err := wire.Masked(value.DictOf(grains...))
		check(t, err)
		return compile(t, compiler, sls.Request{Minion: minion, Grains: packed}, dir)
	}
	first := as("db1", "trusted", true)
	if second := as("db2", "trusted", true, "os", "other"); second != first || len(first.References) != 1 {
		t.Errorf("two minions do not share one result with one reference: %v, %v", first, second)
	}
	placeholder, _ := first.Pillar.Get("pw")
	echo := as("web1", "x", placeholder)
	if pillar, problems := filled(echo.References, echo.Pillar, echo.Errors); pillar.Len() > 0 || !strings.Contains(problems, "request holds its placeholder") {
		t.Errorf("a grain with a real placeholder gave %s %s", show(pillar), problems)
	}
}

type plainTree struct{ dir string }

func (p *plainTree) Envs() []sls.Env      { return []sls.Env{{Name: "base", Paths: []string{p.dir}}} }
func (*plainTree) Open(path string) fs.FS { return os.DirFS(path) }
func (*plainTree) Generation() uint64     { return 0 }
