package value

import (
	"cmp"
	"slices"
	"unicode"
)

// IsSpace is Python's str.isspace for one character.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// SortedEntries returns a copy of d's entries in the order of their keys. It
// fails where Compare does.
func SortedEntries(d *Dict) ([]Entry, error) {
	var failure error
	entries := slices.Clone(d.Entries())
	slices.SortFunc(entries, func(a, b Entry) int {
		order, err := Compare(a.Key, b.Key)
		failure = cmp.Or(failure, err)
		return order
	})
	return entries, failure
}
