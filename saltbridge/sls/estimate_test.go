package sls_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// estimate compiles files, whose top file names a unless they have their own.
func estimate(t *testing.T, files map[string]string) *sls.Result {
	t.Helper()
	all := map[string]string{"/r/top.sls": "base: {'*': [a]}"}
	for name, text := range files {
		all["/r/"+name] = text
	}
	req := minion(t, newLiveTree(all, "/r"), "web1", "Debian")
	req.Estimate = true
	return compile(t, sls.New(sls.Config{MemoryBytes: 1 << 20}), req)
}

func unknownKeys(result *sls.Result) (keys []string) {
	for _, u := range result.Unknown {
		keys = append(keys, strings.Join(u.Key, ":"))
	}
	return keys
}

const (
	mine       = "salt['mine.get']('*', 'ip')"
	loopOnMine = "{% for m in " + mine + " %}{% endfor %}"
)

func TestAnEstimateLeavesOutOnlyWhatSaltComputes(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: {{ " + mine + "|json }}":                                            `{"a": 1} ["b"]`,
		"a: {x: 1, y: '{{ salt.vault.read_secret('p').get('k').strip() ~ '!' }}'}":    `{"a": {"x": 1}} ["a:y"]`,
		"{% set n = 9|random_str %}a: [1, {{ n }}]\nb: 2":                             `{"b": 2} ["a"]`,
		"{% do salt['my.notify']() %}a: 1":                                            `{"a": 1} []`,
		"include: [{b: {key: k}}]":                                                    `{} ["k:b"]`,
		loopOnMine + "a: 1":                                                           `{} [""]`,
		"{% if " + mine + " == 1 %}{% endif %}a: 1":                                   `{} [""]`,
		"{% if salt['my.f'] is defined %}a: 1{% endif %}":                             `{} [""]`,
		"{% if 'my.f' in salt %}a: 1{% endif %}":                                      `{} [""]`,
		"{% set t %}{{ " + mine + " }}{% endset %}a: {{ t|length }}":                  `{} [""]`,
		"{% set d = " + mine + " %}{% do d.update(x=1) %}a: {{ d }}":                  `{} [""]`,
		"a: {{ [" + mine + "]|select('none')|list|length }}":                          `{} [""]`,
		"a: 1\n{{ " + mine + "|yaml(false) }}":                                        `{} [""]`,
		"{{ " + mine + " }}: 1":                                                       `{} [""]`,
		"include: [{{ " + mine + " }}]":                                               `{} [""]`,
		"a: {{ salt['cmd.run']('ls ' ~ opts.pillar_roots.base[0]) }}":                 `{} [""]`,
		"#!py\ndef run(): return {}":                                                  `{} [""]`,
		"#!gpg|yaml\n-----BEGIN PGP MESSAGE-----\n\nabc\n-----END PGP MESSAGE-----\n": `{} [""]`,
	} {
		result := estimate(t, map[string]string{"a.sls": text, "b.sls": "b: {{ " + mine + " }}"})
		if got := fmt.Sprintf("%s %q", salttest.Show(result.Pillar), unknownKeys(result)); got != want || !result.NeedsSalt || len(result.Errors) > 0 {
			t.Errorf("%s\n got %s, %v, needs Salt %v\nwant %s", text, got, result.Problems, result.NeedsSalt, want)
		}
	}
}

func TestAnEstimateReportsMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n{% if x %}":                    "/r/a.sls:2: the template ends before",
		"\na: {{ nope }}":                     "/r/a.sls:2: nope is undefined",
		"a: {{ 1|jsno }}":                     "/r/a.sls:1: the filter jsno is unknown",
		"{% import 'gone' as g %}":            "/r/a.sls:1: template not found",
		"{% if 1 %}\n{% endif %}\na: 1\na: 2": "/r/a.sls:4: a key appears twice",
		"a: {{ " + mine + " }}\nb: [":         "/r/a.sls:2: did not find",
		"a: {{ " + mine + " }}\n{{ x.y }}":    "/r/a.sls:2: x is undefined",
		"#!json\n{\"a\": }":                   "/r/a.sls:2: expected a value",
	} {
		if result := estimate(t, map[string]string{"a.sls": text}); result.NeedsSalt || len(result.Errors) != 1 || !strings.HasPrefix(result.Problems[0].String(), want) {
			t.Errorf("%s: got %v, %v; want %s", text, result.Problems, result.HandBacks, want)
		}
	}
}

func TestAnUnknownPartChangesWithItsInputsAlone(t *testing.T) {
	others := map[string]string{
		"top.sls": "base: {'*': [a, other]}", "other.sls": "o: 1", "lib/data.yaml": "d: 1", "lib/map.jinja": "{% import_yaml './data.yaml' as d %}",
		"inc/init.sls": "i: 1", "hosts/web1.yaml": "h: 1",
	}
	for _, c := range []struct{ file, text, inputs string }{
		{"a.sls", "a: {{ " + mine + " }}", ""},
		{"a.sls", "{% import_yaml 'lib/data.yaml' as d %}a: {{ salt['my.f'](d.d) }}", "lib/data.yaml"},
		{"a.sls", loopOnMine + "a: 1", "a.sls"},
		{"a.sls", loopOnMine + "{% from 'lib/map.jinja' import d %}", "a.sls lib/data.yaml lib/map.jinja"},
		{"a.sls", loopOnMine + "{% import_yaml 'hosts/' ~ grains.id ~ '.yaml' as d %}", "a.sls hosts/web1.yaml lib/data.yaml"},
		{"a.sls", loopOnMine + "\ninclude:\n{% if x %}\n  - inc\n{% endif %}\nnext: other", "a.sls inc/init.sls"},
		{"a.sls", loopOnMine + "{% include name %}", "*"},
		{"a.sls", "{% do pillar.update(x=1) %}", "*"},
		{"top.sls", "base: {'R@x': [inc], '*': [other]}", "inc/init.sls"},
	} {
		files := maps.Clone(others)
		files[c.file] = c.text
		before := estimate(t, files).Unknown
		for name, text := range files {
			edited := maps.Clone(files)
			edited[name] = strings.Replace(text, ": 1", ": 2", 1) + "\n# edited"
			changed := !slices.EqualFunc(before, estimate(t, edited).Unknown, func(a, b sls.Unknown) bool { return a.Digest == b.Digest })
			if len(before) != 1 || changed != (c.inputs == "*" || slices.Contains(strings.Fields(c.inputs), name)) {
				t.Errorf("%s: with %d unknown, an edit of %s gave changed = %v", c.text, len(before), name, changed)
			}
		}
	}
}

func TestAnEstimateTakesAGPGMessageForASecret(t *testing.T) {
	secret := func(indent, body string) value.Value {
		block := strings.ReplaceAll("\n-----BEGIN PGP MESSAGE-----\n\n"+body+"\n-----END PGP MESSAGE-----", "\n", "\n"+indent)
		result := estimate(t, map[string]string{"a.sls": "#!yaml|gpg\nuser: me\npw: |" + block + "\n"})
		if pw := get[value.Secret](result.Pillar, "pw"); result.NeedsSalt || !sls.Encrypted(pw) || get[string](result.Pillar, "user") != "me" {
			t.Fatalf("got %s", spell(result))
		}
		return get[value.Secret](result.Pillar, "pw")
	}
	if !value.Equal(secret(" ", "abc"), secret("   ", "abc")) || value.Equal(secret(" ", "abc"), secret(" ", "abd")) {
		t.Error("the secret must change with its ciphertext alone")
	}
}

func TestANodegroupIsUnknownUntilAMasterNamesThem(t *testing.T) {
	result := estimate(t, map[string]string{"top.sls": "base: {'not N@web': [a]}", "a.sls": "a: 1"})
	if result.Pillar.Len() > 0 || !strings.Contains(reasons(result), "nodegroups are not known") {
		t.Errorf("got %s", spell(result))
	}
}

func FuzzMentions(f *testing.F) {
	f.Add("include:\n  - .a\n  - {{ x }}.b\n{% import_yaml './' ~ x ~ '.yaml' as y %}{% include ['a', ''] %}")
	f.Fuzz(func(t *testing.T, text string) {
		patterns := sls.TopMentions(text)
		if slices.Contains(patterns, "") {
			t.Fatalf("%q gave an empty pattern", text)
		}
		sls.Reach([]sls.TreeFile{{Root: "/r", Name: "a.sls", Text: func() string { return text }}}, patterns)
	})
}
