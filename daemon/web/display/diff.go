package display

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// A Change is one key's difference: its two values side by side if they are short, or else the lines that differ.
type Change struct {
	Key string
	// Before and After are nil where there is no value.
	Before, After *Preview
	Lines         []Line
	// Cut says that a part of the difference did not fit.
	Cut bool
}

// A Line is one line of a difference.
type Line struct {
	// Kind is same, removed, added, or note for a remark between lines.
	Kind string
	// Differs is the part that the line's counterpart does not have. Head and Tail are the text around it.
	Head, Differs, Tail string
}

// contextBytes is how much of a long line is shown on each side of a difference.
const contextBytes = 100

// Compare shows a difference in about room bytes, wherever in the values it lies.
func Compare(room int, d ops.Difference) Change {
	c := Change{Key: d.Key}
	if d.Before != nil && d.After != nil && (long(*d.Before) || long(*d.After)) {
		before, wasText := lines(d.Before.V)
		after, isText := lines(d.After.V)
		if before != after && wasText == isText && before != "" && after != "" {
			c.addLines(before, after, room)
			return c
		}
	}
	side := func(v *ops.Value) *Preview {
		if v == nil {
			return nil
		}
		p := show(v.V, room, block)
		c.Cut = c.Cut || p.Cut
		return &p
	}
	c.Before, c.After = side(d.Before), side(d.After)
	return c
}

// long reports whether a reader could miss a difference in v.
func long(v ops.Value) bool {
	p := Brief(v)
	return p.Cut || strings.Contains(p.Text, "\n")
}

// lines returns a value as text to compare, or "" if it has none.
func lines(v value.Value) (text string, isString bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case value.Secret, value.Bytes:
		return "", false
	}
	return yaml.Print((&clipper{room: math.MaxInt}).clip(v)), false
}

func (c *Change) addLines(before, after string, room int) {
	const headerLines = 3
	// Without this, the library would remark on a last line that is the same in both.
	if !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") {
		before, after = before+"\n", after+"\n"
	}
	unified := strings.Split(strings.TrimSuffix(string(diff.Diff("", []byte(before), "", []byte(after))), "\n"), "\n")[headerLines:]
	for _, text := range unified {
		switch mark, rest := text[0], text[1:]; mark {
		case '@':
			first, _, _ := strings.Cut(strings.TrimPrefix(rest, "@ -"), ",")
			c.Lines = append(c.Lines, Line{Kind: "note", Head: "from line " + first})
		case '\\':
			c.Lines = append(c.Lines, Line{Kind: "note", Head: "no line break at the end"})
		case ' ':
			c.Lines = append(c.Lines, Line{Kind: "same", Tail: rest})
		case '-':
			c.Lines = append(c.Lines, Line{Kind: "removed", Differs: rest})
		case '+':
			c.Lines = append(c.Lines, Line{Kind: "added", Differs: rest})
		}
	}
	pairUp(c.Lines)
	left := &clipper{room: room}
	for i := range c.Lines {
		l := &c.Lines[i]
		if l.Kind != "same" && !left.fits() {
			c.Lines = c.Lines[:i]
			break
		}
		l.Head, l.Differs, l.Tail = errs.Printable(ending(l.Head)), errs.Printable(left.text(l.Differs)), errs.Printable(beginning(l.Tail))
	}
	c.Cut = left.cut
}

// pairUp narrows Differs wherever some lines are replaced by as many others.
func pairUp(all []Line) {
	run := func(from int, kind string) (n int) {
		for from+n < len(all) && all[from+n].Kind == kind {
			n++
		}
		return n
	}
	for i := 0; i < len(all); {
		removed := run(i, "removed")
		added := run(i+removed, "added")
		for j := i; removed == added && j < i+removed; j++ {
			narrow(&all[j], &all[j+removed])
		}
		i += max(removed+added, 1)
	}
}

// narrow moves what two lines begin and end with out of Differs.
func narrow(a, b *Line) {
	x, y := []rune(a.Differs), []rune(b.Differs)
	head, tail, shorter := 0, 0, min(len(x), len(y))
	for head < shorter && x[head] == y[head] {
		head++
	}
	for head+tail < shorter && x[len(x)-1-tail] == y[len(y)-1-tail] {
		tail++
	}
	for line, text := range map[*Line][]rune{a: x, b: y} {
		line.Head, line.Differs, line.Tail = string(text[:head]), string(text[head:len(text)-tail]), string(text[len(text)-tail:])
	}
}

func beginning(text string) string {
	if len(text) <= contextBytes {
		return text
	}
	return (&clipper{room: contextBytes}).text(text) + "…"
}

func ending(text string) string {
	start := len(text) - contextBytes
	if start <= 0 {
		return text
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return "…" + text[start:]
}
