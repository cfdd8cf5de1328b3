package pyre

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// A match may take as long as the lengths of the name and the pattern multiplied.
const mostGlobWork = 1 << 24

// Fnmatch is fnmatch.fnmatch on Linux: case counts, "*" crosses any character,
// and a backslash is ordinary.
func Fnmatch(name, pattern string) (bool, error) {
	if !utf8.ValidString(name) || !utf8.ValidString(pattern) {
		return false, errors.New("a glob or its text is not UTF-8")
	}
	if len(name)*len(pattern) > mostGlobWork {
		return false, errors.New("a glob and its text are too long")
	}
	var retryName, retryPattern string
	starred := false
	for name != "" {
		if strings.HasPrefix(pattern, "*") {
			pattern = pattern[1:]
			if pattern == "" {
				return true, nil
			}
			starred, retryName, retryPattern = true, name, pattern
			continue
		}
		c, width := utf8.DecodeRuneInString(name)
		matched, rest, err := matchChar(c, pattern)
		switch {
		case err != nil:
			return false, err
		case matched:
			name, pattern = name[width:], rest
		case !starred:
			return false, nil
		default:
			_, width = utf8.DecodeRuneInString(retryName)
			retryName = retryName[width:]
			name, pattern = retryName, retryPattern
		}
	}
	return strings.Trim(pattern, "*") == "", nil
}

// matchChar holds c against the pattern's first element, and returns what follows that.
func matchChar(c rune, pattern string) (matched bool, rest string, err error) {
	first, width := utf8.DecodeRuneInString(pattern)
	if first == '[' {
		members, negated := strings.CutPrefix(pattern[1:], "!")
		// A "]" that comes first is a member.
		if end := strings.IndexByte(members[min(1, len(members)):], ']') + 1; end > 0 {
			matched, err = inBrackets(c, []rune(members[:end]))
			return matched != negated, members[end+1:], err
		}
	}
	return width > 0 && (first == '?' || first == c), pattern[width:], nil
}

func inBrackets(c rune, members []rune) (bool, error) {
	found := false
	for i := 0; i < len(members); i++ {
		low := members[i]
		if i+2 < len(members) && members[i+1] == '-' {
			i += 2
		}
		if members[i] < low {
			return false, errors.New("a glob has a range that runs backwards")
		}
		found = found || low <= c && c <= members[i]
	}
	return found, nil
}
