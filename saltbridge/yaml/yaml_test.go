package yaml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

func TestSaltsTyping(t *testing.T) {
	const text = "a: [0644, -010, 22:22, yes, 2024-01-02, 1e3, 1.0e+3, 0x1F, ~]\n1: é\n"
	const want = `{"a": [644, -8, 1342, true, "2024-01-02", "1e3", float(1000), 31, <nil>], 1: "é"}`
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), strings.ReplaceAll(text, ": ", ":\t")} {
		v, err := yaml.Load(saved, salttest.Budget())
		if err != nil || salttest.Show(v) != want {
			t.Fatalf("%q: got %s, %v", saved, salttest.Show(v), err)
		}
		if line := v.(*value.Dict).Entries()[1].Line; line != 2 {
			t.Errorf("%q: the second key is on line %d", saved, line)
		}
	}
}

// Each text is one that Salt refuses, or that go-yaml reads otherwise than Salt.
func TestErrorsGiveTheLineAndNoContent(t *testing.T) {
	for text, line := range map[string]int{
		"a: 1\nhunter2: 1\nhunter2: 2":           3,
		"a: 1\nb: *hunter2":                      2,
		"a: 1\nb: hunter2: c":                    2,
		"a: 1\nb: [hunter2\nc: 1":                2,
		"a: 1\nb: !hunter2 x":                    2,
		"a: &hunter2 1\nb: &hunter2 2":           2,
		"a: 1\nb: &hunter2 [*hunter2]":           2,
		"a: 1\nb: {{ hunter2 }}":                 2,
		"a: 1\n---\nb: hunter2":                  2,
		"a: 1\nb: hunter2\xff":                   2,
		"a: 1\nb: \"hunter2\\'\"":                2,
		"a: 1\nb: [hunter2:]":                    2,
		"a: hunter2\nb: ! '1'":                   2,
		"# hunter2\n\t# b\na: 1":                 2,
		"a: hunter2\nb: &x\n  ! '1'":             2,
		"a: |\n  hunter2\n# c\n\t# d\nb: 1":      4,
		"# hunter2\n\t# b":                       2,
		"# hunter2\n%TAG ! x\n---\na: 1":         2,
		"a: hunter2\nb: [? ]]":                   2,
		"a: &x {hunter2: 1}\nb:\n  <<: [*x, *x]": 3,
	} {
		_, err := yaml.Load(text, salttest.Budget())
		if e, ok := errors.AsType[*yaml.Error](err); !ok || e.Line != line || strings.Contains(e.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error on line %d", text, err, line)
		}
	}
}

func TestScriptsThatLookLikeRareYAMLAreRead(t *testing.T) {
	tally := salttest.Start(t, loadScript).Tally(t, 1)
	for _, text := range []string{
		"rule: -A INPUT ! -s 10.0.0.0/8\nport: &port '22'\n",
		"template: '%TAG% %msg%'\n",
		"make: |\n  # all\n  \t# built\n  \t\n  \tcc\n",
	} {
		checkLoad(t, tally, text)
	}
}

func chain(links int, form string) string {
	text := "k0: &k0 [x]\n"
	for i := 1; i < links; i++ {
		text += fmt.Sprintf("k%d: &k%[1]d %s\n", i, strings.ReplaceAll(form, "*", fmt.Sprint("*k", i-1)))
	}
	return text
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct{ text, setting string }{
		"alias bomb":       {chain(30, "[*, *, *, *, *, *, *, *, *]"), "render_bytes"},
		"deep aliases":     {chain(300, "[*]"), "depth"},
		"deep brackets":    {strings.Repeat("[", 300) + strings.Repeat("]", 300), "depth"},
		"endless brackets": {strings.Repeat("[", 1<<20), "depth"},
		"long file":        {strings.Repeat(" ", 65<<20), "file_bytes"},
	} {
		_, err := yaml.Load(c.text, salttest.Budget())
		if e, ok := errors.AsType[*budget.ExceededError](err); !ok || e.Setting != c.setting {
			t.Errorf("%s: got %v, want the limit %s", name, err, c.setting)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	v := value.DictOf("z", value.Conceal(value.DictOf("pw", "hunter2")), "a", "two\nlines\n")
	if got, want := yaml.Print(v), "z: '*******'\na: |\n  two\n  lines\n"; got != want {
		t.Errorf("Print: got %q, want %q", got, want)
	}
	if got, err := yaml.Dump(value.NewList(value.Conceal("hunter2")), true, salttest.Budget()); got != "['*******']" {
		t.Errorf("Dump: got %q, %v", got, err)
	}
}

func TestOrderedDictsAreNotSorted(t *testing.T) {
	d := value.DictOf("b", 1, "a", 2)
	d.Ordered = true
	if got, err := yaml.Dump(d, true, salttest.Budget()); got != "{b: 1, a: 2}" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPrintReadsBack(t *testing.T) {
	d := salttest.NewDice()
	for range salttest.Cases(1000) {
		v := d.Value(3)
		text := yaml.Print(v)
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("%q has a control character", text)
		}
		want := strings.ReplaceAll(salttest.Show(v), "tuple[", "[")
		got, err := yaml.Load(text, salttest.Budget())
		if !strings.Contains(want, "NaN):") && (err != nil || salttest.Show(got) != want) {
			t.Fatalf("%s\nprints as\n%s\nand reads as %s, %v", want, text, salttest.Show(got), err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range probes(f) {
		f.Add(text)
	}
	f.Add(chain(3, "{<<: {a: *}, 010: !!binary aGk=}"))
	f.Fuzz(func(t *testing.T, text string) {
		b := salttest.Budget()
		b.Steps = 100_000
		v, err := yaml.Load(text, b)
		if err != nil {
			return
		}
		if again, err := yaml.Load(yaml.Print(v), salttest.Budget()); len(text) < 300 && (err != nil || !salttest.Same(v, again)) {
			t.Fatalf("%s prints as %q: %v", salttest.Show(v), yaml.Print(v), err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "host%d:\n  # rack %[1]d\n  name: web-%[1]d.example.com\n  address: 10.0.%d.7\n  port: %[1]d\n  enabled: true\n  note: \"a few words\"\n  roles:\n    - web\n    - cache\n", i, i%256)
	}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := yaml.Load(text.String(), salttest.Budget()); err != nil {
			b.Fatal(err)
		}
	}
}
