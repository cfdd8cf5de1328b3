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

// features returns what the release is known to have, and known to lack.
func (v Release) features() (has, lacks feature) {
	switch {
	case v.atLeast(3008, 4):
		return ^feature(0), 0
	case v.Major == 3006 && v.Minor >= 29:
		return optionsHeader | quotedLines | passesUndefined, wholeMatch | entryFilters
	}
	return 0, 0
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
