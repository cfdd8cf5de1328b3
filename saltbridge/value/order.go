package value

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Compare orders two values as Python's < does, and fails where that would.
// NaN, which has no place in an order, is an error too.
func Compare(a, b Value) (int, error) {
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			return strings.Compare(a, b), nil
		}
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b), nil
		}
	case float64:
		if b, ok := b.(float64); ok && !math.IsNaN(a) && !math.IsNaN(b) {
			return cmp.Compare(a, b), nil
		}
	case Bytes:
		if b, ok := b.(Bytes); ok {
			return cmp.Compare(a, b), nil
		}
	case *List:
		if b, ok := b.(*List); ok {
			return compareItems(a.Items, b.Items)
		}
	case Tuple:
		if b, ok := b.(Tuple); ok {
			return compareItems(a, b)
		}
	}
	x, errA := exact(a)
	y, errB := exact(b)
	switch {
	case errA != nil || errB != nil:
		return 0, cmp.Or(errA, errB)
	case x == nil || y == nil:
		return 0, fmt.Errorf("%s and %s have no order", TypeName(a), TypeName(b))
	}
	return x.Cmp(y), nil
}

func compareItems(a, b []Value) (int, error) {
	for i := range min(len(a), len(b)) {
		if !Equal(a[i], b[i]) {
			return Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b)), nil
}

// exact returns a number without rounding, or nil for anything else.
func exact(v Value) (*big.Float, error) {
	switch v := v.(type) {
	case bool:
		if v {
			return big.NewFloat(1), nil
		}
		return new(big.Float), nil
	case int:
		return new(big.Float).SetInt64(int64(v)), nil
	case *big.Int:
		return new(big.Float).SetInt(v), nil
	case float64:
		if math.IsNaN(v) {
			return nil, errors.New("NaN has no order")
		}
		return big.NewFloat(v), nil
	}
	return nil, nil
}

// SortedEntries returns a copy of d's entries in the order of their keys. It
// fails where Compare does.
func SortedEntries(d *Dict) ([]Entry, error) {
	var failure error
	entries := slices.Clone(d.Entries())
	slices.SortFunc(entries, func(a, b Entry) int {
		order, err := Compare(a.Key, b.Key)
		failure = cmp.Or(failure, err)
		return order
	})
	return entries, failure
}
