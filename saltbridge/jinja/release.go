package jinja

// A feature is a set of behaviours that not every release of Salt has.
type feature uint8

const (
	optionsHeader   feature = 1 << iota // a first line of #jinja2: sets options
	quotedLines                         // a printed dict has its multi-line strings in YAML's quotes
	entryFilters                        // to_entries and from_entries
	wholeMatch                          // regex_match without groups returns the match
	passesUndefined                     // yaml, json and their kin return an undefined input
)

func (v Release) atLeast(major, minor int) bool {
	return v == Release{} || v.Major > major || v.Major == major && v.Minor >= minor
}

// features returns what the release is known to have, and known to lack. Most
// came in patch releases, of which only the first and the latest were read.
func (v Release) features() (has, lacks feature) {
	const patches = optionsHeader | quotedLines | passesUndefined
	switch {
	case v.atLeast(3008, 4) || v.Major == 3007 && v.Minor >= 17:
		return patches | entryFilters | wholeMatch, 0
	case v.Major == 3007 && v.Minor <= 1:
		return entryFilters, patches | wholeMatch
	case v.Major >= 3007:
		return entryFilters, 0
	case v.atLeast(3006, 29):
		return patches, entryFilters | wholeMatch
	case v.Minor == 0:
		return 0, patches | entryFilters | wholeMatch
	}
	return 0, entryFilters | wholeMatch
}

// follows reports whether the release has f, and stops if that is not known.
func (r *renderer) follows(f feature) bool {
	has, lacks := r.env.Salt.features()
	if has&f != f && lacks&f == 0 {
		r.refuse("what this release of Salt does here")
	}
	return has&f == f
}

func (r *renderer) require(f feature) {
	if f != 0 && !r.follows(f) {
		r.refuse("a feature of a later release")
	}
}
