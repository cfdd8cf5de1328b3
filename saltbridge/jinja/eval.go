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
		return r.attr(r.eval(f, n.X), n.Name, n.Key)
	case *syntax.Item:
		return r.item(r.eval(f, n.X), r.eval(f, n.Key))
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
		if s, ok := items[0].(string); ok && len(s) >= longText {
			return r.appendText(s, r.join(items[1:], "", r.str))
		}
		return r.join(items, "", r.str)
	case *syntax.Slice:
		return r.slice(r.eval(f, n.X), r.eval(f, n.Start), r.eval(f, n.Stop), r.eval(f, n.Step))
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
			r.setItem(d, r.eval(f, pair[0]), r.eval(f, pair[1]))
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

// join makes text of each item, with sep between them.
func (r *renderer) join(items []value.Value, sep string, text func(value.Value) string) string {
	var few [8]string
	parts := few[:0]
	for _, item := range items {
		part := text(item)
		r.grow(len(part) + len(sep))
		parts = append(parts, part)
	}
	r.step(len(items))
	return strings.Join(parts, sep)
}

// appendText is s + more. A loop that keeps adding to one long text extends it
// in place, so that it costs no more than the text's final size.
func (r *renderer) appendText(s, more string) string {
	if len(s) < longText {
		r.grow(len(s) + len(more))
		return s + more
	}
	i := slices.IndexFunc(r.growing[:], func(b *strings.Builder) bool { return b != nil && b.String() == s })
	if i < 0 {
		i = len(r.growing) - 1
		r.grow(len(s))
		r.growing[i] = &strings.Builder{}
		r.growing[i].Grow(len(s))
		r.growing[i].WriteString(s)
	}
	b := r.growing[i]
	copy(r.growing[1:i+1], r.growing[:i])
	r.growing[0] = b
	if size := b.Len() + len(more); size > b.Cap() {
		r.grow(b.Cap() + size)
		b.Grow(len(more))
	}
	b.WriteString(more)
	return b.String()
}

const longText = 1 << 12

func (r *renderer) evalCompare(f *frame, n *syntax.Compare) bool {
	a := r.eval(f, n.Items[0])
	for i, op := range n.Ops {
		b := r.eval(f, n.Items[i+1])
		if !r.holds(op, a, b) {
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

// spareArguments is room for a receiver and the defaults of most builtins.
const spareArguments = 5

// reserve lends room for a call's arguments until giveBack. Whatever keeps them must copy them.
func (r *renderer) reserve(n int) []value.Value {
	if r.reserved += n; r.reserved > len(r.room) {
		r.room = make([]value.Value, 2*r.reserved+16)
	}
	return r.room[r.reserved-n : r.reserved-n : r.reserved]
}

func (r *renderer) giveBack(n int) { r.reserved -= n }

// arguments evaluates a call's arguments, after those that args already holds.
func (r *renderer) arguments(f *frame, n *syntax.Args, args []value.Value) ([]value.Value, *value.Dict) {
	args = r.evalAll(f, n.Positional, args)
	if n.Star != nil {
		args = append(args, r.items(r.eval(f, n.Star))...)
	}
	if n.Keywords == nil && n.StarStar == nil {
		return args, nil
	}
	kwargs := value.NewDict(len(n.Keywords))
	for i, name := range n.Keywords {
		kwargs.Set(name, r.eval(f, n.Values[i]))
	}
	if n.StarStar != nil {
		for key, v := range r.dict(r.eval(f, n.StarStar)).All() {
			r.addKeyword(kwargs, key, v)
		}
	}
	return args, kwargs
}

func (r *renderer) addKeyword(kwargs *value.Dict, key, v value.Value) {
	if syntax.ReservedKeyword(r.text(key)) || kwargs.Find(key) >= 0 {
		r.refuse("a repeated or reserved keyword")
	}
	r.setItem(kwargs, key, v)
}

// evalCall passes caller, if there is one, as a keyword.
func (r *renderer) evalCall(f *frame, n *syntax.Call, caller *macro) value.Value {
	var callee value.Value
	var method *builtin
	args := r.reserve(len(n.Positional) + spareArguments)
	defer r.giveBack(cap(args))
	if a, ok := n.Func.(*syntax.Attr); ok {
		// Most calls are of methods, which need not be bound first.
		owner := r.eval(f, a.X)
		if method = r.method(owner, a.Name); method != nil {
			args = append(args, owner)
		} else {
			callee = r.attr(owner, a.Name, a.Key)
		}
	} else {
		callee = r.eval(f, n.Func)
	}
	args, kwargs := r.arguments(f, &n.Args, args)
	if r.line = n.Pos(); caller != nil {
		kwargs = kwargs.Clone()
		r.addKeyword(kwargs, "caller", caller)
	}
	if method != nil {
		return r.apply(method, args, kwargs)
	}
	return r.call(callee, args, kwargs)
}

// input evaluates what n filters. In x|unique|list|sort it leaves a set as it
// is, since the order that list would give it can't show.
func (r *renderer) input(f *frame, n *syntax.Filter) value.Value {
	inner, ok := n.X.(*syntax.Filter)
	if !ok || inner.Name != "list" || inner.Test || inner.Folds || n.Name != "sort" && n.Name != "length" {
		return r.eval(f, n.X)
	}
	v := r.input(f, inner)
	if is[*set](v) && inner.Args.Empty() {
		return v
	}
	return r.filter(f, inner, v)
}

func (r *renderer) filter(f *frame, n *syntax.Filter, input value.Value) value.Value {
	b := r.lib.filters[n.Name]
	if n.Test {
		b = r.lib.tests[n.Name]
	}
	args := r.reserve(len(n.Positional) + spareArguments)
	defer r.giveBack(cap(args))
	args, kwargs := r.arguments(f, &n.Args, append(args, input))
	if r.line = n.Pos(); !n.Folds {
		return r.apply(b, args, kwargs)
	}
	v, again := r.folded[n]
	if !again {
		v = r.apply(b, args, kwargs)
		r.checkConstant(v)
	}
	if !b.varies {
		return v
	}
	if r.folded == nil {
		r.folded = map[*syntax.Filter]value.Value{}
	}
	r.folded[n] = v
	return r.copy(v, 0, nil)
}
