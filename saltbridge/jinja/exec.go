package jinja

import (
	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// run executes statements, and returns the break or continue that ended them early.
func (r *renderer) run(f *frame, body []syntax.Stmt) *syntax.Jump {
	r.step(len(body))
	for _, stmt := range body {
		switch n := stmt.(type) {
		case *syntax.Text:
			if !n.Outer || *f.extends == nil {
				r.emit(n.Text, n.Pos(), true)
			}
		case *syntax.Print:
			r.line = n.Pos()
			if !n.Outer || *f.extends == nil {
				r.emit(r.printed(r.eval(f, n.X)), n.Pos(), false)
			}
		default:
			r.line = stmt.Pos()
			if jump := r.exec(f, stmt); jump != nil {
				return jump
			}
		}
	}
	return nil
}

func (r *renderer) exec(f *frame, stmt syntax.Stmt) *syntax.Jump {
	switch n := stmt.(type) {
	case *syntax.If:
		for i, test := range n.Tests {
			r.line = test.Pos()
			if r.truth(r.eval(f, test)) {
				return r.run(f, n.Bodies[i])
			}
		}
		return r.run(f, n.Else)
	case *syntax.Set:
		r.assign(f, n.Target, r.eval(f, n.X), n.Top)
	case *syntax.Do:
		r.eval(f, n.X)
	case *syntax.For:
		if !n.Recursive {
			return r.runLoop(f, n, r.eval(f, n.Iter), 0)
		}
		r.emit(r.recurse(f, n, r.eval(f, n.Iter), 0), n.Pos(), false)
	case *syntax.Jump:
		return n
	case *syntax.With:
		r.openScope(f, &n.Scope)
		for i, target := range n.Targets {
			r.assign(f, target, r.eval(f, n.Values[i]), false)
		}
		return r.runAndClose(f, n.Body, &n.Scope)
	case *syntax.Capture:
		return r.captureBlock(f, n)
	case *syntax.Macro:
		if m := (&macro{n, f}); n.Call == nil {
			r.assign(f, n.Name, m, n.Top)
		} else {
			r.emitResult(r.evalCall(f, n.Call, m), n.Pos())
		}
	case *syntax.Block:
		r.enterBlock(f, n)
	case *syntax.Extends:
		r.extends(f, n)
	case *syntax.Include:
		r.include(f, n)
	case *syntax.Import:
		r.importFrom(f, n)
	}
	return nil
}

// runAndClose leaves the scope open after a jump, as Jinja's code does.
func (r *renderer) runAndClose(f *frame, body []syntax.Stmt, scope *syntax.Scope) *syntax.Jump {
	jump := r.run(f, body)
	if jump == nil {
		r.closeScope(f, scope)
	}
	return jump
}

// emitResult writes what a call block or filter block gave, which Jinja does not convert.
func (r *renderer) emitResult(v value.Value, line int) { r.emit(r.text(v), line, false) }

func (r *renderer) captureBlock(f *frame, n *syntax.Capture) (jump *syntax.Jump) {
	r.openScope(f, &n.Scope)
	text := r.capture(func() { jump = r.run(f, n.Body) })
	if jump != nil {
		return jump
	}
	if v := r.filterText(f, n.Filter, text); n.Target != nil {
		r.assign(f, n.Target, v, n.Top)
	} else {
		r.emitResult(v, n.Pos())
	}
	r.closeScope(f, &n.Scope)
	return nil
}

// filterText runs a chain of filters that starts from a block's text.
func (r *renderer) filterText(f *frame, chain syntax.Expr, text string) value.Value {
	n, ok := chain.(*syntax.Filter)
	if !ok {
		return text
	}
	return r.filter(f, n, r.filterText(f, n.X, text))
}
