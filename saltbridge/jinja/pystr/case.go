package pystr

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// ErrCase is for letters such as ß and Σ, whose case is not one letter for another.
var ErrCase = errors.New("the case of this letter is left to Salt")

// SimpleCase reports whether Go and Python agree on the case of all of s.
func SimpleCase(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool {
		switch {
		case c < utf8.RuneSelf:
			return false
		case c >= 'À' && c <= 'ž':
			return strings.ContainsRune("ßİıĸŉ", c)
		case c >= 'Ѐ' && c <= 'џ':
			return false
		}
		return !value.Settled(c) || unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Lm, unicode.Other_Lowercase, unicode.Other_Uppercase)
	})
}

func isCased(c rune) bool { return unicode.IsUpper(c) || unicode.IsLower(c) }

// The functions below hold for a text that has SimpleCase.

// Capitalize is s.capitalize().
func Capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:size]) + strings.ToLower(s[size:])
}

// Title is s.title().
func Title(s string) string { return TitleAfter(s, func(c rune) bool { return !isCased(c) }) }

// TitleAfter has capitals at the start and after each break, and none elsewhere.
func TitleAfter(s string, isBreak func(rune) bool) string {
	starts := true
	return strings.Map(func(c rune) rune {
		upper := starts
		if starts = isBreak(c); upper {
			return unicode.ToUpper(c)
		}
		return unicode.ToLower(c)
	}, s)
}

// SwapCase is s.swapcase().
func SwapCase(s string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsUpper(c) {
			return unicode.ToLower(c)
		}
		return unicode.ToUpper(c)
	}, s)
}

// IsLower is s.islower().
func IsLower(s string) bool { return strings.ContainsFunc(s, isCased) && s == strings.ToLower(s) }

// IsUpper is s.isupper().
func IsUpper(s string) bool { return strings.ContainsFunc(s, isCased) && s == strings.ToUpper(s) }

// IsTitle is s.istitle().
func IsTitle(s string) bool { return strings.ContainsFunc(s, isCased) && s == Title(s) }
