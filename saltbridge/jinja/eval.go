package jinja

import (
	"math/big"
	"slices"
	"strings"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// eval gives None for a nil expression.
func (r *renderer) eval(f *frame, x syntax.Expr) value.Value {
	r.steps++
	switch n := x.(type) {
	case *syntax.Const:
		return n.Value
	case *syntax.Name:
		return r.variable(f, n)
	case *syntax.Attr:
		return r.attr(r.known(r.eval(f, n.X)), n.Name, n.Key)
	case *syntax.Item:
		return r.item(r.known(r.eval(f, n.X)), r.known(r.eval(f, n.Key)))
	case *syntax.Call:
		return r.evalCall(f, n, nil)
	case *syntax.Filter:
		return r.filter(f, n, r.input(f, n))
	case *syntax.Compare:
		return r.evalCompare(f, n)
	case *syntax.Logic:
		if v := r.eval(f, n.X); r.truth(v) != n.And {
			return v
		}
		return r.eval(f, n.Y)
	case *syntax.Cond:
		switch {
		case r.truth(r.eval(f, n.Test)):
			return r.eval(f, n.Then)
		case n.Else == nil:
			return &undefined{name: "the result of an if without else", lenient: true}
		}
		return r.eval(f, n.Else)
	case *syntax.Unary:
		return r.unary(n.Op, r.eval(f, n.X))
	case *syntax.Binary:
		return r.evalBinary(f, n)
	case *syntax.Concat:
		var few [8]value.Value
		items := r.evalAll(f, n.Items, few[:0])
		if slices.ContainsFunc(items, is[*Unknown]) {
			return r.derive("~", slices.Clone(items)...)
		}
		if s, ok := items[0].(string); ok && len(s) >= longText {
			return r.appendText(s, r.join(items[1:], "", r.str))
		}
		return r.join(items, "", r.str)
	case *syntax.Slice:
		return r.slice(r.known(r.eval(f, n.X)), r.eval(f, n.Start), r.eval(f, n.Stop), r.eval(f, n.Step))
	case *syntax.Sequence:
		items := r.evalAll(f, n.Items, r.newItems(len(n.Items)))
		if n.Tuple {
			return value.Tuple(items)
		}
		return &value.List{Items: items}
	case *syntax.Dict:
		r.grow(entryBytes)
		d := value.NewDict(len(n.Items) / 2)
		for pair := range slices.Chunk(n.Items, 2) {
			r.setItem(d, r.known(r.eval(f, pair[0])), r.eval(f, pair[1]))
		}
		return d
	}
	return nil
}

func (r *renderer) evalAll(f *frame, xs []syntax.Expr, into []value.Value) []value.Value {
	for _, x := range xs {
		into = append(into, r.eval(f, x))
	}
	return into
}

func (r *renderer) evalCompare(f *frame, n *syntax.Compare) bool {
	a := r.eval(f, n.Items[0])
	for i, op := range n.Ops {
		b := r.eval(f, n.Items[i+1])
		if r.env.Placeholders {
			r.guardComparison(op, a, b)
		}
		if !r.compare(op, a, b) {
			return false
		}
		a = b
	}
	return true
}

func (r *renderer) evalBinary(f *frame, n *syntax.Binary) value.Value {
	a, b := r.eval(f, n.X), r.eval(f, n.Y)
	r.line = n.Pos()
	// Jinja writes a constant base without brackets, so that Python reads -2 ** x as -(2 ** x).
	if n.Op == "**" && n.FoldsX && !isLiteral(n.Y) && isNumber(a) && strings.HasPrefix(r.repr(a), "-") {
		r.refuse("a power of a negative constant")
	}
	if r.env.Placeholders {
		r.guardOperator(n.Op, a, b)
	}
	if is[*Unknown](a) || is[*Unknown](b) {
		return r.derive(n.Op, a, b)
	}
	v := r.binary(n.Op, a, b)
	if n.Folds {
		r.checkConstant(v)
	}
	return v
}

func isLiteral(x syntax.Expr) bool {
	_, ok := x.(*syntax.Const)
	return ok
}

// checkConstant stops at a result that Jinja's optimiser would spoil by writing
// it out: a huge integer, or one list or dict held twice, as in [[]] * 2.
func (r *renderer) checkConstant(v value.Value) {
	if !isContainer(v) && !is[*big.Int](v) {
		return
	}
	seen := map[value.Value]bool{}
	r.walk(v, 0, func(v value.Value) {
		switch v.(type) {
		case *big.Int:
			r.repr(v)
		case *value.List, *value.Dict:
			if seen[v] {
				r.refuse("a constant that repeats a list or dict")
			}
			seen[v] = true
		}
	})
}
