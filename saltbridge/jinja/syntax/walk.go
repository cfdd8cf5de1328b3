package syntax

// Operands calls visit for each expression directly inside x.
func Operands(x Expr, visit func(Expr)) {
	each := func(xs ...Expr) {
		for _, x := range xs {
			if x != nil {
				visit(x)
			}
		}
	}
	args := func(a *Args) {
		each(a.Positional...)
		each(a.Values...)
		each(a.Star, a.StarStar)
	}
	switch x := x.(type) {
	case *Sequence:
		each(x.Items...)
	case *Dict:
		each(x.Items...)
	case *Concat:
		each(x.Items...)
	case *Compare:
		each(x.Items...)
	case *Attr:
		visit(x.X)
	case *Item:
		each(x.X, x.Key)
	case *Slice:
		each(x.X, x.Start, x.Stop, x.Step)
	case *Unary:
		visit(x.X)
	case *Binary:
		each(x.X, x.Y)
	case *Logic:
		each(x.X, x.Y)
	case *Cond:
		each(x.Test, x.Then, x.Else)
	case *Call:
		visit(x.Func)
		args(&x.Args)
	case *Filter:
		each(x.X)
		args(&x.Args)
	}
}

// Names calls visit for each name in x, which may be nil. It fails on a chain
// of operations that is too long for Python.
func Names(x Expr, visit func(*Name)) { names(x, visit, 0) }

func names(x Expr, visit func(*Name), depth int) {
	switch x := x.(type) {
	case nil, *Const:
	case *Name:
		visit(x)
	default:
		if depth > maxChain {
			Refuse(x.Pos(), "an expression is too long")
		}
		Operands(x, func(inner Expr) { names(inner, visit, depth+1) })
	}
}
