// Package syntax turns the text of a Jinja template into a tree, by the rules
// of Jinja 3.1 with the extensions that Salt loads. It accepts no text that
// Jinja rejects.
package syntax

import (
	"cmp"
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
