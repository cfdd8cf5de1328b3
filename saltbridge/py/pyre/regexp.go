// Package pyre matches as Python's re and fnmatch do. A pattern or a text on
// which it might differ from any Python that Salt runs on is an error, as is a
// pattern that Python refuses. Errors quote neither.
package pyre

import (
	"errors"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// Flags are those of re.
type Flags uint8

// The flags that a caller or a pattern can set.
const (
	IgnoreCase Flags = 1 << iota
	Multiline
	dotAll
	verbose
	asciiOnly
)

// A Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	parsed *translator
	// Classes such as \w are cheap to compile for ASCII, so each kind of text has its engines.
	ascii, wide engines
}

// Compile is re.compile.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	parsed, err := translate(pattern, flags, false)
	if err != nil {
		return nil, err
	}
	r := &Regexp{parsed: parsed}
	r.ascii.translation = func() (*translator, error) { return parsed, nil }
	r.wide.translation = func() (*translator, error) { return translate(pattern, flags, true) }
	return r, nil
}

// Matches is bool(re.match(pattern, s)).
func (r *Regexp) Matches(s string, b *budget.Budget) (found bool, err error) {
	engines, err := r.enginesFor(s)
	if err != nil {
		return false, err
	}
	err = engines.run(anchored, b, func(re *regexp2.Regexp) (err error) {
		found, err = re.MatchString(s)
		return err
	})
	return found, err
}

// Match is re.match. It returns nil, or the whole match and then each group: a
// string, or nil if it took no part.
func (r *Regexp) Match(s string, b *budget.Budget) ([]value.Value, error) {
	return r.groups(s, anchored, b)
}

// Search is re.search, with results as Match gives them.
func (r *Regexp) Search(s string, b *budget.Budget) ([]value.Value, error) {
	return r.groups(s, anywhere, b)
}

var errOddLoop = errors.New("a regular expression repeats something that may be empty or may skip a group")

func (r *Regexp) groups(s string, m mode, b *budget.Budget) ([]value.Value, error) {
	if r.parsed.hasOddLoop {
		return nil, errOddLoop
	}
	engines, err := r.enginesFor(s)
	if err != nil {
		return nil, err
	}
	var match *regexp2.Match
	err = engines.run(m, b, func(re *regexp2.Regexp) (err error) {
		match, err = re.FindStringMatch(s)
		return err
	})
	if match == nil {
		return nil, err
	}
	var groups []value.Value
	for _, g := range match.Groups() {
		if len(g.Captures) == 0 {
			groups = append(groups, nil)
		} else {
			groups = append(groups, g.String())
		}
	}
	return groups, nil
}

// Escape is re.escape.
func Escape(s string) string {
	var out strings.Builder
	for i := range len(s) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", s[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(s[i])
	}
	return out.String()
}
