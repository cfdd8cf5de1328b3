package yaml_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

func keyLines(v value.Value) (lines []int) {
	d, _ := v.(*value.Dict)
	for _, e := range d.Entries() {
		lines = append(append(lines, e.Line), keyLines(e.Value)...)
	}
	items, _ := value.Items(v)
	for _, item := range items {
		lines = append(lines, keyLines(item)...)
	}
	return lines
}

// sameAsFull reports whether the simple loader read text, and fails the test if it read it wrongly.
func sameAsFull(t *testing.T, text string) bool {
	t.Helper()
	got, ok := yaml.LoadSimple(text, salttest.Budget())
	if !ok {
		return false
	}
	want, err := yaml.LoadFull(text, salttest.Budget())
	// Where go-yaml's loader is in doubt, TestLoadAgreesWithSalt judges the simple one.
	if err != nil && strings.Contains(err.Error(), "the tag ! is not") {
		return false
	}
	if err != nil || !salttest.Same(got, want) || fmt.Sprint(keyLines(got)) != fmt.Sprint(keyLines(want)) {
		t.Fatalf("%q\nsimple: %s %v\n  full: %s %v %v", text, salttest.Show(got), keyLines(got), salttest.Show(want), keyLines(want), err)
	}
	return true
}

// simpleDocument joins lines of the kinds that the simple loader reads, at any indentation.
func simpleDocument(d salttest.Dice) string {
	var text strings.Builder
	indent := 0
	for i := range 1 + d.IntN(5) {
		if d.OneIn(4) {
			indent = d.IntN(indent + 3)
		}
		key := fmt.Sprint(d.Word("k k k k 1 é a:b"), i)
		key = salttest.Pick(d, key, key, key, "'"+key+"'", key+" ") + ":"
		lead := salttest.Pick(d, key, key, key, key, "-", "- "+key, "- -")
		v := salttest.Pick(d, "", "", "", " a b", " -1", " 0644", " 'x #y'", ` "x: y"`, " []", " [a, 1, {b: ~}]", " {a: [x y], 'b': no}", " x#y", " a,b]", " u://x",
			" |\n    text\n\n     # more\n  ", " |-\n  t")
		text.WriteString(strings.Repeat(" ", indent) + lead + v + salttest.Pick(d, "\n", "\n", "\n", " # c\n", "\n\n", "\n # c\n", " \n"))
		if v == "" {
			indent += d.IntN(3)
		}
	}
	return text.String()
}

func TestTheSimpleLoaderAgreesWithTheFullOne(t *testing.T) {
	d, cases, read := salttest.NewDice(), salttest.Cases(10_000), 0
	for range cases {
		text := simpleDocument(d)
		if sameAsFull(t, text) {
			read++
		}
		sameAsFull(t, d.Mutate(text, signs...))
		sameAsFull(t, d.Mutate(d.Mutate(text, signs...), " ", "\n", "---", "...", ": ", "- "))
		sameAsFull(t, document(d))
	}
	if read < cases/5 {
		t.Errorf("the simple loader read only %d of %d documents", read, cases)
	}
}

func FuzzSimpleLoader(f *testing.F) {
	for _, text := range probes(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { sameAsFull(t, text) })
}
