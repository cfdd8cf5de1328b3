package yaml

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

func isBreak(r rune) bool { return r == '\n' || r == '\r' || isFoldedBreak(r) }

// isFoldedBreak is isBreak within single quotes, where PyYAML passes "\r" by.
func isFoldedBreak(r rune) bool { return r == '\n' || r == 0x85 || r == 0x2028 || r == 0x2029 }

func isPrintable(r rune) bool {
	return r == '\n' || r >= ' ' && r <= '~' || r >= 0xa0 && r <= 0xfffd && r != 0xfeff
}

func needsNoEscape(r rune) bool { return isPrintable(r) && !isBreak(r) }

// The styles that can hold a text.
type styles struct{ flowPlain, blockPlain, single, literal bool }

func stylesFor(s string) styles {
	if s == "" {
		return styles{single: true}
	}
	var broken, spaceAfterBreak bool
	previous := rune(0)
	for _, r := range s {
		if !isPrintable(r) || previous == ' ' && isBreak(r) {
			return styles{}
		}
		broken = broken || isBreak(r)
		spaceAfterBreak = spaceAfterBreak || r == ' ' && isBreak(previous)
		previous = r
	}
	padded := s + " "
	plain := !broken && previous != ' ' &&
		!oneOf(s[0], " #,[]{}&*!|>'\"%@`") &&
		padded[:2] != "? " && padded[:2] != "- " &&
		!strings.HasPrefix(s, "---") && !strings.HasPrefix(s, "...") &&
		!strings.Contains(padded, ": ") && !strings.Contains(s, " #")
	return styles{plain && !strings.ContainsAny(s, ",?[]{}:"), plain, !spaceAfterBreak, previous != ' '}
}

func (e *emitter) scalar(n *node, isKey bool) {
	can, inFlow := stylesFor(n.text), e.flowDepth > 0
	if n.kind == binaryScalar {
		e.word("!!binary")
	}
	switch {
	case n.kind == plainScalar && (can.flowPlain || can.blockPlain && !inFlow):
		e.word("")
		e.folded(n.text, !isKey)
	case n.kind <= quotedScalar && can.single:
		e.singleQuoted(n.text, !isKey)
	case n.kind >= literalScalar && can.literal && !inFlow && !isKey:
		e.literal(n.text)
	default:
		e.doubleQuoted(n.text, !isKey, needsNoEscape)
	}
}

// foldsAt reports whether the character at i is a space that ends a long line.
func (e *emitter) foldsAt(s string, i int) bool {
	return s[i] == ' ' && e.column > e.width && i > 0 && i < len(s)-1 && s[i-1] != ' '
}

// folded writes plain or single-quoted text, in which one line break reads as a space.
func (e *emitter) folded(s string, mayFold bool) {
	afterBreak := false
	for i, r := range s {
		switch {
		case mayFold && e.foldsAt(s, i) && s[i+1] != ' ':
			e.freshLine()
		case isFoldedBreak(r):
			if !afterBreak && r == '\n' {
				e.lineBreak()
			}
			e.keepBreak(r)
		default:
			if afterBreak {
				e.freshLine()
			}
			e.char(r)
		}
		afterBreak = isFoldedBreak(r)
	}
	if afterBreak {
		e.freshLine()
	}
}

func (e *emitter) char(r rune) {
	e.out.WriteRune(r)
	e.column++
	e.spaced, e.margin = false, false
}

func (e *emitter) keepBreak(r rune) {
	e.out.WriteRune(r)
	e.column, e.spaced, e.margin = 0, true, true
}

func (e *emitter) singleQuoted(s string, mayFold bool) {
	e.word("'")
	e.folded(strings.ReplaceAll(s, "'", "''"), mayFold)
	e.attach("'")
}

func (e *emitter) doubleQuoted(s string, mayFold bool, bare func(rune) bool) {
	e.word(`"`)
	for i, r := range s {
		switch {
		case r == '"' || r == '\\' || !bare(r):
			e.attach(escape(r))
		case mayFold && e.foldsAt(s, i):
			e.freshLine()
			if s[i+1] == ' ' {
				e.attach(`\`)
			}
		default:
			e.char(r)
		}
	}
	e.attach(`"`)
}

var namedEscapes = map[rune]string{
	0: `\0`, '\a': `\a`, '\b': `\b`, '\t': `\t`, '\n': `\n`, '\v': `\v`, '\f': `\f`, '\r': `\r`, 0x1b: `\e`,
	'"': `\"`, '\\': `\\`, 0x85: `\N`, 0xa0: `\_`, 0x2028: `\L`, 0x2029: `\P`,
}

func escape(r rune) string {
	switch named := namedEscapes[r]; {
	case named != "":
		return named
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

func (e *emitter) literal(s string) {
	e.word("|")
	if first, _ := utf8.DecodeRuneInString(s); first == ' ' || isBreak(first) {
		e.attach("2")
	}
	last, width := utf8.DecodeLastRuneInString(s)
	if before, _ := utf8.DecodeLastRuneInString(s[:len(s)-width]); !isBreak(last) {
		e.attach("-")
	} else if isBreak(before) {
		e.attach("+")
	}
	e.keepBreak('\n')
	for _, r := range s {
		if isBreak(r) {
			e.keepBreak(r)
			continue
		}
		if e.column == 0 {
			e.freshLine()
		}
		e.char(r)
	}
}
