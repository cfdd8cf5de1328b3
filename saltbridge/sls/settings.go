package sls

import (
	"context"
	"errors"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// Settings are what a master's options mean, for a caller that checks files.
type Settings struct {
	// Top is the name of the top file.
	Top string
	// MergesDicts and MergesLists say what a later file's dict or list does to an earlier one.
	MergesDicts, MergesLists bool
	// FilesLast is ext_pillar_first.
	FilesLast bool

	options *options
}

// ReadSettings reads the Options of a request.
func ReadSettings(packed []byte) (Settings, error) {
	d, err := decodeDict("options", packed, value.MaxDepth)
	if err != nil {
		return Settings{}, err
	}
	o := readOptions(d)
	recurses := o.merger.Strategy == value.Recurse
	return Settings{Top: o.top, MergesDicts: recurses, MergesLists: o.merger.Lists || o.merger.Strategy == value.Pairs, FilesLast: o.first, options: o}, nil
}

// CheckSyntax finds a mistake that a file has for every minion: in its Jinja or, if it has none, in its YAML.
func (s Settings) CheckSyntax(text string, isTop bool) (p Problem, failed bool) {
	a := &attempt{c: &compile{opts: s.options}, job: job{file: &file{text: text}}}
	stages, err := a.stages(s.options.renderer)
	syntax, b := s.options.slsSyntax, budget.New(context.Background(), budget.Defaults())
	if isTop {
		syntax = s.options.topSyntax
	}
	if err != nil || syntax.err != nil || len(stages) == 0 || strings.TrimSpace(text) == "" {
		return p, false
	}
	if stages[0].name == "jinja" {
		t, err := jinja.ParseMain("", text, syntax.Syntax, b)
		if bad, ok := errors.AsType[*jinja.Error](err); ok {
			return Problem{Line: bad.Line, Cause: bad.Err.Error()}, mistake.Is(err)
		}
		// Without its comments and raw tags, the text would have other line numbers.
		if static, ok := t.Static(); !ok || static != strings.ReplaceAll(text, "\r\n", "\n") {
			return p, false
		}
		stages = stages[1:]
	}
	if len(stages) == 0 || stages[0].name != "yaml" {
		return p, false
	}
	_, err = yaml.Load(text, b)
	if bad, ok := errors.AsType[*yaml.Error](err); ok {
		return Problem{Line: bad.Line, Cause: bad.Cause}, mistake.Is(err)
	}
	return p, false
}
