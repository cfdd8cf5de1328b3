package yaml

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// An emitter lays nodes out as libyaml does, to the byte. go-yaml's own differs
// in its line width, its indentation and its choice of quotes.
type emitter struct {
	out     strings.Builder
	width   int
	allFlow bool

	indent, column, flowDepth int
	// spaced says that no space is needed before the next word, and margin that
	// the line so far holds only indentation and the signs that count as such.
	spaced, margin bool
}

func newEmitter(width int) *emitter {
	return &emitter{width: width, indent: -1, spaced: true, margin: true}
}

// A place is the role of a node in its parent.
type place uint8

const (
	asValue place = iota // at the root, or in a sequence
	inMapping
	asSimpleKey
)

func (e *emitter) write(s string) {
	e.out.WriteString(s)
	e.column += utf8.RuneCountInString(s)
}

func (e *emitter) lineBreak() {
	e.out.WriteByte('\n')
	e.column = 0
}

// word writes s, after a space if one is needed.
func (e *emitter) word(s string) {
	if !e.spaced {
		e.write(" ")
	}
	e.attach(s)
}

func (e *emitter) attach(s string) {
	e.write(s)
	e.spaced, e.margin = false, false
}

// bullet begins a line with a sign after which a nested block may start.
func (e *emitter) bullet(s string) {
	e.freshLine()
	e.word(s)
	e.margin = true
}

func (e *emitter) freshLine() {
	indent := max(e.indent, 0)
	if !e.margin || e.column > indent || e.column == indent && !e.spaced {
		e.lineBreak()
	}
	for e.column < indent {
		e.write(" ")
	}
	e.spaced, e.margin = true, true
}

func (e *emitter) wrap() {
	if e.column > e.width {
		e.freshLine()
	}
}

func (n *node) name() string { return fmt.Sprintf("id%03d", n.anchor) }

func (e *emitter) node(n *node, at place) {
	if n.written {
		e.word("*" + n.name())
		return
	}
	if n.anchor != 0 {
		n.written = true
		e.word("&" + n.name())
	}
	outer := e.indent
	e.indent = max(outer, 0) + 2
	switch {
	case n.kind < sequence:
		e.scalar(n, at == asSimpleKey)
	case e.allFlow || len(n.items) == 0:
		e.flow(n)
	default:
		// The root starts at the margin, and a list stands level with its key.
		if outer < 0 || n.kind == sequence && at == inMapping && !e.margin {
			e.indent -= 2
		}
		e.block(n)
	}
	e.indent = outer
}

func (e *emitter) block(n *node) {
	if n.kind == sequence {
		for _, item := range n.items {
			e.bullet("-")
			e.node(item, asValue)
		}
		return
	}
	for pair := range slices.Chunk(n.items, 2) {
		if isSimpleKey(pair[0]) {
			e.freshLine()
			e.node(pair[0], asSimpleKey)
			e.attach(":")
		} else {
			e.bullet("?")
			e.node(pair[0], inMapping)
			e.bullet(":")
		}
		e.node(pair[1], inMapping)
	}
}

func (e *emitter) flow(n *node) {
	opening, closing, stride := "[", "]", 1
	if n.kind == mapping {
		opening, closing, stride = "{", "}", 2
	}
	e.word(opening)
	e.spaced = true
	e.flowDepth++
	for i := 0; i < len(n.items); i += stride {
		if i > 0 {
			e.attach(",")
		}
		e.wrap()
		switch key := n.items[i]; {
		case n.kind == sequence:
		case isSimpleKey(key):
			e.node(key, asSimpleKey)
			e.attach(":")
		default:
			e.word("?")
			e.node(key, inMapping)
			e.wrap()
			e.word(":")
		}
		e.node(n.items[i+stride-1], asValue)
	}
	e.flowDepth--
	e.attach(closing)
}

func isSimpleKey(n *node) bool {
	return len(n.items) == 0 && len(n.text) <= 128 && !strings.ContainsFunc(n.text, isBreak)
}
