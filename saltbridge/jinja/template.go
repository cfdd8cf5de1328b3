package jinja

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja/resolve"
	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/pyjson"
	"pillard/saltbridge/pystr"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// A Template is parsed text. It may be rendered any number of times, concurrently.
type Template struct {
	name    string
	syntax  Syntax
	program *resolve.Program
	// newline is what Salt adds to make up for the one that Jinja drops.
	newline string
	// header is the line that held options and was removed, or 0.
	header int
	// since holds what the template uses that older releases lack.
	since release.Feature

	static bool
	text   string
	// data is what a static template reads as in YAML, once import_yaml has asked.
	data atomic.Pointer[value.Value]
}

// SyntaxOf reads jinja_env or jinja_sls_env.
func SyntaxOf(options *value.Dict) (Syntax, error) { return overlay(Syntax{}, options) }

func overlay(s Syntax, options *value.Dict) (Syntax, error) {
	if options.Len() == 0 {
		return s, nil
	}
	flags := map[string]*bool{"trim_blocks": &s.TrimBlocks, "lstrip_blocks": &s.LstripBlocks, "keep_trailing_newline": &s.KeepTrailingNewline}
	texts := map[string]*string{
		"block_start_string": &s.BlockStart, "block_end_string": &s.BlockEnd,
		"variable_start_string": &s.VariableStart, "variable_end_string": &s.VariableEnd,
		"comment_start_string": &s.CommentStart, "comment_end_string": &s.CommentEnd,
		"line_statement_prefix": &s.LineStatement, "line_comment_prefix": &s.LineComment,
		"newline_sequence": &s.Newline,
	}
	for key, v := range options.All() {
		name, named := key.(string)
		name = strings.ToLower(name)
		text, _ := v.(string)
		valid := text != "" && !strings.ContainsFunc(text, value.IsSpace)
		switch {
		case name == "newline_sequence":
			valid = text == "\n" || text == "\r\n" || text == "\r"
		case strings.HasPrefix(name, "line_") && v == nil:
			valid = true
		}
		switch {
		case flags[name] != nil && value.Hashable(v):
			*flags[name] = value.Truth(v)
		case texts[name] != nil && valid:
			*texts[name] = text
		case !named || flags[name] != nil || texts[name] != nil || strings.HasPrefix(name, "default_") || strings.HasPrefix(name, "_"):
			return s, fmt.Errorf("the Jinja option %q is left to Salt", name)
		}
		// Salt ignores any other option.
	}
	return s, nil
}

// Parse reads a file that is imported or included.
func Parse(name, source string, with Syntax, b *budget.Budget) (*Template, error) {
	t := &Template{name: name, syntax: with}
	body, err := syntax.Parse(source, with, b)
	if err == nil {
		t.program, err = resolve.Resolve(body)
	}
	if err == nil {
		err = t.checkFilters()
	}
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, &Error{Position{name, bad.Line}, bad.Err}
	}
	if len(body) == 0 {
		t.static = true
	} else if text, ok := body[0].(*syntax.Text); ok && len(body) == 1 {
		t.static, t.text = true, text.Text
	}
	return t, nil
}

// checkFilters refuses what Jinja would not compile, unless the site adds it.
func (t *Template) checkFilters() error {
	for _, f := range t.program.Filters {
		b, kind := library().filters[f.Name], "filter"
		if f.Test {
			b, kind = library().tests[f.Name], "test"
		}
		if b == nil {
			return &syntax.Error{Line: f.Pos(), Err: fmt.Errorf("the %s %s is unknown", kind, f.Name)}
		}
		t.since |= b.since
	}
	return nil
}

// ParseMain reads the text that Salt's jinja renderer is given.
func ParseMain(name, source string, with Syntax, b *budget.Budget) (*Template, error) {
	rest, line, options := cutHeader(source)
	if line > 0 {
		parsed, err := pyjson.Load(options, b)
		if dict, ok := parsed.(*value.Dict); ok {
			with, err = overlay(with, dict)
		} else if err == nil {
			rest, line = source, 0
		}
		if err != nil {
			return nil, &Error{Position{name, line}, errors.New("this #jinja2: header is left to Salt")}
		}
	}
	t, err := Parse(name, rest, with, b)
	if bad, ok := errors.AsType[*Error](err); ok {
		bad.Line = afterHeader(bad.Line, line)
		return nil, bad
	}
	if t.header = line; line > 0 {
		t.since |= release.OptionsHeader
	}
	if strings.HasSuffix(source, "\n") {
		t.newline = "\n"
	}
	if n := len(t.text); t.static && strings.HasPrefix(source, t.text) && source[n:] == t.newline {
		t.text = source // most files: no copy
	} else {
		t.text += t.newline
	}
	return t, nil
}

// cutHeader removes a line of options at the start or after the shebang, and returns its number.
func cutHeader(source string) (rest string, line int, options string) {
	rest, line = source, 1
	if strings.HasPrefix(source, "#!") && !strings.HasPrefix(source, "#!/") {
		_, _, rest = pystr.CutLine(source)
		line++
	}
	after, found := strings.CutPrefix(rest, "#jinja2:")
	if !found {
		return source, 0, ""
	}
	options, ending, after := pystr.CutLine(after)
	if pystr.Strip(options) == "" {
		return source, 0, ""
	}
	return source[:len(source)-len(rest)] + after, line, options + ending
}

// afterHeader turns a line of the parsed text into one of the file.
func afterHeader(line, header int) int {
	if header > 0 && line >= header {
		return line + 1
	}
	return line
}

func (t *Template) position(line int) Position { return Position{t.name, afterHeader(line, t.header)} }

// Static returns the output of a template that has no tags.
func (t *Template) Static() (string, bool) { return t.text, t.static && t.since == 0 }
