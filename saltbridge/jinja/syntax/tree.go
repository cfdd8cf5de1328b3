package syntax

import "pillard/saltbridge/value"

// An Expr is a pointer to one of the expression types below.
type Expr interface{ Pos() int }

// A Stmt is a pointer to one of the statement types below.
type Stmt interface{ Pos() int }

// At is the line that a node starts on.
type At int

// Pos returns the line.
func (a At) Pos() int { return int(a) }

// Op is an operator.
type Op = string

// Expressions. Fields under "Set by resolve" are zero after parsing.
type (
	// Const is a literal scalar.
	Const struct {
		At
		Value value.Value
	}
	// Name is a variable that is read or assigned.
	Name struct {
		At
		Name string
		// Set by resolve.
		Ref
	}
	// Sequence is a list, or a tuple.
	Sequence struct {
		At
		Items []Expr
		Tuple bool
	}
	// Dict holds keys and values in turn.
	Dict struct {
		At
		Items []Expr
	}
	// Attr is X.Name.
	Attr struct {
		At
		X    Expr
		Name string
		Key  value.Value // Name, boxed once
	}
	// Item is X[Key].
	Item struct {
		At
		X, Key Expr
	}
	// Slice is X[Start:Stop:Step], any of which may be nil.
	Slice struct {
		At
		X, Start, Stop, Step Expr
	}
	// Unary is -X, +X or not X.
	Unary struct {
		At
		Op Op
		X  Expr
	}
	// Binary is arithmetic.
	Binary struct {
		At
		Op   Op
		X, Y Expr
		// Set by resolve: Jinja may compute these while it compiles.
		FoldsX, Folds bool
	}
	// Logic is X and Y, or X or Y.
	Logic struct {
		At
		And  bool
		X, Y Expr
	}
	// Concat joins its items with ~.
	Concat struct {
		At
		Items []Expr
	}
	// Compare is a chain of comparisons, with one more item than operators.
	Compare struct {
		At
		Items []Expr
		Ops   []Op
	}
	// Cond is Then if Test else Else. Else may be nil.
	Cond struct {
		At
		Test, Then, Else Expr
	}
	// Call is Func(Args).
	Call struct {
		At
		Func Expr
		Args
	}
	// Filter is X|Name(Args), or X is Name(Args). A nil X is the text of a block.
	Filter struct {
		At
		X    Expr
		Name string
		Test bool
		Args
		// Set by resolve: Jinja may compute this while it compiles.
		Folds bool
	}
)

// Args are the arguments of a call.
type Args struct {
	Positional     []Expr
	Keywords       []string
	Values         []Expr
	Star, StarStar Expr
}

// NoArgs reports whether the call has no arguments.
func (a *Args) NoArgs() bool {
	return a.Positional == nil && a.Keywords == nil && a.Star == nil && a.StarStar == nil
}

// Statements. A target is a *Name, a tuple of targets or, after set, an *Attr of a namespace.
type (
	// Text is copied to the output.
	Text struct {
		At
		Text string
		// Set by resolve: it is dropped once the template has extended another.
		Outer bool
	}
	// Print is {{ X }}.
	Print struct {
		At
		X Expr
		// Set by resolve, as in Text.
		Outer bool
	}
	// Do evaluates X for its effect.
	Do struct {
		At
		X Expr
	}
	// If has one body for each test.
	If struct {
		At
		Tests  []Expr
		Bodies [][]Stmt
		Else   []Stmt
	}
	// For is a loop. Test may be nil.
	For struct {
		At
		Target, Iter, Test Expr
		Body, Else         []Stmt
		Recursive          bool
		// TestTarget is Target again, as Test sees it.
		TestTarget Expr
		// Set by resolve. Loop is the variable loop, if the body needs it.
		Loop                            *Name
		BodyScope, ElseScope, TestScope Scope
	}
	// Jump is break or continue.
	Jump struct {
		At
		Break bool
	}
	// Set assigns X to Target.
	Set struct {
		At
		Target, X Expr
		// Set by resolve: the assignment is at the template's top level.
		Top bool
	}
	// Capture is a set block or, with a nil Target, a filter block. Filter may be nil.
	Capture struct {
		At
		Target, Filter Expr
		Body           []Stmt
		// Set by resolve.
		Top   bool
		Scope Scope
	}
	// With opens a scope.
	With struct {
		At
		Targets, Values []Expr
		Body            []Stmt
		// Set by resolve.
		Scope Scope
	}
	// Macro defines Name or, if Call is set instead, is a call block.
	Macro struct {
		At
		Name     *Name
		Call     *Call
		Params   []*Name
		Defaults []Expr // for the last parameters
		Body     []Stmt
		// Set by resolve. The special variables are nil unless the body reads them.
		Top                     bool
		Caller, Kwargs, Varargs *Name
		Scope                   Scope
	}
	// Block is a part that a child template may replace.
	Block struct {
		At
		Name             string
		Scoped, Required bool
		Body             []Stmt
		// Set by resolve. Self and Super are nil unless the body reads them.
		Top         bool
		Self, Super *Name
		Locals      []*Name
		Scope       Scope
	}
	// Extends names the parent template.
	Extends struct {
		At
		Template Expr
	}
	// Include writes another template's output.
	Include struct {
		At
		Template               Expr
		Context, IgnoreMissing bool
		// Set by resolve: what the other template sees, with Context.
		Locals []*Name
	}
	// Import binds Targets to the Names that a template exports or, without
	// Names, its one target to the template.
	Import struct {
		At
		Template Expr
		Names    []string
		Targets  []*Name
		Context  bool
		// Set by resolve.
		Top    bool
		Locals []*Name
	}
)

// A Ref finds a variable: Up frames outwards, at index Slot.
type Ref struct{ Up, Slot int }

// A Scope lists the variables that a piece of a template introduces.
type Scope struct {
	Vars []Var
	// Slots is the size of the frame, for a scope that has one of its own.
	Slots int
}

// A Var says how a variable starts out.
type Var struct {
	Name  string
	Slot  int
	Start Start
	Outer Ref // for FromOuter
}

// Start is where a variable's first value comes from.
type Start uint8

// The ways that a variable can start.
const (
	Unset Start = iota
	Parameter
	FromContext
	FromOuter
)
