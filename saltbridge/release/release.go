// Package release says which of Salt's releases have which behaviour. Where
// that is not known, it says so, and the caller lets Salt decide.
package release

import "slices"

// A Version is a release of Salt, such as 3006.9. The zero value is the newest.
type Version struct {
	Major, Minor int
	// Python is the version of the Python that Salt runs on, such as {3, 14, 2}, or zero if that is not known.
	Python [3]int
}

// A Feature is a set of behaviours that not every release has.
type Feature uint16

// The features.
const (
	OptionsHeader   Feature = 1 << iota // a first line of #jinja2: sets options
	QuotedLines                         // a printed dict has its multi-line strings in YAML's quotes
	EntryFilters                        // to_entries and from_entries
	WholeMatch                          // regex_match without groups returns the match
	PassesUndefined                     // yaml, json and their kin return an undefined input
	MatchesKeys                         // a target's pattern is matched against a dict's keys
	TrimsSLSName                        // the path variables ignore the dots at the end of an SLS name

	// These depend on Python's version.

	IntIsInteger      // an int has the method is_integer
	BitCount          // an int has the method bit_count
	WrapsWithoutSpace // textwrap drops the space at the end of a full line, before a word that it breaks
)

// Has reports whether v has all of f, and whether that is known.
func (v Version) Has(f Feature) (has, known bool) {
	present, absent := v.features()
	alsoPresent, alsoAbsent := v.pythonFeatures()
	present, absent = present|alsoPresent, absent|alsoAbsent
	has = present&f == f
	return has, has || absent&f != 0
}

func (v Version) pythonFeatures() (present, absent Feature) {
	since := func(version ...int) bool { return slices.Compare(v.Python[:], version) >= 0 }
	switch {
	case v == Version{}, since(3, 14, 1):
		return IntIsInteger | BitCount | WrapsWithoutSpace, 0
	case since(3, 13):
		// textwrap changed in a patch release of 3.13, and in one of 3.14.
		return IntIsInteger | BitCount, 0
	case since(3, 12):
		return IntIsInteger | BitCount, WrapsWithoutSpace
	case since(3, 10):
		return BitCount, IntIsInteger | WrapsWithoutSpace
	case since(3):
		return 0, IntIsInteger | BitCount | WrapsWithoutSpace
	}
	return 0, 0
}

// Most features came in patch releases, of which only the first and the latest were read.
func (v Version) features() (present, absent Feature) {
	const patches = OptionsHeader | QuotedLines | PassesUndefined | MatchesKeys
	switch {
	case v.Major == 0, v.Major > 3008, v.Major == 3008 && v.Minor >= 4:
		return patches | EntryFilters | WholeMatch | TrimsSLSName, 0
	case v.Major == 3007 && v.Minor >= 17:
		return patches | EntryFilters | WholeMatch, 0
	case v.Major == 3007 && v.Minor <= 1:
		return EntryFilters, patches | WholeMatch | TrimsSLSName
	case v.Major == 3007 && v.Minor == 16:
		return patches | EntryFilters | WholeMatch, TrimsSLSName
	case v.Major >= 3007:
		return EntryFilters, 0
	case v.Major == 3006 && v.Minor == 29:
		return patches, EntryFilters | WholeMatch | TrimsSLSName
	case v.Major == 3006 && v.Minor > 29:
		return patches, EntryFilters | WholeMatch
	case v.Minor == 0:
		return 0, patches | EntryFilters | WholeMatch
	}
	return 0, EntryFilters | WholeMatch
}
