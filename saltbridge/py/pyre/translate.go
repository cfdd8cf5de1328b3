package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A translator rewrites Python's syntax as a small part of regexp2's.
type translator struct {
	rest  string
	flags Flags
	// wide says that the text to match goes beyond ASCII.
	wide bool
	out  strings.Builder
	err  error

	groups int
	names  map[string]int
	closed map[int]bool
	depth  int
	behind int // how many look-behinds are open

	foldsCase, hasNonBoundary, hasReference bool
	// hasOddLoop says that something is repeated that may be empty or may skip a
	// group. Engines agree on whether that matches, but not on where it ends or
	// on what its groups hold.
	hasOddLoop bool
}

// A shape is what a quantifier or a look-around must know of a part.
type shape struct {
	least    int  // the shortest match
	varies   bool // matches differ in length
	captures bool
	// optional says that some group inside may take no part.
	optional bool
	isAnchor bool
}

const (
	longestPattern = 1 << 14
	longestResult  = 1 << 20
	deepestGroup   = 50
	mostRepeats    = 10_000
)

func translate(pattern string, flags Flags, wide bool) (*translator, error) {
	if len(pattern) > longestPattern || !utf8.ValidString(pattern) {
		return nil, errors.New("a regular expression is too long, or is not UTF-8")
	}
	t := &translator{rest: pattern, flags: flags, wide: wide, names: map[string]int{}, closed: map[int]bool{}}
	for t.globalFlags() {
	}
	t.alternatives()
	if t.rest != "" {
		t.fail("an unbalanced parenthesis")
	}
	if t.hasOddLoop && t.hasReference && t.err == nil {
		return nil, errOddLoop
	}
	return t, t.err
}

// fail keeps the first error, and ends the input so that all loops stop.
func (t *translator) fail(what string) {
	if t.err == nil {
		t.err = fmt.Errorf("a regular expression has %s", what)
	}
	t.rest = ""
}

func (t *translator) take(prefix string) bool {
	rest, found := strings.CutPrefix(t.rest, prefix)
	t.rest = rest
	return found
}

func (t *translator) next() rune {
	c, width := utf8.DecodeRuneInString(t.rest)
	if width == 0 {
		t.fail("an early end")
	}
	t.rest = t.rest[width:]
	return c
}

// run takes the longest prefix that is made of chars.
func (t *translator) run(chars string) string {
	all := t.rest
	t.rest = strings.TrimLeft(all, chars)
	return all[:len(all)-len(t.rest)]
}

func (t *translator) flagLetters(allowed string) Flags {
	var flags Flags
	for _, letter := range t.run(allowed) {
		flags |= 1 << strings.IndexRune("imsxa", letter)
	}
	return flags
}

func (t *translator) globalFlags() bool {
	start := t.rest
	if t.take("(?") {
		if flags := t.flagLetters("imsxa"); flags != 0 && t.take(")") {
			t.flags |= flags
			return true
		}
	}
	t.rest = start
	return false
}

func (t *translator) alternatives() shape {
	all := t.sequence()
	for t.take("|") {
		t.out.WriteByte('|')
		next := t.sequence()
		all.varies = all.varies || next.varies || next.least != all.least
		all.least = min(all.least, next.least)
		all.captures = all.captures || next.captures
		all.optional = all.captures
	}
	return all
}

func (t *translator) skipBlanks() {
	for t.flags&verbose != 0 {
		t.run(" \t\n\r\v\f")
		if !t.take("#") {
			return
		}
		var comment string
		comment, t.rest, _ = strings.Cut(t.rest, "\n")
		if strings.Contains(comment, `\`) {
			t.fail("a backslash in a comment")
		}
	}
}

func (t *translator) sequence() shape {
	var all shape
	for t.skipBlanks(); t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')'; t.skipBlanks() {
		if _, _, found := t.quantifier(); found {
			t.fail("nothing to repeat")
		}
		if t.out.Len() > longestResult {
			t.fail("too many classes")
		}
		next := t.repeated(t.atom())
		all.least = min(all.least+next.least, mostRepeats+1)
		all.varies = all.varies || next.varies
		all.captures = all.captures || next.captures
		all.optional = all.optional || next.optional
	}
	return all
}

// quantifier takes one if it comes next. A negative high has no bound.
func (t *translator) quantifier() (low, high int, found bool) {
	start := t.rest
	switch {
	case t.take("*"):
		return 0, -1, true
	case t.take("+"):
		return 1, -1, true
	case t.take("?"):
		return 0, 1, true
	case t.take("{") && !t.take("}"):
		low = max(t.count(), 0)
		high = low
		if t.take(",") {
			high = t.count()
		}
		if t.take("}") {
			return low, high, true
		}
	}
	t.rest = start
	return 0, 0, false
}

func (t *translator) count() int {
	digits := t.run("0123456789")
	if digits == "" {
		return -1
	}
	// Out of range gives the largest int.
	n, _ := strconv.Atoi(digits)
	return min(n, mostRepeats+1)
}

func (t *translator) repeated(s shape) shape {
	t.skipBlanks()
	low, high, found := t.quantifier()
	if !found {
		return s
	}
	switch {
	case s.isAnchor, high >= 0 && high < low, high == 0, max(low, high) > mostRepeats:
		t.fail("a bad repeat")
	case high != 1 && (s.least == 0 || s.optional):
		t.hasOddLoop = true
	}
	if high < 0 {
		fmt.Fprintf(&t.out, "{%d,}", low)
	} else {
		fmt.Fprintf(&t.out, "{%d,%d}", low, high)
	}
	if t.take("?") {
		t.out.WriteByte('?')
	}
	return shape{least: min(s.least*low, mostRepeats+1), varies: s.varies || low != high, captures: s.captures, optional: s.optional || s.captures && low == 0}
}

func (t *translator) atom() shape {
	switch c := t.next(); c {
	case '(':
		return t.group()
	case '[':
		return t.emit(t.class())
	case '.':
		if t.flags&dotAll != 0 {
			return t.emit(set{}.complement())
		}
		return t.emit(one('\n').complement())
	case '^':
		return t.anchor(`\A`, `(?m:^)`)
	case '$':
		return t.anchor(`\Z`, `(?m:$)`)
	case '\\':
		return t.escape()
	default:
		return t.emit(t.cased(c, c))
	}
}

func (t *translator) emit(s set) shape {
	t.out.WriteString(s.String())
	return shape{least: 1}
}

func (t *translator) anchor(usual, multiline string) shape {
	if t.flags&Multiline != 0 {
		usual = multiline
	}
	t.out.WriteString(usual)
	return shape{isAnchor: true}
}

// cased returns the characters that match the range under the flags.
func (t *translator) cased(low, high rune) set {
	s := set{{low, high}}
	if t.flags&IgnoreCase == 0 {
		return s
	}
	t.foldsCase = true
	if high >= utf8.RuneSelf && (low != high || hasWideCase(low)) {
		t.fail("letters beyond ASCII that ignore case")
	}
	return s.bothCases()
}

func (t *translator) group() shape {
	outer, number, opening := t.flags, 0, "(?:"
	switch start := t.rest; {
	case t.take("?P="):
		return t.reference(t.names[t.name(")")])
	case t.take("?P<"):
		name := t.name(">")
		if t.names[name] != 0 {
			t.fail("a group name twice")
		}
		t.names[name] = t.groups + 1
		fallthrough
	case !strings.HasPrefix(start, "?"):
		t.groups++
		number, opening = t.groups, "("
	case t.take("?="), t.take("?!"), t.take("?<="), t.take("?<!"):
		return t.lookAround(start[:len(start)-len(t.rest)])
	default:
		t.scopedFlags()
	}
	s := t.body(opening)
	t.flags, t.closed[number] = outer, number > 0
	s.captures = s.captures || number > 0
	return s
}

func (t *translator) scopedFlags() {
	t.take("?")
	on, off := t.flagLetters("ims"), Flags(0)
	negated := t.take("-")
	if negated {
		off = t.flagLetters("ims")
	}
	if !t.take(":") || on&off != 0 || negated && off == 0 {
		t.fail("an unknown kind of group, or flags that are not at its start")
	}
	t.flags = t.flags&^off | on
}

func (t *translator) body(opening string) shape {
	t.depth++
	if t.depth > deepestGroup {
		t.fail("groups nested too deeply")
	}
	t.out.WriteString(opening)
	s := t.alternatives()
	if !t.take(")") {
		t.fail("an unbalanced parenthesis")
	}
	t.out.WriteByte(')')
	t.depth--
	return s
}

func (t *translator) lookAround(kind string) shape {
	behind := kind[1] == '<'
	if behind {
		t.behind++
		defer func() { t.behind-- }()
	}
	s := t.body("(" + kind)
	if behind && (s.varies || s.least > mostRepeats) {
		t.fail("a look-behind of no fixed width")
	}
	if s.captures && kind != "?=" {
		t.fail("a group in a look-behind or a negative look-ahead")
	}
	return shape{captures: s.captures, optional: s.optional, isAnchor: true}
}

func (t *translator) name(closing string) string {
	name := t.run("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")
	if name == "" || isDigit(name[0]) || !t.take(closing) {
		t.fail("a bad group name")
	}
	return name
}

func (t *translator) reference(group int) shape {
	if !t.closed[group] || t.flags&IgnoreCase != 0 || t.behind > 0 {
		t.fail("a bad or unsupported reference to a group")
	}
	t.hasReference = true
	fmt.Fprintf(&t.out, `(?:\k<%d>)`, group)
	return shape{varies: true}
}
