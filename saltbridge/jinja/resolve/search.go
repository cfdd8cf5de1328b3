package resolve

import (
	"slices"

	"pillard/saltbridge/jinja/syntax"
)

// reads reports whether the first mention of name in body, at any depth
// outside blocks, reads it. That is how Jinja decides to provide loop, caller
// and their kin.
func reads(body []syntax.Stmt, name string) bool {
	m := mention{name: name}
	m.statements(body)
	return m.read
}

type mention struct {
	name        string
	found, read bool
}

func (m *mention) note(read bool, xs ...syntax.Expr) {
	for _, x := range xs {
		syntax.Names(x, func(n *syntax.Name) {
			if n.Name == m.name && !m.found {
				m.found, m.read = true, read
			}
		})
	}
}

func (m *mention) target(x syntax.Expr) {
	switch x := x.(type) {
	case *syntax.Name:
		m.note(false, x)
	case *syntax.Sequence:
		for _, item := range x.Items {
			m.target(item)
		}
	}
}

// statements visits each node's parts in the order of Jinja's own tree.
func (m *mention) statements(body []syntax.Stmt) {
	for _, stmt := range body {
		if m.found {
			return
		}
		switch n := stmt.(type) {
		case *syntax.Print:
			m.note(true, n.X)
		case *syntax.Do:
			m.note(true, n.X)
		case *syntax.If:
			for i, test := range n.Tests {
				m.note(true, test)
				m.statements(n.Bodies[i])
			}
			m.statements(n.Else)
		case *syntax.For:
			m.target(n.Target)
			m.note(true, n.Iter)
			m.statements(n.Body)
			m.statements(n.Else)
			m.note(true, n.Test)
		case *syntax.Set:
			m.target(n.Target)
			m.note(true, n.X)
		case *syntax.Capture:
			if n.Target != nil {
				m.target(n.Target)
				m.note(true, n.Filter)
			}
			m.statements(n.Body)
			m.note(true, n.Filter)
		case *syntax.With:
			m.note(false, n.Targets...)
			m.note(true, n.Values...)
			m.statements(n.Body)
		case *syntax.Macro:
			if n.Call != nil {
				m.note(true, n.Call)
			}
			for _, param := range n.Params {
				m.target(param)
			}
			m.note(true, n.Defaults...)
			m.statements(n.Body)
		case *syntax.Extends:
			m.note(true, n.Template)
		case *syntax.Include:
			m.note(true, n.Template)
		case *syntax.Import:
			m.note(true, n.Template)
		}
	}
}

func hasScopedBlock(body []syntax.Stmt) bool {
	return slices.ContainsFunc(body, func(stmt syntax.Stmt) bool {
		switch n := stmt.(type) {
		case *syntax.Block:
			return n.Scoped || hasScopedBlock(n.Body)
		case *syntax.If:
			return slices.ContainsFunc(n.Bodies, hasScopedBlock) || hasScopedBlock(n.Else)
		case *syntax.For:
			return hasScopedBlock(n.Body) || hasScopedBlock(n.Else)
		case *syntax.Capture:
			return hasScopedBlock(n.Body)
		case *syntax.With:
			return hasScopedBlock(n.Body)
		case *syntax.Macro:
			return hasScopedBlock(n.Body)
		}
		return false
	})
}
