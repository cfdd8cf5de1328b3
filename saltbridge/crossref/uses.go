package crossref

import (
	"slices"
	"strings"
)

// Key returns the place of the value that u is part of, as pillar.get takes it.
func (u Use) Key() string { return strings.Join(u.Path, ":") }

// overlap reports whether one of two keys is the other, or lies inside it.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+":", b+":") || strings.HasPrefix(b+":", a+":")
}

// Reads reports whether the value of r changes with a key of a set or, for "", of the pillar.
func (r *Ref) Reads(set, key string) bool { return r.Set == set && overlap(r.Key, key) }

// Dependents returns the uses whose values are made from a key of a set or, for "", of the
// pillar. Those that refer to it come first, and then those that refer to these.
func Dependents(uses []Use, set, key string) (found []Use) {
	rest := slices.Clone(uses)
	take := func(set, key string) {
		rest = slices.DeleteFunc(rest, func(u Use) bool {
			if u.Reads(set, key) {
				found = append(found, u)
			}
			return u.Reads(set, key)
		})
	}
	take(set, key)
	// Each round may add to found.
	for done := 0; done < len(found) && len(rest) > 0; done++ {
		take("", found[done].Key())
	}
	return found
}
