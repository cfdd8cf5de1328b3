package jinja

import (
	"slices"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

type hostCallable interface {
	Call(args []value.Value, kwargs *value.Dict) (value.Value, error)
}

func (r *renderer) call(callee value.Value, args []value.Value, kwargs *value.Dict) value.Value {
	switch fn := callee.(type) {
	case *macro:
		return r.callMacro(fn, args, kwargs)
	case *bound:
		return r.applyMethod(fn.builtin, slices.Insert(args, 0, fn.self), kwargs)
	case Func:
		return r.callHost(fn, args, kwargs)
	case *Unknown:
		return r.callUnknown(fn, args, kwargs)
	case hostCallable:
		return r.callHost(fn.Call, args, kwargs)
	case *loop:
		if fn.node.Recursive && len(args) == 1 && kwargs == nil {
			return r.recurse(fn.outer, fn.node, args[0], fn.depth+1)
		}
	case *blockCall:
		if len(args) == 0 && kwargs == nil {
			return r.capture(func() { r.runBlock(fn.context, fn.versions[0]) })
		}
	}
	return r.misuse("called like this", callee)
}

// spareArguments is room for a receiver and the defaults of most builtins.
const spareArguments = 5

// reserve lends room for a call's arguments until giveBack. Whatever keeps them must copy them.
func (r *renderer) reserve(n int) []value.Value {
	r.reserved += n
	if r.reserved > len(r.room) {
		r.room = make([]value.Value, 2*r.reserved+16)
	}
	return r.room[r.reserved-n : r.reserved-n : r.reserved]
}

func (r *renderer) giveBack(n int) { r.reserved -= n }

// arguments evaluates a call's arguments, after those that args already holds.
func (r *renderer) arguments(f *frame, n *syntax.Args, args []value.Value) ([]value.Value, *value.Dict) {
	args = r.evalAll(f, n.Positional, args)
	if n.Star != nil {
		args = append(args, r.items(r.known(r.eval(f, n.Star)))...)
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
		owner := r.known(r.eval(f, a.X))
		method = r.method(owner, a.Name)
		if method != nil {
			args = append(args, owner)
		} else {
			callee = r.attr(owner, a.Name, a.Key)
		}
	} else {
		callee = r.eval(f, n.Func)
	}
	args, kwargs := r.arguments(f, &n.Args, args)
	r.line = n.Pos()
	if caller != nil {
		kwargs = kwargs.Clone()
		r.addKeyword(kwargs, "caller", caller)
	}
	if method != nil {
		return r.applyMethod(method, args, kwargs)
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
	if is[*set](v) && inner.NoArgs() {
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
	r.line = n.Pos()
	if r.env.Placeholders {
		r.guardFilter(n, args, kwargs)
	}
	if is[*Unknown](args[0]) {
		return r.derive(n.Name, append([]value.Value{n.Test, kwargs.Clone()}, args...)...)
	}
	if !n.Folds {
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
