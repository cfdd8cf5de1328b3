// Package pystr has the algorithms of Python's str that Go's strings lacks.
// Where a result would depend on Python's version, it returns an error.
package pystr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// Strip is s.strip().
func Strip(s string) string { return strings.TrimFunc(s, value.IsSpace) }

// Len is len(s).
func Len(s string) int { return utf8.RuneCountInString(s) }

// Offset returns where character number i starts, or len(s).
func Offset(s string, i int) int {
	for offset := range s {
		if i == 0 {
			return offset
		}
		i--
	}
	return len(s)
}

// Fields is s.split(None, limit).
func Fields(s string, limit int) []string {
	if limit < 0 {
		return strings.FieldsFunc(s, value.IsSpace)
	}
	var parts []string
	for s = strings.TrimLeftFunc(s, value.IsSpace); s != ""; s = strings.TrimLeftFunc(s, value.IsSpace) {
		end := strings.IndexFunc(s, value.IsSpace)
		if end < 0 || len(parts) == limit {
			end = len(s)
		}
		parts, s = append(parts, s[:end]), s[end:]
	}
	return parts
}

// Split is s.split(sep, limit), where an empty sep stands for None.
func Split(s, sep string, limit int) []string {
	switch {
	case sep == "":
		return Fields(s, limit)
	case limit < 0 || limit >= len(s):
		return strings.Split(s, sep)
	}
	return strings.SplitN(s, sep, limit+1)
}

// RSplit is Split from the right.
func RSplit(s, sep string, limit int) []string {
	parts := Split(Reverse(s), Reverse(sep), limit)
	slices.Reverse(parts)
	for i, part := range parts {
		parts[i] = Reverse(part)
	}
	return parts
}

// Reverse is s[::-1].
func Reverse(s string) string {
	chars := []rune(s)
	slices.Reverse(chars)
	return string(chars)
}

func endsLine(c rune) bool {
	return c >= '\n' && c <= '\r' || c >= 0x1c && c <= 0x1e || c == 0x85 || c == 0x2028 || c == 0x2029
}

// CutLine splits s after its first line, whose ending is returned apart.
func CutLine(s string) (line, ending, rest string) {
	i := strings.IndexFunc(s, endsLine)
	if i < 0 {
		return s, "", ""
	}
	_, size := utf8.DecodeRuneInString(s[i:])
	if strings.HasPrefix(s[i:], "\r\n") {
		size = 2
	}
	return s[:i], s[i : i+size], s[i+size:]
}

// Lines is s.splitlines(keepEnds).
func Lines(s string, keepEnds bool) []string {
	var lines []string
	for s != "" {
		line, ending, rest := CutLine(s)
		if keepEnds {
			line = s[:len(line)+len(ending)]
		}
		lines, s = append(lines, line), rest
	}
	return lines
}
