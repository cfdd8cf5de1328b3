package jinja

import "pillard/saltbridge/release"

// follows reports whether the release has f, and stops if that is not known.
func (r *renderer) follows(f release.Feature) bool {
	has, known := r.env.Salt.Has(f)
	if !known {
		r.refuse("what this release of Salt does here")
	}
	return has
}

func (r *renderer) require(f release.Feature) {
	if f != 0 && !r.follows(f) {
		r.refuse("a feature of a later release")
	}
}
