package pillar

import (
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
)

// setsOf gives, for each key of a pillar that holds a secret, the set that the secret came
// from, or "". It returns nil if none came from a set.
func setsOf(keys []string, stack *resolve.Stack, outcome resolve.Outcome) []string {
	if len(keys) == 0 {
		return nil
	}
	// Records come weakest first, so the last one at or around a key is its source.
	type source struct {
		order int
		set   string
	}
	sources, order := map[string]source{}, 0
	for r := range stack.Records {
		if order++; r.Target.Kind == model.KindSet && r.Secret() {
			sources[r.Name] = source{order, r.Target.ID}
		} else if r.Secret() {
			sources[r.Name] = source{order, ""}
		}
	}
	for _, use := range outcome.Uses {
		if key := strings.Join(use.Path, model.Separator); use.Set != "" && sources[key].order == 0 {
			sources[key] = source{set: use.Set}
		}
	}
	sets := make([]string, len(keys))
	for i, key := range keys {
		winner := sources[key]
		for outer := range model.Outer(key) {
			if other := sources[outer]; other.order > winner.order {
				winner = other
			}
		}
		sets[i] = winner.set
	}
	if !slices.ContainsFunc(sets, func(set string) bool { return set != "" }) {
		return nil
	}
	return sets
}
