package resolve

import "pillard/saltbridge/jinja/syntax"

// A folding says what Jinja's optimiser may make of an expression. It computes
// constants while it compiles, even in code that never runs.
type folding struct {
	// folds says that the expression may be replaced by its value.
	folds bool
	// doubtful says that this value may be undefined.
	doubtful bool
	// mutable says that it may hold a list or dict.
	mutable bool
}

// expression binds the names in x.
func (s *scope) expression(x syntax.Expr) folding {
	switch n := x.(type) {
	case nil, *syntax.Const:
		return folding{folds: true}
	case *syntax.Name:
		s.bind(n)
		return folding{}
	}
	// first, second and later say whether the first operand folds, the second, and any but the first.
	var first, second, later bool
	count, all := 0, folding{folds: true}
	syntax.Operands(x, func(inner syntax.Expr) {
		f := s.expression(inner)
		if all.folds && f.folds && breaksOptimiser(x, count, f) {
			syntax.Refuse(x.Pos(), "a constant that Jinja may fail to compile is left to Salt")
		}
		if f.folds {
			first, second, later = first || count == 0, second || count == 1, later || count > 0
		}
		all = folding{all.folds && f.folds, all.doubtful || f.doubtful, all.mutable || f.mutable}
		count++
	})
	switch n := x.(type) {
	case *syntax.Call:
		return folding{}
	case *syntax.Attr, *syntax.Item, *syntax.Slice:
		all.doubtful = true
	case *syntax.Sequence:
		all.mutable = all.mutable || !n.Tuple
	case *syntax.Dict:
		all.mutable = true
	case *syntax.Logic:
		all.folds = first
	case *syntax.Cond:
		all.folds = first && later
	case *syntax.Compare:
		return folding{folds: first && second}
	case *syntax.Binary:
		n.FoldsX, n.Folds = first, all.folds
	case *syntax.Filter:
		s.program.use(n)
		switch n.Name {
		case "map", "select", "reject", "selectattr", "rejectattr", "random":
			return folding{} // these take the context, which does not exist yet
		case "first", "last", "attr":
			all.doubtful = true
		}
		n.Folds = all.folds && n.X != nil
		return folding{n.Folds, all.doubtful && !n.Test, !n.Test}
	}
	return all
}

// breaksOptimiser reports whether constant operand number i of x may raise an
// error at one of the places where the optimiser catches none.
func breaksOptimiser(x syntax.Expr, i int, operand folding) bool {
	switch x.(type) {
	case *syntax.Logic, *syntax.Cond:
		return i == 0 && operand.doubtful
	case *syntax.Concat:
		return operand.doubtful
	case *syntax.Dict:
		return i%2 == 0 && (operand.doubtful || operand.mutable)
	}
	return false
}
