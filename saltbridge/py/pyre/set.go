package pyre

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A set is some characters. Spelling each class out leaves nothing to
// regexp2's ideas of words, spaces and case.
type set []span

type span struct{ low, high rune }

func one(c rune) set { return set{{c, c}} }

// tidy sorts the spans and joins those that touch.
func (s set) tidy() set {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	var out set
	for _, next := range s {
		if last := len(out) - 1; last >= 0 && next.low <= out[last].high+1 {
			out[last].high = max(out[last].high, next.high)
		} else {
			out = append(out, next)
		}
	}
	return out
}

func (s set) complement() set {
	var out set
	from := rune(0)
	for _, next := range s.tidy() {
		if next.low > from {
			out = append(out, span{from, next.low - 1})
		}
		from = next.high + 1
	}
	if from <= unicode.MaxRune {
		out = append(out, span{from, unicode.MaxRune})
	}
	return out
}

// bothCases adds the other case of each ASCII letter.
func (s set) bothCases() set {
	for _, next := range s {
		for _, first := range []rune{'a', 'A'} {
			if low, high := max(next.low, first), min(next.high, first+25); low <= high {
				s = append(s, span{low ^ 0x20, high ^ 0x20})
			}
		}
	}
	return s
}

// hasWideCase reports whether c is beyond ASCII and may have another case.
func hasWideCase(c rune) bool {
	return c >= utf8.RuneSelf && (unicode.SimpleFold(c) != c || unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt))
}

// String is the set in regexp2's syntax.
func (s set) String() string {
	s = s.tidy()
	if len(s) == 0 {
		return "(?:(?!))"
	}
	if len(s) == 1 && s[0].low == s[0].high {
		return spell(s[0].low)
	}
	var out strings.Builder
	for _, next := range s {
		out.WriteString(spell(next.low) + "-" + spell(next.high))
	}
	return "[" + out.String() + "]"
}

func spell(c rune) string {
	if c > 0xffff || c < utf8.RuneSelf && isLetter(byte(c)) {
		return string(c)
	}
	return fmt.Sprintf(`\u%04X`, c)
}

func setOf(tables ...*unicode.RangeTable) set {
	var s set
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for c := low; c <= high; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return s
}

// category returns \d, \s or \w, or for a capital letter its complement.
func (t *translator) category(letter byte) set {
	wide := t.wide && t.flags&asciiOnly == 0
	var s set
	switch letter | 0x20 {
	case 'd':
		s = (set{{'0', '9'}})
		if wide {
			s = setOf(unicode.Nd)
		}
	case 'w':
		s = (set{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}})
		if wide {
			s = append(s, setOf(unicode.L, unicode.N)...)
		}
	default:
		s = (set{{'\t', '\r'}, {' ', ' '}})
		if t.flags&asciiOnly == 0 {
			s = append(setOf(unicode.White_Space), span{0x1c, 0x1f})
		}
	}
	if letter < 'a' {
		return s.complement()
	}
	return s
}
