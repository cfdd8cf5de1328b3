package jinja

import (
	"errors"

	"pillard/saltbridge/value"
)

// A Template is parsed text. It never changes, and may be rendered concurrently.
type Template struct{ name string }

// SyntaxOf reads jinja_env or jinja_sls_env.
func SyntaxOf(options *value.Dict) (Syntax, error) {
	if options.Len() > 0 {
		return Syntax{}, errors.New("jinja options are left to Salt")
	}
	return Syntax{}, nil
}

// Parse reads a file that is imported or included.
func Parse(name, source string, with Syntax) (*Template, error) { return &Template{name}, nil }

// ParseMain reads the text that Salt's jinja renderer is given.
func ParseMain(name, source string, with Syntax) (*Template, error) { return Parse(name, source, with) }

// Static returns the output of a template that has no tags.
func (t *Template) Static() (string, bool) { return "", false }

// Render runs the template.
func (t *Template) Render(env *Env) (Output, error) {
	return Output{}, &Error{Position{t.name, 1}, errors.New("left to Salt")}
}
