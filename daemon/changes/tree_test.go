package changes

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

func randomDict(dice *rand.Rand, depth int) *value.Dict {
	d := &value.Dict{}
	for range dice.IntN(4) {
		values := []value.Value{1, 1.0, true, "1", "", nil, value.NewList(1), value.Conceal("a"), value.Conceal("b")}
		v := values[dice.IntN(len(values))]
		if depth > 0 && dice.IntN(2) == 0 {
			v = randomDict(dice, depth-1)
		}
		d.Set(string(rune('a'+dice.IntN(3))), v)
	}
	return d
}

// Trees hold only digests, and must find the same differences as a comparison of the values.
func TestTreesDifferWhereThePillarsDo(t *testing.T) {
	dice, f := rand.New(rand.NewPCG(1, 2)), newForest()
	for range 3000 {
		was, now := randomDict(dice, 2), randomDict(dice, 2)
		var got, want []string
		diff(nil, f.treeOf(was), f.treeOf(now), func(path []string, _ string) { got = append(got, strings.Join(path, ":")) })
		for _, d := range resolve.Diff(was, now, true) {
			want = append(want, strings.Join(d.Path, ":"))
		}
		covered := func(keys, by []string) bool {
			return !slices.ContainsFunc(keys, func(key string) bool {
				return !slices.ContainsFunc(by, func(other string) bool { return model.Overlap(key, other) })
			})
		}
		if !covered(got, want) || !covered(want, got) {
			t.Fatalf("from %s to %s, the trees differ at %v, and the values at %v", pyjson.Line(was), pyjson.Line(now), got, want)
		}
	}
}
