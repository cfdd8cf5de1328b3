package resolve

import "pillard/saltbridge/jinja/syntax"

// A frame stands for one of the Python functions that Jinja would write: for a
// template, block, macro, recursive loop or loop test.
type frame struct {
	parent *frame
	owner  *syntax.Scope
	// Scopes that are equally deep share the slot for a name, as they share a
	// Python variable. A macro that outlives its scope can tell.
	slots map[slotKey]int
}

type slotKey struct {
	level int
	name  string
}

func newFrame(parent *frame, owner *syntax.Scope) *frame { return &frame{parent: parent, owner: owner} }

type scope struct {
	program *Program
	parent  *scope
	frame   *frame
	out     *syntax.Scope
	level   int
	vars    map[string]int // indexes into out.Vars
	stored  []bool         // for each of out.Vars

	top      bool // assignments are exported
	outer    bool // text is dropped after extends
	captured bool // text goes into a string
	inLoop   bool // break is allowed
	loops    int
}

func (s *scope) inner(out *syntax.Scope) *scope {
	inner := *s
	inner.parent, inner.out, inner.level = s, out, s.level+1
	inner.vars, inner.stored, inner.top = nil, nil, false
	return &inner
}

// function opens a scope with a frame of its own.
func (s *scope) function(out *syntax.Scope) *scope {
	inner := s.inner(out)
	inner.frame, inner.captured, inner.inLoop = newFrame(s.frame, out), true, false
	return inner
}

func (s *scope) find(name string) (ref syntax.Ref, found bool) {
	for at := s; at != nil; at = at.parent {
		if i, ok := at.vars[name]; ok {
			for f := s.frame; f != at.frame; f = f.parent {
				ref.Up++
			}
			ref.Slot = at.out.Vars[i].Slot
			return ref, true
		}
	}
	return ref, false
}

func (s *scope) bind(n *syntax.Name) {
	var found bool
	if n.Ref, found = s.find(n.Name); !found {
		syntax.Refuse(n.Pos(), "%s is not known here", n.Name)
	}
}

func (s *scope) define(v syntax.Var, stored bool) {
	f, key := s.frame, slotKey{s.level, v.Name}
	slot, shared := f.slots[key]
	if !shared {
		slot = f.owner.Slots
		f.owner.Slots++
		if f.owner != s.out || s.parent != nil {
			if f.slots == nil {
				f.slots = map[slotKey]int{}
			}
			f.slots[key] = slot
		}
	}
	if s.vars == nil {
		s.vars = map[string]int{}
	}
	v.Slot, s.vars[v.Name] = slot, len(s.out.Vars)
	s.out.Vars, s.stored = append(s.out.Vars, v), append(s.stored, stored)
}

func (s *scope) parameter(n *syntax.Name) *syntax.Name {
	if _, known := s.vars[n.Name]; !known {
		s.define(syntax.Var{Name: n.Name, Start: syntax.Parameter}, true)
	}
	s.bind(n)
	return n
}

func (s *scope) parameters(target syntax.Expr) {
	syntax.Names(target, func(n *syntax.Name) { s.parameter(n) })
}

// special declares a variable such as caller, if the body wants it.
func (s *scope) special(body []syntax.Stmt, name string) *syntax.Name {
	if _, known := s.vars[name]; known || !reads(body, name) {
		return nil
	}
	return s.parameter(&syntax.Name{Name: name})
}

func (s *scope) load(x syntax.Expr) {
	syntax.Names(x, func(n *syntax.Name) {
		if _, found := s.find(n.Name); !found {
			s.define(syntax.Var{Name: n.Name, Start: syntax.FromContext}, false)
		}
	})
}

// store declares a target. One that only a branch assigns keeps its value from the context until then.
func (s *scope) store(target syntax.Expr, branch bool) {
	switch n := target.(type) {
	case *syntax.Attr:
		s.load(n.X)
	case *syntax.Sequence:
		for _, item := range n.Items {
			s.store(item, branch)
		}
	case *syntax.Name:
		if i, known := s.vars[n.Name]; known {
			s.stored[i] = true
			return
		}
		v := syntax.Var{Name: n.Name}
		if outer, found := s.find(n.Name); found {
			v.Start, v.Outer = syntax.FromOuter, outer
		} else if branch {
			v.Start = syntax.FromContext
		}
		s.define(v, true)
	}
}

// declare finds the variables of this scope, without entering inner ones.
func (s *scope) declare(body []syntax.Stmt, branch bool) {
	for _, stmt := range body {
		switch n := stmt.(type) {
		case *syntax.Print:
			s.load(n.X)
		case *syntax.Do:
			s.load(n.X)
		case *syntax.If:
			for i, test := range n.Tests {
				s.load(test)
				s.declare(n.Bodies[i], true)
			}
			s.declare(n.Else, true)
		case *syntax.For:
			s.load(n.Iter)
		case *syntax.Set:
			s.load(n.X)
			s.store(n.Target, branch)
		case *syntax.Capture:
			s.store(n.Target, branch)
			if n.Target == nil {
				s.load(n.Filter)
			}
		case *syntax.With:
			for _, x := range n.Values {
				s.load(x)
			}
		case *syntax.Macro:
			if n.Call != nil {
				s.load(n.Call)
			} else {
				s.store(n.Name, branch)
			}
		case *syntax.Extends:
			s.load(n.Template)
		case *syntax.Include:
			s.load(n.Template)
		case *syntax.Import:
			s.load(n.Template)
			for _, target := range n.Targets {
				s.store(target, branch)
			}
		}
	}
}

// maxLocals bounds what one template passes on to others, summed over its tags.
const maxLocals = 1 << 20

// locals lists the assigned variables in scope, if another template or block wants them.
func (s *scope) locals(wanted bool) []*syntax.Name {
	var names []*syntax.Name
	for at := s; wanted && at != nil; at = at.parent {
		for i, v := range at.out.Vars {
			s.program.locals++
			if s.program.locals > maxLocals {
				syntax.Refuse(1, "too many variables are passed to other templates")
			}
			if at.stored[i] {
				n := &syntax.Name{Name: v.Name}
				s.bind(n)
				names = append(names, n)
			}
		}
	}
	return names
}
