package pystr

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"pillard/saltbridge/value"
)

// ErrCase is for a text that fails KnownCase.
var ErrCase = errors.New("the case of this letter is left to Salt")

// IsASCII is s.isascii().
func IsASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// KnownCase reports whether the functions below agree on s with every Python that Salt runs on.
func KnownCase(s string) bool {
	if IsASCII(s) {
		return true
	}
	// Σ ends a word as ς, and Python looks past marks and some punctuation to see if it does.
	plain := func(c rune) bool {
		return c == utf8.RuneError || unicode.In(c, unicode.Lu, unicode.Ll, unicode.Nd, unicode.White_Space) || strings.ContainsRune("-_,", c)
	}
	for i, c := range s {
		// Later versions of Unicode changed these few.
		if !value.Settled(c) || strings.ContainsRune("\u019b\u0264\u0295\u10fc\uab69", c) {
			return false
		}
		if before, after := around(s, i); c == 'Σ' && (!plain(before) || !plain(after)) {
			return false
		}
	}
	return true
}

func around(s string, i int) (before, after rune) {
	before, _ = utf8.DecodeLastRuneInString(s[:i])
	_, size := utf8.DecodeRuneInString(s[i:])
	after, _ = utf8.DecodeRuneInString(s[i+size:])
	return before, after
}

func isLower(c rune) bool { return unicode.IsLower(c) || unicode.Is(unicode.Other_Lowercase, c) }

func isUpper(c rune) bool { return unicode.IsUpper(c) || unicode.Is(unicode.Other_Uppercase, c) }

func isCased(c rune) bool { return isLower(c) || isUpper(c) || unicode.IsTitle(c) }

type letterCase int

const (
	lower letterCase = iota
	upper
	title
	same
)

// recase gives each letter the case that choose picks, knowing the character before.
func recase(s string, choose func(i int, c, before rune) letterCase) string {
	var casers []cases.Caser
	var out strings.Builder
	out.Grow(len(s))
	for i, c := range s {
		before, after := around(s, i)
		switch to := choose(i, c, before); {
		case c < utf8.RuneSelf && to == lower:
			out.WriteRune(unicode.ToLower(c))
		case c < utf8.RuneSelf:
			out.WriteRune(unicode.ToUpper(c))
		case c == 'Σ' && to == lower && isCased(before) && !isCased(after):
			out.WriteRune('ς')
		case to == same || !isCased(c) || to == lower && isLower(c):
			out.WriteRune(c)
		default:
			// One letter may become several, as ß does.
			if casers == nil {
				casers = []cases.Caser{cases.Lower(language.Und), cases.Upper(language.Und), cases.Title(language.Und)}
			}
			out.WriteString(casers[to].String(string(c)))
		}
	}
	return out.String()
}

// Lower is s.lower().
func Lower(s string) string {
	if IsASCII(s) {
		return strings.ToLower(s)
	}
	return recase(s, func(int, rune, rune) letterCase { return lower })
}

// Upper is s.upper().
func Upper(s string) string {
	if IsASCII(s) {
		return strings.ToUpper(s)
	}
	return recase(s, func(int, rune, rune) letterCase { return upper })
}

// Capitalize is s.capitalize().
func Capitalize(s string) string {
	return recase(s, func(i int, _, _ rune) letterCase {
		if i == 0 {
			return title
		}
		return lower
	})
}

// Title is s.title().
func Title(s string) string {
	return recase(s, func(_ int, _, before rune) letterCase {
		if isCased(before) {
			return lower
		}
		return title
	})
}

// SwapCase is s.swapcase().
func SwapCase(s string) string {
	return recase(s, func(_ int, c, _ rune) letterCase {
		switch {
		case isUpper(c):
			return lower
		case isLower(c):
			return upper
		}
		return same
	})
}

// IsLower is s.islower().
func IsLower(s string) bool { return only(s, isLower) }

// IsUpper is s.isupper().
func IsUpper(s string) bool { return only(s, isUpper) }

func only(s string, in func(rune) bool) bool {
	return strings.ContainsFunc(s, in) && !strings.ContainsFunc(s, func(c rune) bool { return isCased(c) && !in(c) })
}

// IsTitle is s.istitle().
func IsTitle(s string) bool {
	inWord := false
	for _, c := range s {
		if isCased(c) && isLower(c) != inWord {
			return false
		}
		inWord = isCased(c)
	}
	return strings.ContainsFunc(s, isCased)
}
