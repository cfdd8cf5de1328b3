package sls

import (
	"errors"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// slsutil.renderer renders a file with a new set of renderers, which take their
// options, grains and pillar from the execution modules and their imports from
// file_roots. Go renders a file that uses none of what may differ.

var errNested = errors.New("a file for slsutil.renderer uses what only Salt has")

// Deeper calls are most likely a file that renders itself.
const maxNesting = 8

// renderNested is slsutil.renderer. It never asks Salt and changes no argument,
// so that Salt can make the whole call if it fails.
func (a *attempt) renderNested(args []value.Value, kwargs *value.Dict) (value.Value, error) {
	vars := kwargs.Clone()
	given := []value.Value{nil, nil, "jinja|yaml"}
	for i, name := range []string{"path", "string", "default_renderer"} {
		v, named := vars.Delete(name)
		switch {
		case i < len(args) && named, len(args) > len(given):
			return nil, errArguments
		case i < len(args):
			given[i] = args[i]
		case named:
			given[i] = v
		}
	}
	pipe, ok := given[2].(string)
	if !ok || a.nesting == maxNesting || measure(vars, true).aliased {
		return nil, errArguments
	}
	f, err := a.nestedFile(given[0], given[1])
	if err != nil {
		return nil, err
	}

	inner := *a
	inner.job, inner.defaultsView = job{env: "base", file: f, defaults: vars}, nil
	inner.serial, inner.nesting, inner.trace, inner.lines = 0, a.nesting+1, false, nil
	v, err := inner.nestedValue(pipe)
	a.views, a.reads, a.tainted, a.private = inner.views, inner.reads, inner.tainted, true
	if changes, changed := inner.changes(); err == nil && (changed != nil || len(changes) > 0) {
		err = errNested
	}
	return v, err
}

// nestedFile returns the file at path, or else one that holds text.
func (a *attempt) nestedFile(path, text value.Value) (*file, error) {
	if text == nil {
		f, err := a.fileAt(path, true)
		if err == nil && path != f.path {
			err = errOddName
		}
		return f, err
	}
	// Salt takes a string's first word for its shebang, even after blank lines.
	s, _ := text.(string)
	if words := strings.FieldsFunc(s, value.IsSpace); path != nil || len(words) == 0 || strings.HasPrefix(words[0], "#!") {
		return nil, errArguments
	}
	return &file{path: ":string:", text: s}, nil
}

func (a *attempt) nestedValue(pipe string) (value.Value, error) {
	text, rest, err := a.textStages(pipe)
	switch {
	case err != nil:
		return nil, err
	case len(rest) == 0 && strings.Contains(a.file.text, "\r"):
		// Salt puts the file's line endings back.
		return nil, errNested
	case len(rest) == 0:
		return text, nil
	}
	v, err := a.dataStages(text, rest)
	if err == nil && measure(v, true).secret {
		a.tainted, v = true, value.MapLeaves(v, value.Revealed)
	}
	return v, err
}

// sameWhenNested reports whether Go knows what a variable is in a file for slsutil.renderer.
func (a *attempt) sameWhenNested(name string) bool {
	switch name {
	case "grains":
		a.note(read{source: fromGrainsChanged})
		return a.visible.grains == a.c.grains
	case "pillar":
		return a.c.opts.pillar.Len() == 0 && !a.c.opts.first
	}
	return !slices.Contains([]string{"opts", "_pillar_rend"}, name) && (a.file.exists || !pathVariable(name))
}
