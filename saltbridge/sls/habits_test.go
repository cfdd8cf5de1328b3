package sls_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

// Each case is the text of a.sls. It must come out as in Salt, and those in the first list with no help from it.
func TestHabitsOfRealTrees(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	others := map[string]string{
		"pillar/db/init.sls":  "db: {{ [sls, tplpath, tplfile, tpldir, tpldot, slspath, sls_path]|json }}",
		"pillar/db/plain.sls": "plain: {{ sls }}",
		"pillar/db/own.sls":   "include: [., ./plain, ..plain]\nown: 1",
		"pillar/db/py.sls":    "#!py\ndef run(): return {'py': sls, 'path': tmplpath}",
		"pillar/db/usepy.sls": "include: [..py]",
		"pillar/d/data.yaml":  "port: 80\nwhere: {{ [tplfile, tpldir, tpldot]|json }}\n",
		"pillar/d/lib.jinja":  "{% from './near.jinja' import n %}{% set m = n %}",
		"pillar/d/near.jinja": "{% set n = 'near' %}",
		"pillar/near.jinja":   "{% set n = 'root' %}",
		"pillar/d/vars.sls":   "include: [x]\nv: {{ [grains.os, pillar.get('x'), salt.grains.get('os'), sls, saltenv, tplfile, tpldir, tplpath, n|default(0)]|json }}",
		"pillar/d/text.txt":   "one\r\ntwo {{ 1 + 1 }}\n",
		"pillar/d/list.json":  "#!json\n[1, {\"b\": 2}]",
		"pillar/d/twice.sls":  "inner: {{ salt.slsutil.renderer('$DIR/pillar/d/list.json')|json }}",
		"pillar/d/empty.sls":  "\n",
		"pillar/d/opts.sls":   "id: {{ opts.renderer }}",
		"pillar/d/change.sls": "{% do l.append(1) %}x: 1",
		"pillar/d/grains.sls": "{% do grains.update(n=1) %}x: 1",
		"outside.yaml":        "x: 1",
	}
	render := func(args string) string { return "a: {{ salt['slsutil.renderer'](" + args + ")|json }}" }
	inGo := []string{
		"include: [db.own]", "include: [db/]",
		"{% import_yaml '$DIR/pillar/d/data.yaml' as d %}a: {{ d|json }}",
		"{% import_text '$DIR/pillar//d/./data.yaml' as d %}a: {{ d|json }}",
		"{% from '$DIR/pillar/d/lib.jinja' import m %}a: {{ m }}",
		"{% include '$DIR/pillar/d/gone' ignore missing %}{% include ['$DIR/pillar/d', '$DIR/pillar/d/data.yaml'] %}",
		"a: {{ [salt.pillar.file_exists('$DIR/pillar/a.sls'), salt.pillar.file_exists('$DIR/pillar/d')] }}",
		"a: {{ [salt['cp.get_file_str']('$DIR/pillar/d/text.txt'), salt.file.read('$DIR/pillar/d/text.txt')]|json }}",
		render("'$DIR/pillar/d/vars.sls'"), render("path='$DIR/pillar/d/vars.sls', n=[1]"), render("'$DIR/pillar/d/twice.sls'"),
		render("'$DIR/pillar/d/empty.sls'"), render("'$DIR/pillar/d/data.yaml', default_renderer='jinja'"),
		render("string='x: {{ n }}', n=2"), "a: {{ salt.slsutil.renderer('$DIR/pillar/d/data.yaml')|yaml }}",
		"a: {{ [salt['grains.get'] is callable, salt.grains.get is mapping, salt['file.read'] is string, salt['grains.get'] is sequence] }}",
		"a: {{ [2.5.is_integer(), 4.0|method_call('is_integer'), (-255).bit_length(), true.real, 7.denominator, 0.1.hex(), 0.75.as_integer_ratio()]|json }}",
	}
	withSalt := []string{
		"include: [db.usepy]", "{% import_yaml '$DIR/outside.yaml' as d %}a: {{ d.x }}", "a: {{ salt['cp.get_file_str']('$DIR/pillar/gone') }}",
		render("'$DIR/pillar/d/opts.sls'"), render("'$DIR/pillar/d/gone'"), render("'$DIR/pillar/d/lib.jinja'"), render("'$DIR/outside.yaml'"),
		render("'$DIR/pillar/d/text.txt', default_renderer='jinja'"),
		"{% set l = [] %}{% do salt.slsutil.renderer('$DIR/pillar/d/change.sls', l=l) %}a: {{ l }}",
		"{% do grains.update(os='Changed') %}" + render("'$DIR/pillar/d/vars.sls'"),
		render("'$DIR/pillar/d/grains.sls'") + "\nn: {{ grains.get('n') }}",
		"a: {{ '2002-02-31'|strftime }} {{ 0|strftime('%s') }}", "a: {{ 1040814000|strftime('%F %T') }}",
	}
	for i, text := range append(inGo, withSalt...) {
		files := maps.Clone(others)
		files["pillar/a.sls"] = text
		q, _ := site(t, "", files)
		result, failed, same := r.compare(t, q)
		if !same || i < len(inGo) && (failed || len(result.HandBacks) > 0) {
			t.Errorf("%s: failed %v, handed back %q", text, failed, reasons(result))
		}
	}
}

func TestARandomChoiceFromARangeCostsOneCall(t *testing.T) {
	t.Parallel()
	q, _ := site(t, "", map[string]string{"pillar/a.sls": "a: {{ range(9)|random }}"})
	got, result := newRig(t).through(t, q)
	if a, _ := got.Get("a"); len(result.HandBacks) != 1 || !strings.HasPrefix(reasons(result), "random:") || fmt.Sprintf("%T", a) != "int" {
		t.Errorf("got %s, handed back %q", salttest.Show(got), reasons(result))
	}
}

func TestAFileReadByItsPathIsReadAgainWhenItChanges(t *testing.T) {
	for _, text := range []string{
		"a: {{ salt.slsutil.renderer('/r/x.yaml').x }}", "a: {{ (salt.file.read('/r/x.yaml')|load_yaml).x }}", "{% import_yaml '/r/x.yaml' as d %}a: {{ d.x }}",
	} {
		tree := newLiveTree(map[string]string{"/r/top.sls": "base: {'*': [a]}", "/r/a.sls": text}, "/r")
		c := sls.New(sls.Config{MemoryBytes: 1 << 20})
		for _, want := range []string{"one", "two"} {
			tree.put("/r/x.yaml", new("x: "+want))
			if got := compile(t, c, minion(t, tree, "web1", "")); get[string](got.Pillar, "a") != want || got.Private == strings.Contains(text, "import") {
				t.Errorf("%s: got %s, private %v", text, spell(got), got.Private)
			}
		}
	}
}

func TestAfterAnErrorTheOtherKeysAreSalts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const envs = "pillar_roots: {base: [pillar], dev: [dev]}"
	for _, c := range []struct{ opts, top, a string }{
		{"", "", "x: 1\ninclude:\ny: 2"},
		{"", "", "x: 1\ninclude: [broken, gone, fine]"},
		{"", "", "x: 1\ninclude: [{list: {key: 'k:l'}}]"},
		{"", "", "x: 1\ninclude: [{odd: {key: k}}, odd]"},
		{"", "", "- a list"},
		{"pillar: {p: 1}\nallow_undefined: true", "", "x: ["},
		{"", "include: [broken]\nbase: {'*': [b]}", ""},
		{"", "base: {'*': [b]}\nnowhere: {'*': [a]}", ""},
		{envs, "{{ nope }}", ""},
	} {
		if c.opts == envs && r.oracle.Version == 3007 {
			continue // This release takes the environments in the order of a set.
		}
		files := map[string]string{
			"pillar/a.sls": c.a, "pillar/b.sls": "b: 1", "pillar/broken.sls": "z: {{ nope }}", "pillar/fine.sls": "fine: 1",
			"pillar/list.sls": "[1]", "pillar/odd.sls": "include: 1\nodd: 1", "dev/top.sls": "dev: {'*': [d]}", "dev/d.sls": "d: 1",
		}
		if c.top != "" {
			files["pillar/top.sls"] = c.top
		}
		q, _ := site(t, c.opts, files)
		if result, failed, same := r.compare(t, q); !failed || !same {
			t.Errorf("%+v: failed %v, got %s", c, failed, salttest.Show(result.Pillar))
		}
	}
}
