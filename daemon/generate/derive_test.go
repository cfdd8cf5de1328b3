package generate_test

import (
	"testing"

	"pillard/daemon/generate"
)

// Minions' passwords would all change with these results.
func TestDeriveNeverChanges(t *testing.T) {
	recipe := generate.Recipe{Length: 20, Specials: "-._", MinDigits: 3, MinSpecial: 2}
	for want, names := range map[string][]string{"H01j02c3_CY-AjE7dJ7u": {"web1", ""}, "0Ir3jLqpxD_RPmM.07Nl": {"web", "1"}} {
		if got, err := recipe.Derive("seed", names...); got != want || err != nil {
			t.Errorf("%q gave %q, %v", names, got, err)
		}
	}
}
