package sls_test

import (
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

const topThatLooks = `{{ saltenv }}:
  '*':
  {%- for root in opts['pillar_roots'][saltenv] %}
  {%- for name in ['a', 'b', 'gone', 'directory', 'a.sls/x'] if salt['file.file_exists']('{}/{}.sls'.format(root, name)) %}
    - {{ name }}
  {%- endfor %}
  {%- endfor %}
`

func TestATopFileFindsItsFilesInGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, opts := range []string{"pillar_roots: {base: [pillar, more/]}", "pillar_roots: {dev: [more], __env__: [pillar, more]}"} {
		q, _ := site(t, opts, map[string]string{
			"pillar/top.sls": topThatLooks, "pillar/folder.sls/x": "", "more/b.sls": "b: 1",
			"pillar/a.sls": "{% set roots = opts.pillar_roots.get(saltenv) %}a: {{ roots|yaml }}\n" +
				"directories: {{ [salt.file.directory_exists(roots[0] ~ '/folder.sls'), salt.file.directory_exists(roots[0] ~ '/a.sls')] }}",
		})
		if result, failed, _ := r.compare(t, q); failed || result.Pillar.Len() != 3 || len(result.HandBacks) > 0 {
			t.Errorf("%s: got %s, handed back %q", opts, salttest.Show(result.Pillar), reasons(result))
		}
	}
	for text, reason := range map[string]string{
		"a: {{ salt['file.file_exists']('$DIR/pillar/../outside') }}": "file.file_exists",
		"a: {{ salt['file.file_exists']('$DIR/pillar2/x') }}":         "file.file_exists",
		"a: {{ salt['file.file_exists']('$DIR/pillar/a.sls/') }}":     "file.file_exists",
		"a: {{ opts.pillar_roots|list }}":                             "looped over",
		"{% do opts.pillar_roots.base.append('/none') %}a: 1":         "whole tree",
	} {
		q, _ := site(t, "", map[string]string{"pillar/a.sls": text, "outside": "", "pillar2/x": ""})
		if result, failed, _ := r.compare(t, q); failed || !strings.Contains(reasons(result), reason) {
			t.Errorf("%s: handed back %q, want %q", text, reasons(result), reason)
		}
	}
}

func TestATopFileSeesAFileComeAndGo(t *testing.T) {
	tree, c := newLiveTree(map[string]string{"r/top.sls": topThatLooks, "r/a.sls": "a: 1"}, "r"), sls.New(sls.Config{MemoryBytes: 1 << 20})
	for i, text := range []*string{nil, new("b: 1"), nil} {
		tree.put("r/b.sls", text)
		if result := compile(t, c, minion(t, tree, "web1", "Debian")); result.Pillar.Len() != 1+i%2 || result.NeedsSalt {
			t.Errorf("step %d: got %s", i, spell(result))
		}
	}
}

func TestANameWithAnEmptyGrainIsLookedForInGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"gone.", "gone//x", "gone..x", "d.", "d..x"} {
		q, _ := site(t, "", map[string]string{
			"pillar/top.sls":    "base: {'*': [{ignore_missing: true}, a, " + name + "]}",
			"pillar/a.sls":      "{% for n in ['./a.sls', 'd//x.sls', 'd/./gone'] %}\n{{ n }}: {{ salt['pillar.file_exists'](n) }}{% endfor %}",
			"pillar/d/init.sls": "d: {{ tplpath }}", "pillar/d/x.sls": "x: {{ tplpath }}",
		})
		if result, failed, _ := r.compare(t, q); failed || len(result.HandBacks) > 0 {
			t.Errorf("%s: failed %v, handed back %q", name, failed, reasons(result))
		}
	}
}
