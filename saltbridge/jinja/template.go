package jinja

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja/resolve"
	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/py/pyjson"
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

	// size is that of the source, as a guess at the output's.
	size int

	static bool
	text   string
	// data is what a static template reads as in YAML, once import_yaml has asked.
	data atomic.Pointer[value.Value]
}

// Parse reads a file that is imported or included.
func Parse(name, source string, with Syntax, b *budget.Budget) (*Template, error) {
	t := &Template{name: name, syntax: with, size: len(source)}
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

// An UnknownFilterError names a filter or a test that neither Jinja nor Salt has.
type UnknownFilterError struct{ Kind, Name string }

func (e UnknownFilterError) Error() string {
	return fmt.Sprintf("the %s %s is unknown", e.Kind, e.Name)
}

// checkFilters refuses what Jinja would not compile, unless the site adds it.
func (t *Template) checkFilters() error {
	for _, f := range t.program.Filters {
		b, kind := library().filters[f.Name], "filter"
		if f.Test {
			b, kind = library().tests[f.Name], "test"
		}
		if b == nil {
			return &syntax.Error{Line: f.Pos(), Err: UnknownFilterError{kind, f.Name}}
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
		if _, atLimit := errors.AsType[*budget.ExceededError](err); atLimit {
			return nil, &Error{Position{name, line}, err}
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
	t.header = line
	if line > 0 {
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

func (t *Template) position(line int) Position { return Position{t.name, afterHeader(line, t.header)} }

// Static returns the output of a template that has no tags.
func (t *Template) Static() (string, bool) { return t.text, t.static && t.since == 0 }
