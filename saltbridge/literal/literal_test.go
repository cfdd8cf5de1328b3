package literal_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/literal"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

func find(t *testing.T, text, key string) literal.Literal {
	t.Helper()
	all := literal.Scan(text)
	i := slices.IndexFunc(all, func(l literal.Literal) bool { return l.Key() == key })
	if i < 0 {
		t.Fatalf("no %s in %q", key, text)
	}
	return all[i]
}

func TestReplaceChangesOneValue(t *testing.T) {
	for _, c := range []struct {
		text, key string
		value     value.Value
		want      string
	}{
		{"a:\n  b:   pw # why\nc: pw\n", "a:b", "pw", "a:\n  b:   {{ R }} # why\nc: pw\n"},
		{"a: 0644", "a", 644, "a: {{ R }}"},
		{"é: 'it''s # no'  \nb: 1\n", "é", "it's # no", "é: {{ R }}  \nb: 1\n"},
		{"a: \"x\\\"\n  y\"\nb: 1\n", "a", `x" y`, "a: {{ R }}\nb: 1\n"},
		{"a: one\n  two\nb: 1\n", "a", "one two", "a: {{ R }}\nb: 1\n"},
		{"a:\n  b: | # key\n    x\n\n     y\n\n  # next\n  c: 1\n", "a:b", "x\n\n y\n", "a:\n  b: {{ R }} # key\n\n  # next\n  c: 1\n"},
		{"a: |2-\n    x\n  y\nb: 1\n", "a", "  x\ny", "a: {{ R }}\nb: 1\n"},
		{"a:\n- >\n x\n y\n- z\n", "a:0", "x y\n", "a:\n- {{ R }}\n- z\n"},
		{"a: {é: 1, b: pw, c: [x, y]}\n", "a:c:1", "y", "a: {é: 1, b: pw, c: [x, {{ R }}]}\n"},
		{"a: &pw x\nb: *pw\n", "a", "x", "a: &pw {{ R }}\nb: *pw\n"},
		{"a: !!binary /w==\n", "a", value.Bytes("\xff"), "a: {{ R }}\n"},
		{"\ufeffa: x\r\nb: |\r\n  y\r\nc: 1\r\n", "b", "y\n", "\ufeffa: x\r\nb: {{ R }}\r\nc: 1\r\n"},
		{"\ufeffa: x\n", "a", "x", "\ufeffa: {{ R }}\n"},
		{"{% set é = '%}' %}\na:\n  {{ m() }}\n  {% if b %}\n  b: pw {# c #}\n  {% endif %}\n", "a:b", "pw",
			"{% set é = '%}' %}\na:\n  {{ m() }}\n  {% if b %}\n  b: {{ R }} {# c #}\n  {% endif %}\n"},
		{"a:\n  {{ user }}:\n    b: pw\n", "a:{{ user }}:b", "pw", "a:\n  {{ user }}:\n    b: {{ R }}\n"},
		{"a:\n{% if x %}\n  - 1\n{% else %}\n  k: 1\n{% endif %}\nb: pw\n", "b", "pw", "a:\n{% if x %}\n  - 1\n{% else %}\n  k: 1\n{% endif %}\nb: {{ R }}\n"},
		{"#!yaml|gpg\na: x\n", "a", "x", "#!jinja|yaml|gpg\na: {{ R }}\n"},
		{"#!json\n{\"a\": \"x\", \"b\": 1}\n", "a", "x", "#!jinja|json\n{\"a\": \"{{ R }}\", \"b\": 1}\n"},
	} {
		l := find(t, c.text, c.key)
		got, added, err := literal.Replace(c.text, l, "R")
		if got != c.want || err != nil || !value.Identical(l.Value.Reveal(), c.value) || added != strings.HasPrefix(c.text, "#!") {
			t.Errorf("%q: the value %#v became %q (%v, %v)", c.text, l.Value.Reveal(), got, added, err)
		}
	}
}

func TestReplaceRefusesWhereJinjaCannotRun(t *testing.T) {
	for _, text := range []string{"{% raw %}\na: '{{x}}'\n{% endraw %}\n", "#!yaml\na: x\nb: '{{ y }}'\n", "#!gpg|yaml\na: x\n"} {
		if got, _, err := literal.Replace(text, find(t, text, "a"), "R"); err == nil {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestLikelySecrets(t *testing.T) {
	text := `
db:
  password: hunter2
  rootPassword: 12345678
  password_file: /etc/db/pw
  bypass: all
  url: postgres://shop:pw@db/shop
  public_url: https://user@example.com/
  max_tokens: 4096
  enforce_token: "yes"
  token: {{ salt['pillard.ref']('x') }}
  secret: ''
  api-key: pre{{ x }}
  private_key: /etc/ssl/db.key
  public_key: ssh-ed25519 AAAA
passwords:
  alice: wonder
api_keys: [k1]
tls: |
  -----BEGIN EC PRIVATE KEY-----
sealed: |
  -----BEGIN PGP MESSAGE-----
pass: |
  first
  {{ second }}
consul: {key: pUqJrVyVRj5jsiYEkM0tFQYfWyJIv4s3XkvDwy7Cu5s=, public_key: pUqJrVyVRj5jsiYEkM0tFQYfWyJIv4s3XkvDwy7Cu5s=, sort_key: name}
`
	var got []string
	for _, l := range literal.LikelySecrets(text) {
		got = append(got, fmt.Sprint(l.Line, " ", l.Key(), " ", l.Encrypted()))
	}
	want := []string{"3 db:password false", "4 db:rootPassword false", "7 db:url false", "17 passwords:alice false", "18 api_keys:0 false", "19 tls false", "21 sealed true", "26 consul:key false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if found := literal.Scan("#!py\npassword: str\n"); found != nil {
		t.Errorf("Python has the literals %v", found)
	}
}

// Replacing any literal of a dumped value changes that one leaf.
func TestReplaceInGeneratedFiles(t *testing.T) {
	dice, replaced := salttest.NewDice(), 0
	for range salttest.Cases(300) {
		text, err := yaml.Dump(value.DictOf("a", dice.Value(3), "b", dice.Value(2)), dice.OneIn(3), salttest.Budget())
		before, loadErr := yaml.Load(text, salttest.Budget())
		if err != nil || loadErr != nil || strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#") {
			continue
		}
		for _, l := range literal.Scan(text) {
			edited, _, _ := literal.Replace(text, l, "R")
			after, err := yaml.Load(strings.Replace(edited, "{{ R }}", "PLACE", 1), salttest.Budget())
			after = value.MapLeaves(after, func(leaf value.Value) value.Value {
				if leaf == "PLACE" {
					return l.Value.Reveal()
				}
				return leaf
			})
			if replaced++; err != nil || !salttest.Same(before, after) {
				t.Fatalf("%q became %q: %v", text, edited, err)
			}
		}
	}
	if replaced < 300 {
		t.Errorf("only %d values were tried", replaced)
	}
}

func FuzzScan(f *testing.F) {
	f.Add("a:\n  - b: |2\n     x\n{% raw %}\nc: &d !!str 'e'\n{% endraw %}{{ f }}: g")
	f.Fuzz(func(_ *testing.T, text string) {
		for _, l := range literal.Scan(text) {
			l.LikelySecret()
			_, _, _ = literal.Replace(text, l, "R")
		}
	})
}
