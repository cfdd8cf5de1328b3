package jinja

import "strings"

// A mark says where the output from offset on came from.
type mark struct {
	offset   int
	template *Template
	line     int
	// literal output has the source's own lines.
	literal bool
}

// emit writes the output of the statement on this line.
func (r *renderer) emit(s string, line int, literal bool) {
	if r.env.Trace && s != "" {
		r.grow(2 * slotBytes)
		r.marks = append(r.marks, mark{len(r.out), r.template, line, literal})
	}
	r.write(s)
}

// trace gives each line of text the position of its first visible character.
func trace(text string, marks []mark) []Position {
	var lines []Position
	var current mark
	start := 0
	for line := range strings.Lines(text) {
		first := start + min(len(line)-len(strings.TrimLeft(line, " \t")), len(line)-1)
		for len(marks) > 0 && marks[0].offset <= first {
			current, marks = marks[0], marks[1:]
		}
		if current.literal {
			current.line += strings.Count(text[current.offset:first], "\n")
			current.offset = first
		}
		var at Position
		if current.template != nil {
			at = current.template.position(current.line)
		}
		lines, start = append(lines, at), start+len(line)
	}
	return lines
}
