package salttest

import (
	"fmt"
	"strings"
	"testing"

	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
)

// Same reports whether a and b agree in types, values and key order.
func Same(a, b value.Value) bool { return Show(a) == Show(b) }

// Show spells out v, with its types, its key order and its secrets.
func Show(v value.Value) string {
	switch v := v.(type) {
	case string:
		return fmt.Sprintf("%q", v)
	case value.Bytes:
		return fmt.Sprintf("b%q", string(v))
	case float64:
		return fmt.Sprintf("float(%v)", v)
	case value.Secret:
		return Show(v.Reveal())
	case value.Tuple:
		return "tuple" + Show(value.NewList(v...))
	case *value.List:
		parts := make([]string, len(v.Items))
		for i, item := range v.Items {
			parts[i] = Show(item)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *value.Dict:
		var parts []string
		for key, item := range v.All() {
			parts = append(parts, Show(key)+": "+Show(item))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}

// A Tally compares Go's answers with an oracle's. Go may refuse a case, but
// where it answers, Salt must give the same answer, and where it finds a mistake, Salt must fail.
type Tally struct {
	oracle                       *Oracle
	t                            testing.TB
	cases, valid, decided, wrong int
}

// Tally starts a comparison. When the test ends, it fails unless Go decided
// at least share (0 to 1) of the cases that Salt answered.
func (o *Oracle) Tally(t testing.TB, share float64) *Tally {
	y := &Tally{oracle: o, t: t}
	t.Cleanup(func() {
		t.Logf("Salt %d answered %d of %d cases; Go decided %d and got %d wrong", o.Version, y.valid, y.cases, y.decided, y.wrong)
		if y.valid == 0 || float64(y.decided) < share*float64(y.valid) {
			t.Errorf("Go decided too few cases: want a share of %v", share)
		}
	})
	return y
}

// Check asks Salt about c, to which Go answered got or err. It reports whether
// Go refused a case that Salt answered.
func (y *Tally) Check(c, got value.Value, err error) bool {
	y.t.Helper()
	want, raised := y.oracle.Ask(c)
	y.cases++
	if raised == nil {
		y.valid++
	}
	if mistake.Is(err) && raised == nil {
		y.t.Errorf("case %s\n  Go is sure of the mistake %v\nSalt: %s", Show(c), err, Show(want))
	}
	if err != nil {
		return raised == nil
	}
	y.decided++
	switch {
	case raised != nil:
		y.t.Errorf("case %s\n  Go: %s\nSalt: %v", Show(c), Show(got), raised)
	case !Same(got, want):
		y.t.Errorf("case %s\n  Go: %s\nSalt: %s", Show(c), Show(got), Show(want))
	default:
		return false
	}
	if y.wrong++; y.wrong >= 20 {
		y.t.FailNow()
	}
	return false
}
