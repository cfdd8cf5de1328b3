// Package syntax turns the text of a Jinja template into a tree, by the rules
// of Jinja 3.1 with the extensions that Salt loads. It accepts no text that
// Jinja rejects.
package syntax

import (
	"cmp"
	"fmt"
)

// Options are the settings of a Jinja environment that bear on parsing. The
// zero value is Jinja's default, and so is each empty string.
type Options struct {
	TrimBlocks, LstripBlocks, KeepTrailingNewline bool

	Newline                    string
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	LineStatement, LineComment string
}

func (o Options) withDefaults() Options {
	o.Newline = cmp.Or(o.Newline, "\n")
	o.BlockStart, o.BlockEnd = cmp.Or(o.BlockStart, "{%"), cmp.Or(o.BlockEnd, "%}")
	o.VariableStart, o.VariableEnd = cmp.Or(o.VariableStart, "{{"), cmp.Or(o.VariableEnd, "}}")
	o.CommentStart, o.CommentEnd = cmp.Or(o.CommentStart, "{#"), cmp.Or(o.CommentEnd, "#}")
	return o
}

// An Error is a reason to reject a template. It quotes no literal.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return e.Cause }

// Fail ends the work that Catch guards.
func Fail(line int, format string, args ...any) {
	panic(&Error{line, fmt.Sprintf(format, args...)})
}

// Catch is deferred to turn a Fail into a result.
func Catch(err *error) {
	switch stop := recover().(type) {
	case nil:
	case *Error:
		*err = stop
	default:
		panic(stop)
	}
}
