package pyre_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyre"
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
    if len(case) == 3:
        return bool(re.match(*case))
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

func lasting(limit time.Duration) *budget.Budget {
	limits := budget.Defaults()
	limits.Time = limit
	return budget.New(context.Background(), limits)
}

func run(pattern string, flags pyre.Flags, template, text string) (value.Value, error) {
	re, err := pyre.Compile(pattern, flags)
	if err != nil {
		return nil, err
	}
	b := lasting(time.Second)
	matches, err1 := re.Matches(text, b)
	match, err2 := re.Match(text, b)
	search, err3 := re.Search(text, b)
	replaced, err4 := re.Sub(template, text, b)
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

// Matches also decides the loops whose groups are left to Python.
func TestWhetherALoopMatchesAgreesWithPython(t *testing.T) {
	tally, d := salttest.Start(t, script).Tally(t, 0.7), salttest.NewDice()
	for range salttest.Cases(500) {
		p := "(" + pattern(d, 2) + d.Word("| |(a) (b)? ") + ")" + d.Word("* + *? +? {2} {2,} {,2} {1,3}?") + d.Word("$ $ b a$ \\b")
		text := d.Join(6, "a", "a", "b", "ab", "A", "1", "-", ".")
		var matches bool
		re, err := pyre.Compile(p, 0)
		if err == nil {
			matches, err = re.Matches(text, lasting(time.Second))
		}
		tally.Check(value.NewList(p, text, 0), matches, err)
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

func TestRunawayMatchGetsOnlyTheTimeThatIsLeft(t *testing.T) {
	re, err := pyre.Compile(`(a|aa)+$`, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, left := range []time.Duration{0, 500 * time.Millisecond} {
		// As if the request had used up the rest of an hour.
		b := lasting(left)
		b.Time = time.Hour
		_, err = re.Matches(strings.Repeat("a", 200)+"hunter2", b)
		if e, ok := errors.AsType[*budget.ExceededError](err); !ok || e.Setting != "render_time" || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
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
