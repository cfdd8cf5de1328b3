package value

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// IsSpace is Python's str.isspace for one character.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// Settled reports whether every Python that Salt runs on knows the character.
func Settled(c rune) bool {
	return c < utf8.RuneSelf || unicode.Is(rangetable.Assigned("13.0.0"), c)
}
