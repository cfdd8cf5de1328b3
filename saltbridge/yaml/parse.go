package yaml

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
)

// parse returns the root of the text's one document, or nil if there is none.
func parse(text string, b *budget.Budget) (*goyaml.Node, error) {
	if err := b.File(len(text)); err != nil {
		return nil, err
	}
	text = strings.TrimPrefix(text, "\ufeff")
	doubts, err := checkText(text)
	if err != nil {
		return nil, err
	}
	// Only go-yaml knows the escape \', and neither knows \q, which is harmless outside double quotes.
	if strings.Contains(text, `\'`) {
		if _, err := decode(strings.ReplaceAll(text, `\'`, `\q'`), b); err != nil {
			return nil, err
		}
	}
	root, err := decode(text, b)
	if err != nil {
		return nil, err
	}
	return root, doubts.settle(root)
}

func decode(text string, b *budget.Budget) (*goyaml.Node, error) {
	source := &meteredReader{rest: text, budget: b}
	decoder := goyaml.NewDecoder(source)
	var first, second goyaml.Node
	err := decoder.Decode(&first)
	if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case source.err != nil:
		return nil, source.err
	case err == nil:
		return nil, invalid(second.Line, "a second document begins")
	case !errors.Is(err, io.EOF):
		return nil, explain(err, text, b)
	case len(first.Content) == 0:
		return nil, nil
	}
	return first.Content[0], nil
}

// A meteredReader lets the budget stop go-yaml, which has no limits of its own.
type meteredReader struct {
	rest   string
	budget *budget.Budget
	err    error
}

// The size of a goyaml.Node.
const bytesPerNode = 160

func (r *meteredReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	nodes := 0
	for _, sign := range [...]string{": ", ":\n", ",", "- ", "-\n", "[", "{", "?"} {
		nodes += strings.Count(r.rest[:n], sign)
	}
	r.rest = r.rest[n:]
	if r.err = r.budget.Grow(nodes * bytesPerNode); r.err == nil {
		r.err = r.budget.Step(nodes + 1)
	}
	return n, r.err
}

var (
	libraryError  = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// go-yaml counts lines from 0 in its parser's errors, and from 1 in its scanner's.
	parserProblem = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)|^found undefined tag handle`)
)

// explain turns go-yaml's error into ours. Only one of its messages quotes the text.
func explain(err error, text string, b *budget.Budget) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	if parts == nil {
		return unsupported(1, "not valid YAML")
	}
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	if name := unknownAnchor.FindStringSubmatch(cause); name != nil {
		before, _, _ := strings.Cut(text, "*"+name[1])
		return invalid(1+strings.Count(before, "\n"), "an alias has no anchor (quote a value that begins with *)")
	}
	if strings.HasPrefix(cause, "exceeded max depth") {
		return b.Nest(b.Depth + 1)
	}
	if cause == "found character that cannot start any token" {
		cause += " (indent with spaces, not tabs, and quote a value that begins with %, @ or `)"
	}
	if parserProblem.MatchString(cause) {
		line++
	}
	if strings.Contains(text, `\/`) && strings.Contains(cause, "escape") || questionInBrackets(text) || strings.Contains(cause, "expected whitespace") {
		// libyaml accepts these, and go-yaml does not.
		return unsupported(max(line, 1), cause)
	}
	return invalid(max(line, 1), cause)
}

func questionInBrackets(text string) bool {
	depth := 0
	for _, c := range []byte(text) {
		switch {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		case c == '?' && depth > 0:
			return true
		}
	}
	return false
}
