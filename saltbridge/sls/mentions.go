package sls

import (
	"regexp"
	"slices"
	"strings"

	"pillard/saltbridge/py/pyre"
)

// This file reads, without rendering, which other files a file might use. It errs on the
// side of too many: whatever Jinja computes in a name may be anything.

// A TreeFile is a file below a root.
type TreeFile struct {
	Root, Name string
	Text       func() string
}

// Path returns the name that a Result has for the file.
func (f TreeFile) Path() string { return strings.TrimSuffix(f.Root, "/") + "/" + f.Name }

// Reach returns the files that match patterns, and those that they mention at any remove, in the order of all.
func Reach(all []TreeFile, patterns []string) []TreeFile {
	reached, tried := make([]bool, len(all)), map[string]bool{}
	for queue := slices.Clone(patterns); len(queue) > 0 && !tried["*"]; queue = queue[1:] {
		pattern := queue[0]
		if tried[pattern] {
			continue
		}
		tried[pattern] = true
		for i, f := range all {
			if !reached[i] && (matchesPath(f.Name, pattern) || pattern[0] == '/' && matchesPath(f.Path(), pattern)) {
				reached[i], queue = true, append(queue, Mentions(f.Text())...)
			}
		}
	}
	var found []TreeFile
	for i, f := range all {
		if reached[i] {
			found = append(found, f)
		}
	}
	return found
}

func matchesPath(name, pattern string) bool {
	if !strings.ContainsAny(pattern, wildcards) {
		return name == pattern
	}
	matched, err := pyre.Fnmatch(name, pattern)
	return matched || err != nil
}

var (
	jinjaComment = regexp.MustCompile(`(?s)\{#.*?#\}`)
	jinjaValue   = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	jinjaTag     = regexp.MustCompile(`(?s)\{%.*?%\}`)
	importTag    = regexp.MustCompile(`(?s)\{%[-+]?\s*(?:import\w*|from|include|extends)\b(.*?)(?:\s(?:as|import|ignore|with|without)\s|[-+]?%\})`)
	fileCall     = regexp.MustCompile(`\b(?:slsutil\.renderer|cp\.get_\w+|file\.\w*(?:read|exists|find|hash|grep|search)\w*|pillar\.file_exists|jinja\.\w+|defaults\.get)\b['"\]\s]*\(([^,)]*)`)
	quotedText   = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	formatField  = regexp.MustCompile(`\{\w*\}|%(?:\(\w+\))?[sd]`)
	manyStars    = regexp.MustCompile(`[*/]*\*[*/]*`)
	includeKey   = regexp.MustCompile(`(?m)(?:^|[\s{,])['"]?include['"]?\s*:`)
	// In another language, these words may mean that the file reads others.
	readsFiles = regexp.MustCompile(`include|open\(|pillar_roots|__file__|import_|slsutil|\b(?:cp|file)\.`)
	otherPipe  = regexp.MustCompile(`^#!(?:[^\n]*\|)?\s*(?:py|mako|wempy|genshi|cheetah)`)
	nameInList = regexp.MustCompile(`[\w.*?/@+-]+(?:\[[\w!-]+\][\w.*?/@+-]*)*`)
)

// Mentions returns patterns for the files that an SLS file or a template might import,
// read or include. A pattern is for fnmatch, and is relative to a root unless it is absolute.
func Mentions(text string) []string {
	if otherPipe.MatchString(text) && readsFiles.MatchString(text) || strings.Contains(text, "#jinja2:") && strings.Contains(text, "_start_string") {
		return []string{"*"}
	}
	text = jinjaComment.ReplaceAllString(text, "")
	var patterns []string
	for _, found := range slices.Concat(importTag.FindAllStringSubmatch(text, -1), fileCall.FindAllStringSubmatch(text, -1)) {
		patterns = append(patterns, pathPatterns(strings.TrimSpace(found[1]))...)
	}
	for _, at := range includeKey.FindAllStringIndex(text, -1) {
		patterns = append(patterns, wordPatterns(blockAfter(text[at[1]:]))...)
	}
	return patterns
}

// TopMentions is Mentions for a top file, in which any word may be an SLS name.
func TopMentions(text string) []string {
	patterns := Mentions(text)
	text = jinjaTag.ReplaceAllString(jinjaComment.ReplaceAllString(text, ""), "")
	for line := range strings.Lines(jinjaValue.ReplaceAllString(text, "*")) {
		line, _, _ = strings.Cut(line, "#")
		if item, isItem := strings.CutPrefix(strings.TrimSpace(line), "- "); isItem {
			patterns = append(patterns, wordPatterns(item)...)
		} else if !strings.HasSuffix(item, ":") {
			// Only what follows a target can be a name.
			patterns = append(patterns, wordPatterns(topTargetKey.ReplaceAllString(item, ""))...)
		}
	}
	return patterns
}

var topTargetKey = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s,\[\]{}]+)\s*:\s`)

// pathPatterns reads a Jinja expression that gives a path, or a list of them.
func pathPatterns(expression string) []string {
	literals := quotedText.FindAllString(expression, -1)
	rest := quotedText.ReplaceAllString(expression, "'")
	var names []string
	switch {
	case len(literals) > 0 && strings.Trim(rest, "'[], \n") == "":
		for _, literal := range literals {
			names = append(names, literal[1:len(literal)-1])
		}
	case len(literals) > 0 && (strings.HasPrefix(rest, "'.format(") || strings.HasPrefix(rest, "' % ")):
		names = []string{formatField.ReplaceAllString(literals[0][1:len(literals[0])-1], "*")}
	case strings.HasSuffix(rest, "'") && strings.ContainsAny(rest, "~+") && !strings.Contains(rest, " if ") && !strings.Contains(rest, " or "):
		last := literals[len(literals)-1]
		names = []string{"*" + last[1:len(last)-1]}
	default:
		return []string{"*"}
	}
	for i, name := range names {
		if at := strings.LastIndex(name, "./"); at >= 0 {
			name = "*" + name[at+2:]
		}
		names[i] = manyStars.ReplaceAllString(strings.ReplaceAll(strings.ReplaceAll(name, "[", "?"), "//", "/"), "*")
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// blockAfter returns the rest of a line, and the lines up to the next top-level key.
func blockAfter(text string) string {
	var block strings.Builder
	text = jinjaValue.ReplaceAllString(jinjaTag.ReplaceAllString(text, ""), "*")
	for line := range strings.Lines(text) {
		if block.Len() > 0 && !strings.ContainsAny(line[:1], " \t\r\n-#*") {
			break
		}
		line, _, _ = strings.Cut(line, "#")
		block.WriteString(line + "\n")
	}
	return block.String()
}

// wordPatterns takes each word of a text for an SLS name.
func wordPatterns(text string) (patterns []string) {
	for _, name := range nameInList.FindAllString(text, -1) {
		if name != "-" {
			patterns = append(patterns, NamePatterns(name)...)
		}
	}
	return patterns
}

// NamePatterns gives the files that an SLS name or pattern may mean, wherever it is included from.
func NamePatterns(name string) []string {
	stem := strings.ReplaceAll(strings.Trim(name, "./"), ".", "/")
	switch {
	case stem == "":
		return []string{"*init.sls"}
	case name[0] == '.':
		stem = "*" + stem
	}
	return []string{stem + ".sls", stem + "/init.sls"}
}
