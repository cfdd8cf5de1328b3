package crossref

import (
	"regexp"
	"strings"
)

var (
	comment = regexp.MustCompile(`(?s)\{#.*?#\}`)
	// A mention is a call up to its key and, unless brackets stand between, its set.
	mention = regexp.MustCompile(`pillard(?:\.ref['"]\s*\]|\.ref\b)(?:\s*\(\s*` + quoted + `\s*(?:\)|,(?:[^()]*?\bset\s*=\s*` + quoted + `\s*[,)]|([^()]*)\))))?`)
)

const quoted = `('[^'\\]*'|"[^"\\]*")`

// Scan returns the references that a file's text spells out, whichever minions get them. One whose
// key or set is computed has only its file and line, and only a compile can tell the rest.
func Scan(file, text string) (refs []*Ref) {
	if !strings.Contains(text, Function) {
		return nil
	}
	text = comment.ReplaceAllStringFunc(text, func(c string) string { return strings.Repeat("\n", strings.Count(c, "\n")) })
	line, counted := 1, 0
	for _, at := range mention.FindAllStringSubmatchIndex(text, -1) {
		line, counted = line+strings.Count(text[counted:at[0]], "\n"), at[0]
		r := &Ref{File: file, Line: line}
		if at[2] >= 0 && (at[6] < 0 || !strings.Contains(text[at[6]:at[7]], "set") && !strings.Contains(text[at[6]:at[7]], "**")) {
			r.Key = text[at[2]+1 : at[3]-1]
		}
		if at[4] >= 0 {
			r.Set = text[at[4]+1 : at[5]-1]
		}
		refs = append(refs, r)
	}
	return refs
}
