package yaml

import (
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// Most pillar files use little of YAML: blocks, one-line scalars and brackets, and
// literal text. A simpleLoader reads those several times faster than go-yaml, which
// matters for a file that is parsed again for each minion. At anything else, mistakes
// included, it gives up and leaves the whole text to go-yaml.
type simpleLoader struct {
	budget *budget.Budget
	// rest is the current line from its next token on, and after holds the later lines.
	rest, after string
	// column is where rest starts, or -1 at the end of the text.
	line, column int
	// entries and items are stacks of the collections being read.
	entries []value.Entry
	items   []value.Value
	nodes   int
	failed  bool
	// recent holds some plain scalars that were read. Keys repeat, and each would cost an allocation.
	recent *[64]readScalar
}

type readScalar struct {
	text  string
	value value.Value
}

// These have a meaning at the start of a plain scalar.
const indicators = "-?:,[]{}#&*!|>'\"%@`"

// The budget is charged once for this many nodes.
const nodesPerPayment = 4096

// loadSimple returns false for a text that go-yaml must read.
func loadSimple(text string, b *budget.Budget) (value.Value, bool) {
	if b.File(len(text)) != nil || !printable(text) {
		return nil, false
	}
	l := simpleLoader{budget: b, after: text, entries: make([]value.Entry, 0, 16), recent: new([64]readScalar)}
	if l.nextLine(); l.rest == "---" && l.column == 0 {
		l.nextLine()
	}
	if l.column < 0 {
		return nil, true
	}
	v := l.block(1)
	l.pay()
	return v, !l.failed && l.column < 0 && b.Grow(len(text)) == nil
}

func printable(text string) bool {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c-' ' >= 0x7f-' ' && c != '\n' {
			r, width := utf8.DecodeRuneInString(text[i:])
			if objection(r, width) != "" {
				return false
			}
			i += width - 1
		}
	}
	return true
}

func (l *simpleLoader) fail() value.Value {
	l.failed, l.column, l.rest, l.after = true, -1, "", ""
	return nil
}

func (l *simpleLoader) pay() {
	if l.budget.Step(l.nodes) != nil || l.budget.Grow(l.nodes*budget.ValueBytes) != nil {
		l.fail()
	}
	l.nodes = 0
}

func (l *simpleLoader) countNode() {
	if l.nodes++; l.nodes == nodesPerPayment {
		l.pay()
	}
}

// nextLine moves to the next line that is neither blank nor a comment.
func (l *simpleLoader) nextLine() {
	for l.after != "" {
		l.rest, l.after, _ = strings.Cut(l.after, "\n")
		l.line, l.column = l.line+1, 0
		if l.skip(0); l.rest != "" && l.rest[0] != '#' {
			return
		}
	}
	l.column, l.rest = -1, ""
}

// skip passes n bytes and the spaces after them.
func (l *simpleLoader) skip(n int) {
	for n < len(l.rest) && l.rest[n] == ' ' {
		n++
	}
	l.rest, l.column = l.rest[n:], l.column+n
}

// at reports whether the next token is c, with a space or the line's end after it.
func (l *simpleLoader) at(c byte) bool {
	return l.rest != "" && l.rest[0] == c && (len(l.rest) == 1 || l.rest[1] == ' ')
}

func (l *simpleLoader) block(depth int) value.Value {
	if l.at('-') {
		return l.blockList(depth)
	}
	indent, start := l.column, len(l.entries)
	for l.column == indent && depth <= l.budget.Depth {
		line := l.line
		key := l.scalar(false)
		if !l.at(':') || l.column-indent > longestKey {
			return l.fail()
		}
		l.skip(1)
		v := l.blockValue(indent, depth, true)
		l.entries = append(l.entries, value.Entry{Key: key, Value: v, Line: line})
	}
	if l.column >= indent {
		return l.fail()
	}
	return l.dict(start)
}

func (l *simpleLoader) blockList(depth int) value.Value {
	indent, start := l.column, len(l.items)
	for l.column == indent && l.at('-') {
		if l.skip(1); depth > l.budget.Depth {
			return l.fail()
		}
		var v value.Value
		if l.at('-') || l.atKey() {
			v = l.block(depth + 1)
		} else {
			v = l.blockValue(indent, depth, false)
		}
		l.items = append(l.items, v)
	}
	if l.column > indent {
		return l.fail()
	}
	return l.list(start)
}

// atKey reports whether a mapping starts in the middle of this line.
func (l *simpleLoader) atKey() bool {
	if l.rest == "" || oneOf(l.rest[0], "[{#|") {
		return false
	}
	ahead := *l
	ahead.scalar(false)
	return ahead.at(':')
}

// blockValue reads what follows a colon or a dash, and moves to the line after it.
func (l *simpleLoader) blockValue(indent, depth int, ofKey bool) value.Value {
	switch {
	case l.rest == "" || l.rest[0] == '#':
		if l.nextLine(); l.column > indent || ofKey && l.column == indent && l.at('-') {
			return l.block(depth + 1)
		}
		l.countNode()
		return nil
	case l.rest == "|" || l.rest == "|-":
		return l.literal(indent)
	}
	line := l.rest
	v := l.inline(depth+1, false)
	if l.rest != "" && (l.rest[0] != '#' || line[len(line)-len(l.rest)-1] != ' ') {
		return l.fail()
	}
	l.nextLine()
	return v
}

func (l *simpleLoader) literal(parent int) value.Value {
	var out strings.Builder
	indent, blanks := len(l.after)-len(strings.TrimLeft(l.after, " ")), 0
	for l.after != "" {
		line, after, ended := strings.Cut(l.after, "\n")
		spaces := len(line) - len(strings.TrimLeft(line, " "))
		if spaces < indent && spaces < len(line) {
			break
		}
		switch {
		case !ended, indent <= parent, spaces == len(line) && out.Len() == 0:
			return l.fail()
		case len(line) <= indent:
			blanks++
		default:
			out.WriteString(strings.Repeat("\n", blanks))
			out.WriteString(l.after[indent : len(line)+1])
			blanks = 0
		}
		l.after, l.line = after, l.line+1
	}
	text := out.String()
	if l.rest == "|-" {
		text = strings.TrimSuffix(text, "\n")
	}
	l.countNode()
	l.nextLine()
	return text
}

// inline reads a scalar, or brackets or braces that close on the same line.
func (l *simpleLoader) inline(depth int, inFlow bool) value.Value {
	if l.rest == "" || l.rest[0] != '[' && l.rest[0] != '{' {
		return l.scalar(inFlow)
	}
	isDict, closing := l.rest[0] == '{', string(l.rest[0]+2)
	entries, items := len(l.entries), len(l.items)
	if l.skip(1); depth > l.budget.Depth {
		return l.fail()
	}
	for first := true; !strings.HasPrefix(l.rest, closing); first = false {
		if !first && !strings.HasPrefix(l.rest, ",") {
			return l.fail()
		} else if !first {
			l.skip(1)
		}
		if !isDict {
			v := l.inline(depth+1, true)
			l.items = append(l.items, v)
			continue
		}
		start := l.column
		key := l.scalar(true)
		if !l.at(':') || l.column-start > longestKey {
			return l.fail()
		}
		l.skip(1)
		v := l.inline(depth+1, true)
		l.entries = append(l.entries, value.Entry{Key: key, Value: v, Line: l.line})
	}
	if l.skip(1); isDict {
		return l.dict(entries)
	}
	return l.list(items)
}

// scalar reads one that ends on this line.
func (l *simpleLoader) scalar(inFlow bool) value.Value {
	l.countNode()
	s := l.rest
	switch {
	case s == "":
		return l.fail()
	case s[0] == '"' || s[0] == '\'':
		end := strings.IndexByte(s[1:], s[0]) + 1
		if end == 0 || strings.Contains(s[:end], `\`) {
			return l.fail()
		}
		l.skip(end + 1)
		return s[1:end]
	case oneOf(s[0], indicators) && (s[0] != '-' || len(s) == 1 || s[1] < '0' || s[1] > '9'), strings.HasPrefix(s, "..."):
		return l.fail()
	}
	end := 1
	for ; end < len(s); end++ {
		c := s[end]
		if c == ':' && (inFlow || end+1 == len(s) || s[end+1] == ' ') || c == '#' && s[end-1] == ' ' || inFlow && oneOf(c, ",[]{}?") {
			break
		}
	}
	l.skip(end)
	s = strings.TrimRight(s[:end], " ")
	slot := &l.recent[(len(s)+7*int(s[0])+13*int(s[len(s)-1]))%len(l.recent)]
	if slot.text != s {
		v, err := construct(s, resolve(s), l.line)
		if err != nil {
			return l.fail()
		}
		slot.text, slot.value = s, v
	}
	return slot.value
}

// dict takes the entries from start on off the stack.
func (l *simpleLoader) dict(start int) value.Value {
	d := value.NewDict(len(l.entries) - start)
	for _, e := range l.entries[start:] {
		if _, isFloat := e.Key.(float64); isFloat || add(d, e) != nil {
			return l.fail()
		}
	}
	l.entries = l.entries[:start]
	l.countNode()
	return d
}

func (l *simpleLoader) list(start int) value.Value {
	list := value.NewList(append(make([]value.Value, 0, len(l.items)-start), l.items[start:]...)...)
	l.items = l.items[:start]
	l.countNode()
	return list
}
