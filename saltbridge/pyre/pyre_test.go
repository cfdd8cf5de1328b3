package pyre_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/pyre"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

const script = `
import fnmatch, re, warnings
warnings.simplefilter("ignore")

def groups(m):
    return [m.group(), *m.groups()] if m else []

def answer(case):
    if len(case) == 2:
        return [fnmatch.fnmatch(*case), re.escape(case[1])]
    pattern, i, m, template, text = case
    r = re.compile(pattern, i * re.I | m * re.M)
    return [bool(r.match(text)), groups(r.match(text)), groups(r.search(text)), r.sub(template, text)]
`

var signs = strings.Fields(`a b A 1 é . ^ $ | ( ) (?: (?P<n> (?P=n) (?i) (?x) (?a) (?s) (?# [ [^ ] - \ \1 \d \W \b \0 \x61 { } , {2} {,2} * + ? # & :`)

func pattern(d salttest.Dice, depth int) string {
	var out strings.Builder
	for range 1 + d.IntN(3) {
		switch n := d.IntN(12); {
		case n < 3 && depth > 0:
			out.WriteString(d.Word("( ( ( ( (?: (?: (?: (?i: (?-i: (?s: (?= (?! (?<= (?<!") + pattern(d, depth-1) + ")")
		case n == 3:
			out.WriteString(d.Word(`^ $ \b \B \A \Z | | |`))
			continue
		case n == 4:
			out.WriteString(d.Word(`[ab] [^a] [a-c] [^A-Z\d] [\w.-] [^\W_] []a] [\s\S] [é-ü] [Z-a] [\b\n]`))
		case n == 5 && d.OneIn(4):
			out.WriteString(`\1`)
		default:
			out.WriteString(d.Word(`a a b b ab A 1 - . . \. \d \w \s \S \n é 日 😀`))
		}
		if d.OneIn(3) {
			out.WriteString(d.Word("* * + + ? ? *? +? ?? {2} {1,2} {2,} {,2}?"))
		}
	}
	return out.String()
}

func run(pattern string, flags pyre.Flags, template, text string) (value.Value, error) {
	re, err := pyre.Compile(pattern, flags, time.Second)
	if err != nil {
		return nil, err
	}
	matches, err1 := re.Matches(text)
	match, err2 := re.Match(text)
	search, err3 := re.Search(text)
	replaced, err4 := re.Sub(template, text, salttest.Budget())
	return value.NewList(matches, value.NewList(match...), value.NewList(search...), replaced), errors.Join(err1, err2, err3, err4)
}

func TestRegexpsAgreeWithPython(t *testing.T) {
	tally, d := salttest.Start(t, script).Tally(t, 0.7), salttest.NewDice()
	for range salttest.Cases(1000) {
		p := salttest.Pick(d, pattern(d, 1), pattern(d, 2), pattern(d, 3), d.Mutate(pattern(d, 1), signs...), d.Join(5, signs...))
		text := d.Join(8, "a", "a", "a", "b", "b", "ab", "A", "1", "-", ".", " ", "\n", d.Word("c c c c _ { é É ٣ ² \u0301 \u212a \x1c \u00a0 😀"))
		template := salttest.Pick(d, "<>", `<\g<0>>`, "", "x", d.Join(3, `\1`, `\2`, `\g<n>`, `\n`, `\\`, `\.`, `\q`, `\0`, "1", `\`, "$1"))
		flags := salttest.Pick(d, 0, 0, 0, 0, pyre.IgnoreCase, pyre.Multiline)
		got, err := run(p, flags, template, text)
		tally.Check(value.NewList(p, flags == pyre.IgnoreCase, flags == pyre.Multiline, template, text), got, err)
	}
}

func TestGlobsAgreeWithPython(t *testing.T) {
	tally, d := salttest.Start(t, script).Tally(t, 0.9), salttest.NewDice()
	chars := strings.Split("a a b c - ] [ ! ^ \\ é \n . &", " ")
	for range salttest.Cases(500) {
		name := d.Join(3, chars...)
		glob := d.Mutate(d.Join(1, name), "*", "?", "["+d.Join(4, chars...)+"]", "[!"+d.Join(4, chars...)+"]") + d.Join(2, "*", "*", "?", "a", "[a-c]")
		matched, err := pyre.Fnmatch(name, glob)
		tally.Check(value.NewList(name, glob), value.NewList(matched, pyre.Escape(glob)), err)
	}
}

func TestRunawayMatchIsStopped(t *testing.T) {
	re, err := pyre.Compile(`(a|aa)+$`, 0, 10*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	_, err = re.Matches(strings.Repeat("a", 200) + "hunter2")
	if _, ok := errors.AsType[*budget.ExceededError](err); !ok || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?i)^(?P<n>web|db)[0-9\W]{1,3}(?=\.)\b`, `\g<n>\1`, "web12.example")
	f.Fuzz(func(t *testing.T, pattern, template, text string) {
		_, _ = pyre.Fnmatch(text, pattern)
		if _, err := run(pattern, 0, template, text); err != nil && strings.Contains(err.Error(), "too complex") {
			t.Fatal("regexp2 refuses the translation")
		}
	})
}
