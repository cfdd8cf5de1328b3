// Package yaml reads and writes YAML as Salt does.
//
// Load returns what Salt's loader would, or an error: it never guesses. Unless
// an error is a mistake or a *budget.ExceededError, Salt may still accept the text. No
// error quotes any of it.
package yaml

import (
	"fmt"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
)

// An Error says where and why a text was refused.
type Error struct {
	Line  int
	Cause string
	// certain says that Salt refuses the text too.
	certain bool
}

func invalid(line int, cause string) error { return &Error{line, cause, true} }

func unsupported(line int, cause string) error { return &Error{line, cause, false} }

// Is makes an Error a mistake if Salt is sure to refuse the text too.
func (e *Error) Is(target error) bool { return e.certain && target == mistake.Err }

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Load reads one document; an empty one is nil. An alias is the same list or
// dict as its anchor, and costs the budget as much as a copy would. No value
// contains itself.
func Load(text string, b *budget.Budget) (value.Value, error) {
	if v, ok := loadSimple(text, b); ok {
		return v, nil
	}
	return loadFull(text, b)
}

func loadFull(text string, b *budget.Budget) (value.Value, error) {
	root, err := parse(text, b)
	if err != nil || root == nil {
		return nil, err
	}
	l := loader{budget: b, anchors: map[string]*anchor{}}
	v, err := l.node(root, 0)
	if err == nil {
		err = l.pay()
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// A size measures a value with its aliases expanded.
type size struct{ nodes, text int }

type anchor struct {
	value  value.Value
	size   size
	height int
	// spellings holds a dict's keys as they were written.
	spellings []string
	done      bool
}

type loader struct {
	budget     *budget.Budget
	anchors    map[string]*anchor
	built, old size // old is the part that is paid for
	deepest    int
}

func (l *loader) pay() error {
	nodes, text := l.built.nodes-l.old.nodes, l.built.text-l.old.text
	l.old = l.built
	if err := l.budget.Step(nodes); err != nil {
		return err
	}
	return l.budget.Grow(nodes*budget.ValueBytes + text)
}

func (l *loader) reach(depth int) error {
	l.deepest = max(l.deepest, depth)
	return l.budget.Nest(depth)
}

func (l *loader) node(n *goyaml.Node, depth int) (value.Value, error) {
	v, _, err := l.spelled(n, depth, false)
	return v, err
}

// spelled is node, and if asked gives the spellings of a dict's keys too.
func (l *loader) spelled(n *goyaml.Node, depth int, spell bool) (value.Value, []string, error) {
	if n.Kind == goyaml.AliasNode {
		return l.alias(n, depth)
	}
	if n.Anchor == "" {
		return l.build(n, depth, spell)
	}
	if l.anchors[n.Anchor] != nil {
		return nil, nil, invalid(n.Line, "an anchor is defined twice")
	}
	a, before, deepest := &anchor{}, l.built, l.deepest
	l.anchors[n.Anchor], l.deepest = a, depth
	v, spellings, err := l.build(n, depth, true)
	*a = anchor{v, size{l.built.nodes - before.nodes, l.built.text - before.text}, l.deepest - depth, spellings, true}
	l.deepest = max(l.deepest, deepest)
	return v, spellings, err
}

func (l *loader) alias(n *goyaml.Node, depth int) (value.Value, []string, error) {
	a := l.anchors[n.Value]
	if a == nil || !a.done {
		return nil, nil, unsupported(n.Line, "an alias stands inside its own anchor")
	}
	l.built.nodes += a.size.nodes
	l.built.text += a.size.text
	if err := l.reach(depth + a.height); err != nil {
		return nil, nil, err
	}
	return a.value, a.spellings, l.pay()
}

func (l *loader) build(n *goyaml.Node, depth int, spell bool) (value.Value, []string, error) {
	l.built.nodes++
	l.built.text += len(n.Value)
	if n.Kind == goyaml.ScalarNode {
		v, err := scalar(n)
		return v, nil, err
	}
	if err := l.reach(depth + 1); err != nil {
		return nil, nil, err
	}
	switch {
	case n.Kind == goyaml.MappingNode && n.Tag == "!!map":
		return l.dict(n, depth+1, spell)
	case n.Kind == goyaml.SequenceNode && n.Tag == "!!seq":
		items := make([]value.Value, len(n.Content))
		for i, child := range n.Content {
			var err error
			if items[i], err = l.node(child, depth+1); err != nil {
				return nil, nil, err
			}
		}
		return value.NewList(items...), nil, nil
	}
	return nil, nil, unsupported(n.Line, unknownTag)
}
