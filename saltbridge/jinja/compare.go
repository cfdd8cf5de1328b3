package jinja

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

func (r *renderer) compare(op syntax.Op, a, b value.Value) bool {
	switch op {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	case "<":
		return r.order(a, b) < 0
	case "<=":
		return r.order(a, b) <= 0
	case ">":
		return r.order(a, b) > 0
	}
	return r.order(a, b) >= 0
}

func (r *renderer) equal(a, b value.Value) bool { return r.equalAt(a, b, 0) }

// forComparison returns v in the form that == and < see.
func (r *renderer) forComparison(v value.Value) value.Value {
	switch v := v.(type) {
	case markup:
		return string(v)
	case *group:
		return v.pair
	case float64:
		// In a list it equals itself, but no other NaN.
		if math.IsNaN(v) {
			r.refuse("comparing NaN")
		}
	case *undefined:
		if !v.lenient {
			r.misuse("compared", v)
		}
	case *namespace, *macro, *module, *generator:
	default:
		if !isScalar(v) && !isContainer(v) {
			r.misuse("compared", v)
		}
	}
	return v
}

func (r *renderer) equalAt(a, b value.Value, depth int) bool {
	if s, ok := a.(string); ok {
		if t, ok := b.(string); ok {
			r.scan(min(len(s), len(t)))
			return s == t
		}
	}
	r.nest(depth)
	a, b = r.forComparison(a), r.forComparison(b)
	equal := func(a, b value.Value) bool { return r.equalAt(a, b, depth+1) }
	switch a := a.(type) {
	case *value.List:
		b, ok := b.(*value.List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, equal))
	case value.Tuple:
		b, ok := b.(value.Tuple)
		return ok && slices.EqualFunc(a, b, equal)
	case *value.Dict:
		b, ok := b.(*value.Dict)
		return ok && (a == b || r.equalDicts(a, b, equal))
	case *undefined:
		return is[*undefined](b)
	}
	r.payForScalar(a)
	return !isContainer(b) && value.Equal(a, b)
}

func (r *renderer) equalDicts(a, b *value.Dict, equal func(a, b value.Value) bool) bool {
	if a.Len() != b.Len() {
		return false
	}
	for i, e := range a.Entries() {
		j := b.Find(r.key(e.Key))
		if j < 0 || a.Ordered && b.Ordered && i != j || !equal(e.Value, b.Entries()[j].Value) {
			return false
		}
	}
	return true
}

func (r *renderer) order(a, b value.Value) int { return r.orderAt(a, b, 0) }

func (r *renderer) orderAt(a, b value.Value, depth int) int {
	r.nest(depth)
	a, b = r.forComparison(a), r.forComparison(b)
	if x, ok := asItems(a); ok && is[value.Tuple](a) == is[value.Tuple](b) {
		if y, ok := asItems(b); ok {
			return r.orderItems(x, y, depth)
		}
	}
	if !isScalar(a) || !isScalar(b) {
		r.misuse("ordered", a, b)
	}
	r.payForScalar(a)
	sign, err := value.Compare(a, b)
	r.check(err)
	return sign
}

func (r *renderer) orderItems(a, b []value.Value, depth int) int {
	for i := range min(len(a), len(b)) {
		if !r.equalAt(a[i], b[i], depth+1) {
			return r.orderAt(a[i], b[i], depth+1)
		}
	}
	return cmp.Compare(len(a), len(b))
}

func (r *renderer) contains(in, x value.Value) bool {
	switch in := in.(type) {
	case string, markup:
		s := r.text(in)
		r.scan(len(s))
		return strings.Contains(s, r.text(x))
	case *value.Dict:
		return in.Find(r.key(x)) >= 0
	case *value.List:
		return r.position(in.Items, x) >= 0
	case *set:
		return r.contains(in.members, x)
	case *view:
		if in.kind == "keys" {
			return r.contains(in.dict, x)
		}
		if in.kind == "items" {
			r.key(x)
		}
	case value.Bytes:
		r.refuse("searching bytes")
	case Object:
		found, err := in.Contains(r.key(x))
		r.check(err)
		return found
	}
	return r.anyItem(in, func(item value.Value) bool { return r.equal(item, x) })
}

func (r *renderer) position(items []value.Value, x value.Value) int {
	s, isText := x.(string)
	for i, item := range items {
		// Templates often search a long list of names, which costs far less than a step each.
		if t, ok := item.(string); ok && isText && len(s) < 8*bytesPerStep {
			if i%16 == 0 {
				r.step(1)
			}
			if s == t {
				return i
			}
		} else if r.equal(item, x) {
			return i
		}
	}
	return -1
}

// identical is Python's is, where the answer does not depend on its caches.
func (r *renderer) identical(a, b value.Value) bool {
	for _, v := range [...]value.Value{a, b} {
		if v == nil || is[bool](v) {
			return a == b
		}
	}
	if isScalar(a) && isScalar(b) && !r.equal(a, b) {
		return false
	}
	if !is[*value.List](a) && !is[*value.Dict](a) {
		r.refuse("the identity of such values")
	}
	return a == b
}
