package yaml

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/hashutil"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// Dump returns the text of Salt's `yaml` filter: libyaml's layout, with sorted
// keys, an anchor on each list or dict that appears twice, and no final line
// break. A Secret is written as value.Mask.
func Dump(v value.Value, flow bool, b *budget.Budget) (string, error) {
	r := representer{budget: b, seen: map[any]*node{}}
	root, err := r.node(v, 0)
	if err != nil {
		return "", err
	}
	e := newEmitter(80)
	e.allFlow = flow
	e.node(root, asValue)
	return pystr.Strip(e.out.String()), nil
}

// Print returns any value as block YAML for people to read, ending in a line
// break. Keys keep their order, long lines stay whole, control characters are
// escaped, and a Secret is value.Mask. The value must not contain itself.
func Print(v value.Value) string {
	root, _ := (&representer{}).node(v, 0)
	e := newEmitter(math.MaxInt)
	e.node(root, asValue)
	if e.column > 0 {
		e.lineBreak()
	}
	return e.out.String()
}

// Encode is Salt's `yaml_encode` filter, which takes scalars only.
func Encode(v value.Value) (string, error) {
	switch v := v.(type) {
	case string:
		return DoubleQuote(v), nil
	case value.Secret:
		return DoubleQuote(value.Mask), nil
	}
	return scalarText(v)
}

// DoubleQuote is Salt's `yaml_dquote` filter. The result is ASCII.
func DoubleQuote(s string) string {
	e := newEmitter(math.MaxInt)
	e.doubleQuoted(s, false, func(r rune) bool { return r >= ' ' && r <= '~' })
	return e.out.String()
}

// DoubleQuoteUnicode is DoubleQuote that escapes only what libyaml must.
func DoubleQuoteUnicode(s string) string {
	e := newEmitter(math.MaxInt)
	e.doubleQuoted(s, false, needsNoEscape)
	return e.out.String()
}

// SingleQuote is Salt's `yaml_squote` filter.
func SingleQuote(s string) string {
	e := newEmitter(math.MaxInt)
	e.singleQuoted(s, false)
	return e.out.String()
}

type kind uint8

const (
	plainScalar   kind = iota // a number, boolean or null, or text that reads as text
	quotedScalar              // text that would read as another type
	escapedScalar             // text with a Unicode line separator, for people
	literalScalar             // text of several lines, for people
	binaryScalar
	sequence
	mapping
)

// A node is a value on its way to the emitter.
type node struct {
	kind kind
	text string
	// items holds a mapping's keys and values in turn.
	items []*node
	// anchor numbers a node that appears twice.
	anchor  int
	written bool
}

// A representer turns values into nodes: as Salt does if it has a budget, and
// else for Print, without ever failing.
type representer struct {
	budget  *budget.Budget
	seen    map[any]*node
	tuples  []value.Tuple
	anchors int
}

func (r *representer) forSalt() bool { return r.budget != nil }

func (r *representer) node(v value.Value, depth int) (*node, error) {
	switch v := v.(type) {
	case value.Secret:
		return r.text(value.Mask, depth)
	case string:
		return r.text(v, depth)
	case *value.List:
		return r.collection(v, sequence, v.Items, depth)
	case value.Tuple:
		if r.forSalt() && len(v) > 0 {
			if err := r.noteTuple(v); err != nil {
				return nil, err
			}
		}
		return r.collection(nil, sequence, v, depth)
	case *value.Dict:
		entries, err := r.entries(v)
		if err != nil {
			return nil, err
		}
		items := make([]value.Value, 0, 2*len(entries))
		for _, e := range entries {
			items = append(items, e.Key, e.Value)
		}
		return r.collection(v, mapping, items, depth)
	}
	text, err := scalarText(v)
	if err != nil && r.forSalt() {
		return nil, err
	} else if err != nil {
		return r.text(fmt.Sprint(v), depth)
	}
	if _, ok := v.(value.Bytes); ok {
		return &node{kind: binaryScalar, text: text}, r.spend(len(text), depth)
	}
	return &node{text: text}, r.spend(len(text), depth)
}

// noteTuple refuses equal tuples: Python gives them an anchor if they are one
// object, which a Tuple can't tell.
func (r *representer) noteTuple(t value.Tuple) error {
	if err := r.budget.Step(len(r.tuples)); err != nil {
		return err
	}
	if slices.ContainsFunc(r.tuples, func(other value.Tuple) bool { return &t[0] == &other[0] || value.Equal(t, other) }) {
		return errors.New("a tuple appears twice in what is written as YAML")
	}
	r.tuples = append(r.tuples, t)
	return nil
}

func (r *representer) spend(size, depth int) error {
	if !r.forSalt() {
		return nil
	}
	return r.budget.Value(budget.ValueBytes+size+2*depth, depth)
}

func (r *representer) text(s string, depth int) (*node, error) {
	n := &node{text: s}
	switch {
	case !utf8.ValidString(s):
		if r.forSalt() {
			return nil, errors.New("text is not UTF-8")
		}
		return r.node(value.Bytes(s), depth)
	case resolve(s) != "!!str" || s[0] <= '9' && timeForm.MatchString(s):
		n.kind = quotedScalar
	case r.forSalt():
	case strings.ContainsAny(s, "\u2028\u2029"):
		n.kind = escapedScalar
	case strings.Contains(s, "\n") && strings.Trim(s, "\n") != "" && depth > 0:
		n.kind = literalScalar
	case typedElsewhere(s):
		n.kind = quotedScalar
	}
	// Any space may become a line break and its indentation.
	return n, r.spend(len(s)+2*depth*(strings.Count(s, " ")+strings.Count(s, "\n")), depth)
}

// typedElsewhere reports whether readers other than Salt's take s for a number or a boolean.
func typedElsewhere(s string) bool {
	_, notFloat := strconv.ParseFloat(s, 64)
	_, notInt := strconv.ParseInt(s, 0, 64)
	return notFloat == nil || notInt == nil || strings.EqualFold(s, "y") || strings.EqualFold(s, "n")
}

func (r *representer) collection(identity any, k kind, items []value.Value, depth int) (*node, error) {
	if n := r.seen[identity]; n != nil {
		if n.anchor == 0 {
			r.anchors++
			n.anchor = r.anchors
		}
		return n, r.spend(0, depth)
	}
	n := &node{kind: k, items: make([]*node, len(items))}
	if r.forSalt() && identity != nil {
		r.seen[identity] = n
	}
	err := r.spend(0, depth)
	for i := 0; err == nil && i < len(items); i++ {
		n.items[i], err = r.node(items[i], depth+1)
	}
	return n, err
}

// entries sorts as PyYAML does, which leaves keys of mixed types in their order.
func (r *representer) entries(d *value.Dict) ([]value.Entry, error) {
	entries := d.Entries()
	if !r.forSalt() || len(entries) < 2 || d.Ordered {
		return entries, nil
	}
	for _, e := range entries {
		f, isFloat := e.Key.(float64)
		if _, isTuple := e.Key.(value.Tuple); isTuple || isFloat && math.IsNaN(f) {
			return nil, errors.New("keys that are tuples or not-a-number have no certain order")
		}
	}
	if sorted, err := value.SortedEntries(d); err == nil {
		return sorted, nil
	}
	return entries, nil
}

func scalarText(v value.Value) (string, error) {
	switch v := v.(type) {
	case nil:
		return "null", nil
	case bool:
		return strconv.FormatBool(v), nil
	case int, *big.Int:
		return value.Repr(v)
	case float64:
		switch text := value.FloatText(v); {
		case math.IsNaN(v), math.IsInf(v, 0):
			return strings.NewReplacer("nan", ".nan", "inf", ".inf").Replace(text), nil
		case strings.Contains(text, "."):
			return text, nil
		default:
			return strings.Replace(text, "e", ".0e", 1), nil
		}
	case value.Bytes:
		return hashutil.Base64Lines([]byte(v)), nil
	}
	return "", fmt.Errorf("a %s is not a YAML scalar", value.TypeName(v))
}
