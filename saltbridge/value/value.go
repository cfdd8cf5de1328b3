// Package value is the one ordered, Python-shaped value type that every other
// package passes around, with Salt's strategies for merging such values.
//
// Lists and dicts are pointers and have identity, as in Python. Whatever is
// cached between requests is shared and must not be changed: copy first.
package value

import (
	"math"
	"math/big"
	"slices"
)

// A Value is one of nil, bool, int, *big.Int (only when int is too small),
// float64, string, Bytes, *List, Tuple, *Dict or Secret.
type Value = any

// MaxDepth is how deeply values may nest unless the config says otherwise.
const MaxDepth = 200

// Bytes is Python's bytes.
type Bytes string

// Tuple is Python's tuple.
type Tuple []Value

// List is Python's list.
type List struct {
	Items []Value
}

// NewList returns a list that owns items.
func NewList(items ...Value) *List { return &List{Items: items} }

// Items returns those of a list or a tuple, and whether v is one.
func Items(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// Int returns n as an int if it fits, and else n itself.
func Int(n *big.Int) Value {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}

// Truth is Python's bool(v).
func Truth(v Value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Bytes:
		return v != ""
	case *List:
		return len(v.Items) > 0
	case Tuple:
		return len(v) > 0
	case *Dict:
		return v.Len() > 0
	case Secret:
		return Truth(v.Reveal())
	}
	return true
}

// Equal is Python's a == b: True equals 1 and 1.0, and key order is ignored.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, Equal))
	case Tuple:
		b, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, b, Equal)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && (a == b || equalDicts(a, b))
	case Secret:
		b, ok := b.(Secret)
		return ok && Equal(a.Reveal(), b.Reveal())
	}
	return Hashable(b) && hashKey(a) == hashKey(b)
}

func equalDicts(a, b *Dict) bool {
	if a.Len() != b.Len() {
		return false
	}
	for k, v := range a.All() {
		if w, ok := b.Get(k); !ok || !Equal(v, w) {
			return false
		}
	}
	return true
}

// Hashable reports whether Python accepts v as a dict key.
func Hashable(v Value) bool {
	switch v := v.(type) {
	case *List, *Dict:
		return false
	case Tuple:
		return !slices.ContainsFunc(v, func(item Value) bool { return !Hashable(item) })
	}
	return true
}

type (
	bigKey   string
	tupleKey struct{ init, last any }
)

// hashKey maps hashable values that Python holds equal to one comparable Go value.
func hashKey(v Value) any {
	switch n := v.(type) {
	case bool:
		if n {
			return 1
		}
		return 0
	case float64:
		if n == math.Trunc(n) && !math.IsInf(n, 0) {
			whole, _ := big.NewFloat(n).Int(nil)
			return hashKey(Int(whole))
		}
	case *big.Int:
		return bigKey(n.Text(16))
	case Tuple:
		var key tupleKey
		for _, item := range n {
			key = tupleKey{key, hashKey(item)}
		}
		return key
	}
	return v
}
