// Package pyre matches as Python's re and fnmatch do. A pattern or a text on
// which it might differ from any Python that Salt runs on is an error, as is a
// pattern that Python refuses. Errors quote neither.
package pyre

import (
	"errors"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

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
	pattern string
	flags   Flags
	limit   time.Duration
	shape   *translator
	// Classes such as \w are cheap to compile for ASCII, so each kind of text has its engines.
	engines [2][modes]engine
}

type mode int

const (
	anchored mode = iota
	anywhere
	// advancing refuses an empty match where the search starts.
	advancing
	modes
)

type engine struct {
	once sync.Once
	re   *regexp2.Regexp
	err  error
}

// Compile is re.compile. A match that takes longer than limit fails with *budget.ExceededError.
func Compile(pattern string, flags Flags, limit time.Duration) (*Regexp, error) {
	shape, err := translate(pattern, flags, false)
	if err != nil {
		return nil, err
	}
	return &Regexp{pattern: pattern, flags: flags, limit: limit, shape: shape}, nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// engine returns what matches s in the mode.
func (r *Regexp) engine(s string, m mode) (*regexp2.Regexp, error) {
	if s == "" && r.shape.hasNonBoundary {
		return nil, errors.New(`\B on empty text depends on the version of Python`)
	}
	wide := !isASCII(s)
	e := &r.engines[0][m]
	if wide {
		if !utf8.ValidString(s) || strings.ContainsFunc(s, func(c rune) bool { return !value.Settled(c) || r.shape.foldsCase && hasWideCase(c) }) {
			return nil, errors.New("a regular expression meets a character that Python may class or fold otherwise")
		}
		e = &r.engines[1][m]
	}
	e.once.Do(func() { e.re, e.err = r.build(wide, m) })
	return e.re, e.err
}

func (r *Regexp) build(wide bool, m mode) (*regexp2.Regexp, error) {
	t := r.shape
	if wide {
		var err error
		if t, err = translate(r.pattern, r.flags, true); err != nil {
			return nil, err
		}
	}
	around := [modes][2]string{anchored: {`\A(?:`, `)`}, advancing: {`(?:`, `)(?!\G)`}}[m]
	re, err := regexp2.Compile(around[0] + t.out.String() + around[1])
	if err != nil {
		return nil, errors.New("a regular expression is too complex")
	}
	re.MatchTimeout = r.limit
	return re, nil
}

// explain replaces regexp2's errors, which may quote the text.
func (r *Regexp) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, regexp2.ErrMatchTimeout):
		return &budget.ExceededError{Setting: "render_time", Limit: r.limit}
	}
	return errors.New("a regular expression backtracks too deeply")
}

// Matches is bool(re.match(pattern, s)).
func (r *Regexp) Matches(s string) (bool, error) {
	re, err := r.engine(s, anchored)
	if err != nil {
		return false, err
	}
	found, err := re.MatchString(s)
	return found, r.explain(err)
}

// Match is re.match. It returns nil, or the whole match and then each group: a
// string, or nil if it took no part.
func (r *Regexp) Match(s string) ([]value.Value, error) { return r.groups(s, anchored) }

// Search is re.search, with results as Match gives them.
func (r *Regexp) Search(s string) ([]value.Value, error) { return r.groups(s, anywhere) }

func (r *Regexp) groups(s string, m mode) ([]value.Value, error) {
	re, err := r.engine(s, m)
	if err != nil {
		return nil, err
	}
	match, err := re.FindStringMatch(s)
	if match == nil {
		return nil, r.explain(err)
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
