// Package release says which of Salt's releases have which behaviour. Where
// that is not known, it says so, and the caller lets Salt decide.
package release

// A Version is a release of Salt, such as 3006.9. The zero value is the newest.
type Version struct{ Major, Minor int }

// A Feature is a set of behaviours that not every release has.
type Feature uint8

// The features.
const (
	OptionsHeader   Feature = 1 << iota // a first line of #jinja2: sets options
	QuotedLines                         // a printed dict has its multi-line strings in YAML's quotes
	EntryFilters                        // to_entries and from_entries
	WholeMatch                          // regex_match without groups returns the match
	PassesUndefined                     // yaml, json and their kin return an undefined input
	MatchesKeys                         // a target's pattern is held against a dict's keys
)

// Has reports whether v has all of f, and whether that is known.
func (v Version) Has(f Feature) (has, known bool) {
	present, absent := v.features()
	has = present&f == f
	return has, has || absent&f != 0
}

// Most features came in patch releases, of which only the first and the latest were read.
func (v Version) features() (present, absent Feature) {
	const patches = OptionsHeader | QuotedLines | PassesUndefined | MatchesKeys
	switch {
	case v == Version{}, v.Major > 3008, v.Major == 3008 && v.Minor >= 4, v.Major == 3007 && v.Minor >= 17:
		return patches | EntryFilters | WholeMatch, 0
	case v.Major == 3007 && v.Minor <= 1:
		return EntryFilters, patches | WholeMatch
	case v.Major >= 3007:
		return EntryFilters, 0
	case v.Major == 3006 && v.Minor >= 29:
		return patches, EntryFilters | WholeMatch
	case v.Minor == 0:
		return 0, patches | EntryFilters | WholeMatch
	}
	return 0, EntryFilters | WholeMatch
}
