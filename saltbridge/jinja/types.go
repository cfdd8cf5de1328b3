package jinja

import (
	"math/big"

	"pillard/saltbridge/value"
)

// Besides a value.Value, an expression may have one of the types below, or be a
// loop, macro, module, generator or the like. None of them leaves this package.
// Each operation lists the types that it knows, and refuses any other.

// An undefined fails at almost any use. A lenient one is also empty and false.
type undefined struct {
	// name is from the template's text, never from a value.
	name    string
	lenient bool
}

func (r *renderer) undefined(name string) *undefined { return &undefined{name, r.env.AllowUndefined} }

// A span is Python's range.
type span struct{ start, stop, step, length int }

func (*span) TypeName() string { return "range" }

// A view is the keys, values or items of a dict.
type view struct {
	kind string
	dict *value.Dict
}

func (v *view) TypeName() string { return "dict_" + v.kind }

// A set has an order that Python's hash seed decides, so none may show.
type set struct{ members *value.Dict }

func (*set) TypeName() string { return "set" }

// A group is the named tuple that groupby gives.
type group struct{ pair value.Tuple }

type namespace struct{ fields *value.Dict }

func (*namespace) TypeName() string { return "namespace" }

func is[T any](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

func isContainer(v value.Value) bool {
	return is[*value.List](v) || is[*value.Dict](v) || is[value.Tuple](v)
}

func isInteger(v value.Value) bool { return is[int](v) || is[bool](v) || is[*big.Int](v) }

func isNumber(v value.Value) bool { return isInteger(v) || is[float64](v) }

func isScalar(v value.Value) bool {
	return v == nil || is[string](v) || isNumber(v) || is[value.Bytes](v)
}

// isForeign reports whether v is the host's, so that its class is unknown.
func isForeign(v value.Value) bool {
	return is[Object](v) || is[Func](v) || is[value.Secret](v)
}

// isPillar reports whether d is the variable pillar, which Salt before 3008 wraps in a Mapping.
func (r *renderer) isPillar(d *value.Dict) bool { return r.vars["pillar"] == value.Value(d) }

// hasOwnClass reports whether d may be of a subclass, and so print unlike a dict.
func (r *renderer) hasOwnClass(d *value.Dict) bool { return d.Ordered || r.isPillar(d) }

func asText(v value.Value) (string, bool) {
	if s, ok := v.(string); ok {
		return s, true
	}
	m, ok := v.(markup)
	return string(m), ok
}

func asInt(v value.Value) (int, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	n, ok := v.(int)
	return n, ok
}

// asItems returns the items of a list or tuple, which the caller must not change.
func asItems(v value.Value) ([]value.Value, bool) {
	switch v := v.(type) {
	case *value.List:
		return v.Items, true
	case value.Tuple:
		return v, true
	case *group:
		return v.pair, true
	}
	return nil, false
}
