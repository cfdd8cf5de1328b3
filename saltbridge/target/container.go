package target

import (
	"errors"
	"strings"
)

// container stands for matching the repr of a list or dict, which depends on
// its class in Salt. It decides only that a pattern can't match any such text.
func (s *search) container(pattern string) bool {
	literal := pattern
	if s.style == "pcre" {
		literal = leadingLiteral(pattern)
	} else if i := strings.IndexAny(pattern, "*?["); i >= 0 {
		literal = pattern[:i]
	}
	for _, opening := range []string{"{", "[", "(", "ordereddict(", "hashableordereddict("} {
		if strings.HasPrefix(opening, literal) || strings.HasPrefix(literal, opening) {
			return s.failed(errors.New("a pattern is held against the text of a list or dict"))
		}
	}
	return false
}

// leadingLiteral returns text with which every match of a regular expression begins.
func leadingLiteral(pattern string) string {
	pattern = strings.TrimPrefix(pattern, "^")
	end := strings.IndexAny(pattern, `.^$*+?{[\(`)
	switch {
	case mayBranch(pattern):
		return ""
	case end < 0:
		return pattern
	case strings.ContainsAny(pattern[end:end+1], "*?{"):
		end = max(end-1, 0)
	}
	return pattern[:end]
}

// mayBranch reports whether a regular expression may have a | outside all groups.
func mayBranch(pattern string) bool {
	// Parentheses mean nothing in a class, in a comment or after a backslash.
	if strings.ContainsAny(pattern, `[#`) || strings.Contains(pattern, `\(`) || strings.Contains(pattern, `\)`) {
		return strings.Contains(pattern, "|")
	}
	depth := 0
	for _, c := range pattern {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|' && depth == 0:
			return true
		}
	}
	return false
}
