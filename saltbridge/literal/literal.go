// Package literal finds the values that are written out in an SLS file, says
// which of them look like secrets, and replaces one without touching the rest.
//
// It reads the file's text and renders nothing, so it also sees the branches
// that no minion takes.
package literal

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// A Literal is one scalar of a file that no Jinja computes.
type Literal struct {
	// Path holds the keys and list positions that lead to it, as they are written.
	Path []string
	Line int
	// Value is as YAML reads it, so a GPG message is still encrypted.
	Value value.Secret

	// start and end are its place in the text, in bytes.
	start, end int
	// comment follows the first line of a block scalar.
	comment string
	// raw says that it stands between {% raw %} and {% endraw %}.
	raw bool
}

// Key returns the path as pillar.get takes it.
func (l Literal) Key() string { return strings.Join(l.Path, ":") }

// Encrypted reports whether the value holds a GPG message.
func (l Literal) Encrypted() bool {
	text, _ := l.Value.Reveal().(string)
	return strings.Contains(text, gpg.Begin)
}

// A top-level key begins a part of a file that YAML can read by itself.
var topLevelKey = regexp.MustCompile(`(?m)^[^\s#\-\[\]{}]`)

// Scan returns a file's literals in order. It leaves out any top-level key that
// is not YAML until Jinja has run, and all of a file that is in another language.
func Scan(text string) []Literal {
	pipe := pipeOf(text)
	if !pipe.has("yaml") && !pipe.has("json") {
		return nil
	}
	s := scanner{text: text, masked: newMask(text, pipe.has("jinja"))}
	s.lines = lineStarts(s.masked.text)
	if s.part(0, len(text)) {
		return s.found
	}
	from := 0
	for _, key := range topLevelKey.FindAllStringIndex(s.masked.text, -1) {
		s.part(from, key[0])
		from = key[0]
	}
	s.part(from, len(text))
	return s.found
}

type scanner struct {
	text   string
	masked mask
	// lines holds where each line starts, and firstLine counts those before the part being read.
	lines     []int
	firstLine int
	// last is the latest answer of offset, from which the next on a long line goes on.
	last  struct{ line, column, offset int }
	found []Literal
}

// These end a line in YAML.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func lineStarts(text string) []int {
	starts := []int{len(text) - len(strings.TrimPrefix(text, byteOrderMark))}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		starts = append(starts, at[1])
	}
	return starts
}

// part reads whole lines, and reports whether they are YAML.
func (s *scanner) part(from, to int) bool {
	for s.firstLine+1 < len(s.lines) && s.lines[s.firstLine] < from {
		s.firstLine++
	}
	var document goyaml.Node
	if goyaml.Unmarshal([]byte(s.masked.text[from:to]), &document) != nil {
		return false
	}
	for _, root := range document.Content {
		if root.Kind == goyaml.MappingNode {
			s.visit(root, nil, 0)
		}
	}
	return true
}

// visit takes the indentation of the list or dict that holds n.
func (s *scanner) visit(n *goyaml.Node, path []string, indent int) {
	path = path[:len(path):len(path)]
	switch n.Kind {
	case goyaml.MappingNode:
		for i := 0; i+1 < len(n.Content); i += 2 {
			key := n.Content[i]
			if indent = key.Column - 1; n.Line == n.Content[0].Line {
				// A key may follow a question mark.
				indent = n.Column - 1
			}
			s.visit(n.Content[i+1], append(path, s.keyText(key)), indent)
		}
	case goyaml.SequenceNode:
		if n.Anchor == "" {
			indent = n.Column - 1
		}
		for i, item := range n.Content {
			s.visit(item, append(path, strconv.Itoa(i)), indent)
		}
	case goyaml.ScalarNode:
		l, ok := s.span(n, indent)
		if !ok || s.masked.hasTag(l.start, l.end) {
			return
		}
		if v, err := typed(n); err == nil && v != nil {
			l.Path, l.Line, l.Value, l.raw = path, s.firstLine+n.Line, value.Conceal(v), s.masked.isRaw(l.start)
			s.found = append(s.found, l)
		}
	}
}

// keyText gives a key that Jinja computes with its tags.
func (s *scanner) keyText(key *goyaml.Node) string {
	if l, ok := s.span(key, 0); ok && s.masked.hasTag(l.start, l.end) {
		return strings.Trim(s.text[l.start:l.end], `"'`)
	}
	return key.Value
}

// typed reads a scalar as Salt does.
func typed(n *goyaml.Node) (value.Value, error) {
	text := n.Value
	switch {
	case n.Style&goyaml.TaggedStyle != 0:
		text = n.Tag + " " + strconv.Quote(text)
	case n.Style != 0 || strings.Contains(text, "\n"):
		return text, nil
	case len(text) > len("false") && unicode.IsLetter(rune(text[0])):
		// Most values are such words, and need no parser.
		return text, nil
	}
	v, err := yaml.Load("key: "+text, budget.New(context.Background(), budget.Defaults()))
	d, _ := v.(*value.Dict)
	v, _ = d.Get("key")
	return v, err
}

// offset turns a node's line and column, which counts characters, into bytes.
func (s *scanner) offset(n *goyaml.Node) int {
	line, text := s.firstLine+n.Line, s.masked.text
	if line > len(s.lines) {
		return len(text)
	}
	at := &s.last
	if at.line != line || at.column > n.Column {
		at.line, at.column, at.offset = line, 1, s.lines[line-1]
	}
	for ; at.column < n.Column; at.column++ {
		_, size := utf8.DecodeRuneInString(text[at.offset:])
		at.offset += size
	}
	return at.offset
}

var (
	anchorAndTag = regexp.MustCompile(`^(&\S+\s+)?(!\S*\s+)?`)
	quoted       = regexp.MustCompile(`(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	blockHeader  = regexp.MustCompile(`^[|>][-+]?([1-9]?)[-+]?([^\r\n]*)`)
)

// span finds a scalar's text. An anchor is no part of it, and a YAML tag is.
func (s *scanner) span(n *goyaml.Node, indent int) (l Literal, ok bool) {
	text := s.masked.text
	l.start = s.offset(n)
	lead := anchorAndTag.FindStringSubmatch(text[l.start:])
	l.start, l.end = l.start+len(lead[1]), l.start+len(lead[0])
	switch {
	case n.Style&(goyaml.SingleQuotedStyle|goyaml.DoubleQuotedStyle) != 0:
		size := len(quoted.FindString(text[l.end:]))
		l.end += size
		return l, size > 0
	case n.Style&(goyaml.LiteralStyle|goyaml.FoldedStyle) != 0:
		header := blockHeader.FindStringSubmatch(text[l.end:])
		if header == nil {
			return l, false
		}
		given, _ := strconv.Atoi(header[1])
		l.comment = strings.TrimRight(header[2], " \t")
		l.end = s.blockEnd(l.end+len(header[0]), indent, given)
		return l, true
	}
	for word := range strings.FieldsFuncSeq(n.Value, isSpace) {
		rest, found := strings.CutPrefix(strings.TrimLeftFunc(text[l.end:], isSpace), word)
		if !found {
			return l, false
		}
		l.end = len(text) - len(rest)
	}
	return l, l.end > l.start
}

func isSpace(c rune) bool { return strings.ContainsRune(" \t\r\n\u0085\u2028\u2029", c) }

// blockEnd returns the end of the last line with text of a block scalar whose header ends
// at from. given is the indentation that the header states, or 0.
func (s *scanner) blockEnd(from, indent, given int) int {
	end, need := from, indent+max(given, 1)
	for line := range strings.Lines(s.masked.text[from:]) {
		content := strings.TrimRight(line, "\r\n")
		// The mask has spaces for an expression on a line of its own.
		if written := s.text[from : from+len(content)]; strings.HasPrefix(strings.TrimLeft(written, " "), "{{") {
			content = written
		}
		if depth := len(content) - len(strings.TrimLeft(content, " ")); depth < len(content) {
			if depth < need {
				break
			}
			if given == 0 {
				need, given = depth, depth
			}
			end = from + len(content)
		}
		from += len(line)
	}
	return end
}
