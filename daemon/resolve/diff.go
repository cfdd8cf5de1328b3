package resolve

import (
	"math"
	"slices"

	"pillard/saltbridge/value"
)

// A Difference is one key that two pillars disagree on.
type Difference struct {
	Path           []string
	Before, After  value.Value
	Added, Removed bool
}

// Diff lists where after differs from before. Two secrets are the same only if
// they are the same object, unless compareSecrets is set: the answer would
// let a caller test a guess.
func Diff(before, after *value.Dict, compareSecrets bool) []Difference {
	d := differ{compareSecrets: compareSecrets}
	d.dicts(nil, before, after)
	return d.found
}

type differ struct {
	compareSecrets bool
	found          []Difference
}

func (d *differ) dicts(path []string, before, after *value.Dict) {
	at := func(key value.Value) []string { return append(slices.Clip(path), KeyText(key)) }
	for key, now := range after.All() {
		was, had := before.Get(key)
		wasDict, _ := was.(*value.Dict)
		nowDict, _ := now.(*value.Dict)
		switch {
		case had && d.same(was, now):
		case nowDict.Len() > 0 && (wasDict != nil || !had), nowDict != nil && wasDict.Len() > 0:
			d.dicts(at(key), wasDict, nowDict)
		default:
			d.found = append(d.found, Difference{Path: at(key), Before: was, After: now, Added: !had})
		}
	}
	for key, was := range before.All() {
		if after.Find(key) < 0 {
			d.found = append(d.found, Difference{Path: at(key), Before: was, Removed: true})
		}
	}
}

// same is stricter than Python's ==, for which 1, 1.0 and True are equal.
func (d *differ) same(a, b value.Value) bool {
	switch a := a.(type) {
	case value.Secret:
		b, ok := b.(value.Secret)
		return ok && (a == b || d.compareSecrets && d.same(a.Reveal(), b.Reveal()))
	case *value.Dict:
		b, ok := b.(*value.Dict)
		return ok && (a == b || a.Len() == b.Len() && !slices.ContainsFunc(a.Entries(), func(e value.Entry) bool {
			other, found := b.Get(e.Key)
			return !found || !d.same(e.Value, other)
		}))
	case *value.List:
		b, ok := b.(*value.List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, d.same))
	case float64:
		b, ok := b.(float64)
		return ok && (value.Identical(a, b) || math.IsNaN(a) && math.IsNaN(b))
	}
	return value.TypeName(a) == value.TypeName(b) && value.Equal(a, b)
}

// Same reports whether a and b have the same types and values, secrets included, in any order of keys.
func Same(a, b value.Value) bool { return (&differ{compareSecrets: true}).same(a, b) }
