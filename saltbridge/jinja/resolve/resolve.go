// Package resolve gives each variable of a template a slot, by the rules of
// Jinja's compiler. A scope takes its variables' first values when it is
// entered; loops, macros and blocks open scopes, and if does not.
package resolve

import (
	"slices"

	"pillard/saltbridge/jinja/syntax"
)

// A Program is a template that is ready to run.
type Program struct {
	Body   []syntax.Stmt
	Scope  syntax.Scope
	Self   *syntax.Name // nil unless the template reads self
	Blocks []*syntax.Block
	// Filters holds the first use of each filter and test.
	Filters []*syntax.Filter

	locals int
}

const (
	// Python allows 20 nested loops, of which an include takes some.
	maxLoops = 16
	// These keep the searches of a Program's lists short. Salt has some 200 filters and tests.
	maxFilters, maxBlocks = 250, 1000
)

// Resolve fills in the tree. Its error is a *syntax.Error.
func Resolve(body []syntax.Stmt) (p *Program, err error) {
	defer syntax.Catch(&err)
	p = &Program{Body: body}
	s := &scope{program: p, out: &p.Scope, frame: newFrame(nil, &p.Scope), top: true, outer: true}
	p.Self = s.special(body, "self")
	s.declare(body, false)
	s.statements(body)
	return p, nil
}

func (s *scope) statements(body []syntax.Stmt) {
	for _, stmt := range body {
		s.statement(stmt)
	}
}

func (s *scope) statement(stmt syntax.Stmt) {
	switch n := stmt.(type) {
	case *syntax.Text:
		n.Outer = s.outer
	case *syntax.Print:
		n.Outer = s.outer
		s.expression(n.X)
	case *syntax.Do:
		s.expression(n.X)
	case *syntax.If:
		for i, test := range n.Tests {
			s.expression(test)
			s.statements(n.Bodies[i])
		}
		s.statements(n.Else)
	case *syntax.For:
		s.loop(n)
	case *syntax.Jump:
		if !s.inLoop {
			syntax.Fail(n.Pos(), "break and continue belong in a loop")
		}
	case *syntax.Set:
		n.Top = s.top
		s.target(n.Target)
		s.expression(n.X)
	case *syntax.Capture:
		s.capture(n)
	case *syntax.With:
		inner := s.inner(&n.Scope)
		for i, target := range n.Targets {
			inner.parameters(target)
			s.expression(n.Values[i])
		}
		inner.run(n.Body)
	case *syntax.Macro:
		s.macro(n)
	case *syntax.Block:
		s.block(n)
	case *syntax.Extends:
		if !s.top {
			syntax.Fail(n.Pos(), "extends belongs at the top level")
		}
		s.expression(n.Template)
	case *syntax.Include:
		if s.captured && !n.Context {
			// Jinja writes it past the capture.
			syntax.Refuse(n.Pos(), "an include without context in captured text is left to Salt")
		}
		s.expression(n.Template)
		n.Locals = s.locals(n.Context)
	case *syntax.Import:
		s.expression(n.Template)
		for _, target := range n.Targets {
			s.bind(target)
		}
		n.Top, n.Locals = s.top, s.locals(n.Context)
	}
}

func (s *scope) run(body []syntax.Stmt) {
	s.declare(body, false)
	s.statements(body)
}

func (s *scope) target(x syntax.Expr) {
	syntax.Names(x, func(n *syntax.Name) {
		if s.loops > 0 && n.Name == "loop" {
			syntax.Fail(n.Pos(), "loop can't be assigned to in a loop")
		}
		s.bind(n)
	})
}

func (s *scope) loop(n *syntax.For) {
	s.expression(n.Iter)
	if n.Test != nil {
		test := s.function(&n.TestScope)
		test.parameters(n.TestTarget)
		test.load(n.Test)
		test.expression(n.Test)
	}
	body, otherwise := s.inner(&n.BodyScope), s.inner(&n.ElseScope)
	if n.Recursive {
		body = s.function(&n.BodyScope)
		otherwise.frame, otherwise.captured, otherwise.inLoop = body.frame, true, false
	}
	body.inLoop = true
	body.loops++
	if body.loops > maxLoops {
		syntax.Refuse(n.Pos(), "loops are nested too deeply")
	}
	otherwise.loops++
	if n.Recursive || reads(n.Body, "loop") || hasScopedBlock(n.Body) || hasScopedBlock(n.Else) {
		n.Loop = body.parameter(&syntax.Name{At: n.At, Name: "loop"})
	}
	body.parameters(n.Target)
	body.target(n.Target)
	body.run(n.Body)
	otherwise.run(n.Else)
}

func (s *scope) capture(n *syntax.Capture) {
	inner := s.inner(&n.Scope)
	inner.captured = true
	if n.Target != nil {
		n.Top, inner.outer = s.top, false
		s.target(n.Target)
	}
	inner.run(n.Body)
	// Jinja looks for no new names in a set block's filter, so each must be known by now.
	syntax.Names(n.Filter, inner.bind)
	inner.expression(n.Filter)
}

func (s *scope) macro(n *syntax.Macro) {
	if n.Call != nil {
		s.expression(n.Call)
	} else {
		n.Top = s.top
		s.bind(n.Name)
	}
	inner := s.function(&n.Scope)
	inner.outer = false
	for _, param := range n.Params {
		inner.parameter(param)
		if param.Name == "caller" {
			syntax.Refuse(n.Pos(), "a parameter named caller is left to Salt")
		}
	}
	n.Caller, n.Kwargs, n.Varargs = inner.special(n.Body, "caller"), inner.special(n.Body, "kwargs"), inner.special(n.Body, "varargs")
	for _, x := range n.Defaults {
		inner.load(x)
	}
	inner.run(n.Body)
	for _, x := range n.Defaults {
		inner.expression(x)
	}
}

func (s *scope) block(n *syntax.Block) {
	p := s.program
	if slices.ContainsFunc(p.Blocks, func(b *syntax.Block) bool { return b.Name == n.Name }) || len(p.Blocks) > maxBlocks {
		syntax.Refuse(n.Pos(), "the block %s is repeated, or one too many", n.Name)
	}
	p.Blocks = append(p.Blocks, n)
	n.Top, n.Locals = s.top, s.locals(n.Scoped)
	inner := &scope{program: p, out: &n.Scope, frame: newFrame(nil, &n.Scope), loops: s.loops}
	n.Self, n.Super = inner.special(n.Body, "self"), inner.special(n.Body, "super")
	inner.run(n.Body)
}

func (p *Program) use(f *syntax.Filter) {
	if !slices.ContainsFunc(p.Filters, func(seen *syntax.Filter) bool { return seen.Name == f.Name && seen.Test == f.Test }) {
		p.Filters = append(p.Filters, f)
		if len(p.Filters) > maxFilters {
			syntax.Refuse(f.Pos(), "there are not this many filters")
		}
	}
}
