package pyre

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Each of controls is written as a backslash and the letter at its place.
const (
	controls       = "\a\b\f\n\r\t\v"
	controlLetters = "abfnrtv"
)

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// escape reads what follows a backslash outside a class.
func (t *translator) escape() shape {
	switch {
	case t.take("A"):
		return t.anchor(`\A`, `\A`)
	case t.take("Z"):
		return t.anchor(`\z`, `\z`)
	case t.take("b"):
		return t.boundary(`(?:(?<=%[1]s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))`)
	case t.take("B"):
		t.hasNonBoundary = true
		return t.boundary(`(?:(?<=%[1]s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))`)
	case t.rest != "" && t.rest[0] != '0' && isDigit(t.rest[0]):
		digits := t.run("0123456789")
		if len(digits) > 2 {
			t.fail("an octal escape")
		}
		group, _ := strconv.Atoi(digits)
		return t.reference(group)
	}
	c, category := t.escapedChar()
	if category != nil {
		return t.emit(category)
	}
	return t.emit(t.cased(c, c))
}

func (t *translator) boundary(form string) shape {
	fmt.Fprintf(&t.out, form, t.category('w'))
	return shape{isAnchor: true}
}

// escapedChar reads an escape that means the same in and outside a class.
func (t *translator) escapedChar() (rune, set) {
	c := t.next()
	switch control := strings.IndexRune(controlLetters, c); {
	case control >= 0:
		return rune(controls[control]), nil
	case strings.ContainsRune("dDsSwW", c):
		return 0, t.category(byte(c))
	case strings.ContainsRune("xuU", c):
		return t.hexChar(2 << strings.IndexRune("xuU", c)), nil
	case c < utf8.RuneSelf && (isLetter(byte(c)) || isDigit(byte(c))):
		t.fail("a bad or unsupported escape")
	}
	return c, nil
}

func (t *translator) hexChar(digits int) rune {
	n, err := strconv.ParseUint(t.rest[:min(digits, len(t.rest))], 16, 31)
	if err != nil || len(t.rest) < digits || !utf8.ValidRune(rune(n)) {
		t.fail("a bad escape")
		return 0
	}
	t.rest = t.rest[digits:]
	return rune(n)
}

// class reads what follows "[".
func (t *translator) class() set {
	negated := t.take("^")
	var s set
	for t.err == nil && (s == nil || !t.take("]")) {
		low, category := t.classMember()
		high := low
		if !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			var other set
			high, other = t.classMember()
			if category != nil || other != nil || high < low {
				t.fail("a bad range of characters")
			}
		}
		if category == nil {
			category = t.cased(low, high)
		}
		s = append(s, category...)
	}
	if negated {
		return s.complement()
	}
	return s
}

func (t *translator) classMember() (rune, set) {
	if t.take(`\`) {
		return t.escapedChar()
	}
	return t.next(), nil
}
