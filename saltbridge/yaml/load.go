// Package yaml reads and writes YAML as Salt does.
//
// Load returns what Salt's loader would, or an error: it never guesses. An
// error other than *budget.ExceededError leaves open whether Salt accepts the text,
// and quotes none of it.
package yaml

import (
	"fmt"
	"slices"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// An Error says where and why a text was refused.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Load reads one document; an empty one is nil. An alias is the same list or
// dict as its anchor, and costs the budget as much as a copy would. No value
// contains itself.
func Load(text string, b *budget.Budget) (value.Value, error) {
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
		return nil, nil, &Error{n.Line, "an anchor is defined twice"}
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
		return nil, nil, &Error{n.Line, "an alias stands inside its own anchor"}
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
	return nil, nil, &Error{n.Line, unknownTag}
}

const duplicateKey = "a key appears twice in one mapping"

// An inherited entry comes from a merge key.
type inherited struct {
	value.Entry
	spelling string
}

func (l *loader) dict(n *goyaml.Node, depth int, spell bool) (value.Value, []string, error) {
	d := value.NewDict(len(n.Content) / 2)
	var merged []inherited
	for pair := range slices.Chunk(n.Content, 2) {
		if isMergeKey(pair[0]) {
			more, err := l.inherit(pair[1], depth)
			if err != nil {
				return nil, nil, err
			}
			merged = append(merged, more...)
			continue
		}
		key, err := l.key(pair[0], depth)
		if err != nil {
			return nil, nil, err
		}
		v, err := l.node(pair[1], depth)
		if err != nil {
			return nil, nil, err
		}
		if err := add(d, value.Entry{Key: key, Value: v, Line: pair[0].Line}); err != nil {
			return nil, nil, err
		}
	}
	if merged == nil && !spell {
		return d, nil, nil
	}
	var spellings []string
	for pair := range slices.Chunk(n.Content, 2) {
		if key := pair[0]; key.Alias != nil {
			spellings = append(spellings, key.Alias.Value)
		} else if !isMergeKey(key) {
			spellings = append(spellings, key.Value)
		}
	}
	if merged == nil {
		return d, spellings, nil
	}
	return merge(n.Line, merged, d, spellings)
}

func add(d *value.Dict, e value.Entry) error {
	before := d.Len()
	if d.Put(e); d.Len() == before {
		return &Error{e.Line, duplicateKey}
	}
	return nil
}

func isPlain(n *goyaml.Node, text string) bool {
	return n.Value == text && n.Kind == goyaml.ScalarNode && n.Style == 0 && n.Anchor == ""
}

func isMergeKey(n *goyaml.Node) bool { return isPlain(n, "<<") }

// libyaml gives up on a key of about 1,024 bytes, go-yaml on one of as many characters.
const longestKey = 1000

func (l *loader) key(n *goyaml.Node, depth int) (value.Value, error) {
	if isPlain(n, "=") {
		return "=", nil
	}
	if len(n.Value) > longestKey {
		return nil, &Error{n.Line, "a key is longer than 1,000 bytes"}
	}
	key, err := l.node(n, depth)
	if err != nil {
		return nil, err
	}
	if !value.Hashable(key) {
		return nil, &Error{n.Line, "a list or mapping is used as a key (are there doubled curly braces?)"}
	}
	if f, ok := key.(float64); ok && f != f {
		return nil, &Error{n.Line, "a key is not-a-number"}
	}
	return key, nil
}

// inherit returns the entries that a merge key's value offers. Of a list of
// mappings, Salt takes the last one first.
func (l *loader) inherit(n *goyaml.Node, depth int) ([]inherited, error) {
	sources := []*goyaml.Node{n}
	if n.Kind == goyaml.SequenceNode && n.Anchor == "" {
		sources = n.Content
	}
	groups := make([][]inherited, len(sources))
	for i, source := range sources {
		v, spellings, err := l.spelled(source, depth, true)
		if err != nil {
			return nil, err
		}
		d, ok := v.(*value.Dict)
		if !ok {
			return nil, &Error{source.Line, "a merge key needs a mapping or a list of mappings"}
		}
		for j, e := range d.Entries() {
			groups[i] = append(groups[i], inherited{e, spellings[j]})
		}
	}
	slices.Reverse(groups)
	return slices.Concat(groups...), nil
}

// merge puts inherited entries before a mapping's own. Salt drops those whose
// key is spelled like an own key, and refuses any other key that comes twice.
func merge(line int, merged []inherited, own *value.Dict, ownSpellings []string) (value.Value, []string, error) {
	taken := make(map[string]bool, len(ownSpellings))
	for _, spelling := range ownSpellings {
		taken[spelling] = true
	}
	inheritedCount := len(merged)
	for i, e := range own.Entries() {
		merged = append(merged, inherited{e, ownSpellings[i]})
	}
	d := value.NewDict(len(merged))
	var spellings []string
	for i, e := range merged {
		// Salt respells such a key when it first builds it, which may be before or after.
		if _, isText := e.Key.(string); !isText && len(e.spelling) > 1 && e.spelling[0] == '0' {
			return nil, nil, &Error{line, "a merged mapping has a number with a leading zero as a key"}
		}
		if i < inheritedCount && taken[e.spelling] {
			continue
		}
		if add(d, e.Entry) != nil {
			return nil, nil, &Error{line, duplicateKey + ", by way of a merge key"}
		}
		spellings = append(spellings, e.spelling)
	}
	return d, spellings, nil
}
