package jinja

import (
	"slices"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// A loop is the variable of that name. It looks ahead only when asked to,
// which shows when the loop's test reads what the body changes.
type loop struct {
	node  *syntax.For
	outer *frame
	over  value.Value
	next  iterator

	index, length, depth            int // length is negative until known
	before, current, after, changed value.Value
}

func (*loop) TypeName() string { return "loop" }

func (r *renderer) runLoop(outer *frame, n *syntax.For, over value.Value, depth int) *syntax.Jump {
	f, over := outer, r.known(over)
	if n.Recursive {
		f = r.newFrame(outer, &n.BodyScope)
	}
	if n.Test != nil {
		over = r.passingItems(outer, n, over)
	}
	next := r.iterate(over)
	var state *loop
	if n.Loop != nil {
		state = &loop{node: n, outer: outer, over: over, next: next, index: -1, length: -1, depth: depth, after: missing{}, changed: missing{}}
		next = state.advance
	}
	// Jinja notes a round only at the body's end, so else runs if every round jumped.
	finished := false
	for item := range next.all {
		r.assign(f, n.Target, item, false)
		if state != nil {
			*f.slot(n.Loop.Ref) = state
		}
		r.openScope(f, &n.BodyScope)
		jump := r.run(f, n.Body)
		if jump != nil && jump.Break {
			break
		}
		finished, r.line = finished || jump == nil, n.Pos()
	}
	if !n.Recursive || len(n.Else) > 0 {
		r.closeScope(f, &n.BodyScope)
	}
	if finished || len(n.Else) == 0 {
		return nil
	}
	r.openScope(f, &n.ElseScope)
	return r.runAndClose(f, n.Else, &n.ElseScope)
}

func (r *renderer) recurse(outer *frame, n *syntax.For, over value.Value, depth int) string {
	caller := r.descend(outer.template)
	text := r.capture(func() { r.runLoop(outer, n, over, depth) })
	r.ascend(caller)
	return text
}

// passingItems yields the items that pass the loop's test, packed again like its target.
func (r *renderer) passingItems(outer *frame, n *syntax.For, over value.Value) *generator {
	return lazily(func() iterator {
		f := r.newFrame(outer, &n.TestScope)
		r.openScope(f, &n.TestScope)
		next := r.iterate(over)
		return func() (value.Value, bool) {
			for item := range next.all {
				r.assign(f, n.TestTarget, item, false)
				if r.truth(r.eval(f, n.Test)) {
					return r.eval(f, n.TestTarget), true
				}
			}
			return nil, false
		}
	})
}

func (l *loop) advance() (value.Value, bool) {
	item, ok := l.peek()
	if ok {
		l.index++
		l.before, l.current, l.after = l.current, item, missing{}
	}
	return item, ok
}

func (l *loop) peek() (value.Value, bool) {
	if !is[missing](l.after) {
		return l.after, true
	}
	item, ok := l.next()
	if ok {
		l.after = item
	}
	return item, ok
}

func (r *renderer) loopLength(l *loop) int {
	switch {
	case l.length >= 0:
	case is[*generator](l.over):
		rest := r.drain(l.next)
		l.next, l.length = r.iterate(value.Tuple(rest)), len(rest)+l.index+1
		if !is[missing](l.after) {
			l.length++
		}
	default:
		l.length = r.length(l.over)
	}
	return l.length
}

func (r *renderer) loopAttr(l *loop, name string) (value.Value, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return r.loopLength(l) - l.index, true
	case "revindex0":
		return r.loopLength(l) - l.index - 1, true
	case "length":
		return r.loopLength(l), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "first":
		return l.index == 0, true
	case "last":
		_, more := l.peek()
		return !more, true
	case "previtem":
		return l.before, l.index > 0
	case "nextitem":
		return l.peek()
	}
	return nil, false
}

func loopMethods() methods {
	return methods{
		"cycle": variadic(func(r *renderer, a []value.Value) value.Value {
			if len(a) == 1 {
				r.fail("cycle needs items")
			}
			return a[1+receiver[*loop](a).index%(len(a)-1)]
		}),
		"changed": variadic(func(r *renderer, a []value.Value) value.Value {
			l, now := receiver[*loop](a), value.Tuple(slices.Clone(a[1:]))
			if !is[missing](l.changed) && r.equal(l.changed, now) {
				return false
			}
			l.changed = now
			return true
		}),
	}
}
