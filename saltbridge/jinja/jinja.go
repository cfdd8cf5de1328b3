// Package jinja renders Jinja templates exactly as Salt does: in the sandbox,
// with strict undefined values, and with Salt's tags, filters and tests.
//
// It never guesses. Whatever it can't match is an *Error, like a mistake in the
// template, and the caller lets Salt decide. It does not read the time, random
// numbers or files: all that a result depends on passes through the Env.
package jinja

import (
	"fmt"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// Syntax holds the options that bear on parsing. It is comparable.
type Syntax = syntax.Options

// ErrNotFound is what Env.Load returns, or wraps, for a file that no root has.
var ErrNotFound = mistake.Errorf("template not found")

// An Env is what one rendering may see. Only Budget is required.
type Env struct {
	Budget *budget.Budget
	// Var returns a variable of Salt's context, such as grains, sls or tpldir.
	// It is asked at most once for a name, and the template may change what it
	// gets. Besides a Value, the answer may be an Object, a Func or an *Unknown.
	Var func(name string) (v value.Value, found bool, err error)
	// Load returns what Parse makes of a file, named by a clean path that is absolute or relative to the roots.
	Load func(path string, with Syntax) (*Template, error)
	// Filter applies one of Salt's or Jinja's filters that this package lacks:
	// those for addresses, and those that depend on the time, random numbers or the host.
	// The filtered value is args[0].
	Filter func(name string, args []value.Value, kwargs *value.Dict) (value.Value, error)
	// Salt is the release to follow.
	Salt release.Version
	// AllowUndefined is the master's allow_undefined.
	AllowUndefined bool
	// Trace asks for Output.Lines.
	Trace bool
	// Placeholders says that text may hold those of package crossref, which the template may
	// then pass on but not examine. A function of the host may set it during the rendering.
	Placeholders bool
	// Here is set by Render, for a function of the host to learn where it was called.
	Here func() Position
}

// A Func is a function of the host. Its arguments are finite trees of plain
// values, whose lists and dicts are the template's own. kwargs may be nil.
type Func func(args []value.Value, kwargs *value.Dict) (value.Value, error)

// An Object is a value of the host, such as salt. It is true and defined; any
// use of it other than these methods is an error. As in Jinja, x.name tries
// Attr and then Item, x[name] the reverse, and what neither finds is undefined.
// An Object that also has the method Call, with Func's signature, can be called.
type Object interface {
	Attr(name string) (v value.Value, found bool, err error)
	Item(key value.Value) (v value.Value, found bool, err error)
	Contains(key value.Value) (bool, error)
}

// Output is a rendered template.
type Output struct {
	Text string
	// Lines[i] is where line i+1 of Text came from. It is set if Env.Trace is.
	Lines []Position
}

// A Position is a line of a template, counted from 1.
type Position struct {
	File string
	Line int
}

// An Error says where rendering stopped. Its text quotes no value. Err may be a
// *budget.ExceededError, a mistake (see that package), or whatever the host returned.
type Error struct {
	Position
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }
