package jinja

import (
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

func regexFilters() methods {
	return methods{
		"regex_escape": unary(func(r *renderer, v value.Value) string { return r.paidFor(pyre.Escape(r.plainText(v))) }),
		"regex_search": regexGroups((*pyre.Regexp).Search),
		"regex_match":  regexGroups((*pyre.Regexp).Match),
		"regex_replace": def("rgx val ignorecase multiline", func(r *renderer, a []value.Value) value.Value {
			text := r.text(a[0])
			out := r.mustText(r.pattern(a[1], a[3], a[4]).Sub(r.plainText(a[2]), text, r.env.Budget))
			if out == text {
				// Python may then return its input itself.
				return r.plainText(a[0])
			}
			return out
		}, false, false),
		"check_whitelist_blacklist": def("whitelist blacklist", func(r *renderer, a []value.Value) value.Value {
			allowed, banned := r.matchesAny(a[0], a[1]), r.matchesAny(a[0], a[2])
			return !banned && (allowed || !r.truth(a[1]))
		}, nil, nil),
	}
}

type patternKey struct {
	text  string
	flags pyre.Flags
}

func (r *renderer) pattern(text, ignoreCase, multiline value.Value) *pyre.Regexp {
	key := patternKey{text: r.text(text)}
	if r.truth(ignoreCase) {
		key.flags |= pyre.IgnoreCase
	}
	if r.truth(multiline) {
		key.flags |= pyre.Multiline
	}
	r.step(stepBatch / 16)
	if r.patterns[key] == nil {
		r.grow(byteBatch + product(len(key.text), entryBytes))
		re, err := pyre.Compile(key.text, key.flags)
		r.check(err)
		if r.patterns == nil {
			r.patterns = map[patternKey]*pyre.Regexp{}
		}
		r.patterns[key] = re
	}
	return r.patterns[key]
}

func regexGroups(find func(*pyre.Regexp, string, *budget.Budget) ([]value.Value, error)) *builtin {
	return def("rgx ignorecase multiline", func(r *renderer, a []value.Value) value.Value {
		groups, err := find(r.pattern(a[1], a[2], a[3]), r.text(a[0]), r.env.Budget)
		r.check(err)
		switch {
		case groups == nil:
			return nil
		case len(groups) == 1 && r.follows(release.WholeMatch):
			return value.Tuple(groups)
		}
		return value.Tuple(groups[1:])
	}, false, false)
}

// matchesAny reports whether v matches one of the patterns, as a glob or a whole regular expression.
func (r *renderer) matchesAny(v, patterns value.Value) bool {
	if !r.truth(patterns) {
		return false
	}
	if !isContainer(patterns) {
		patterns = value.Tuple{patterns}
	}
	return r.anyItem(patterns, func(pattern value.Value) bool {
		s, expr := r.text(v), r.text(pattern)
		r.scan(product(len(s), len(expr)))
		if r.truth(r.must(pyre.Fnmatch(s, expr))) {
			return true
		}
		// After \A a star is a mistake, which Salt takes as no match.
		return !strings.HasPrefix(expr, "*") && r.truth(r.must(r.pattern(`\A`+expr+`\Z`, false, false).Matches(s, r.env.Budget)))
	})
}
