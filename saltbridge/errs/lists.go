package errs

import (
	"fmt"
	"strings"
)

// FirstFew shortens a long list of notes, and says how many it left out.
func FirstFew(notes []string) []string {
	const few = 5
	if len(notes) <= few+1 {
		return notes
	}
	return append(notes[:few], fmt.Sprintf("and %d more like these", len(notes)-few))
}

// FirstAndMore names the first of items, and counts the rest.
func FirstAndMore(items []string) string {
	if len(items) == 1 {
		return items[0]
	}
	return fmt.Sprintf("%s and %d more", items[0], len(items)-1)
}

// ShellWords is ShellWord for several words.
func ShellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// FileAndLine returns FILE:LINE, or the file alone for line 0.
func FileAndLine(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}
