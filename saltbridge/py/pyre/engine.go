package pyre

import (
	"errors"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

type mode int

const (
	anchored mode = iota
	anywhere
	// advancing refuses an empty match where the search starts.
	advancing
	modes
)

// engines hold one translation of a pattern, compiled for each mode on first use.
type engines struct {
	translation func() (*translator, error)
	shared      [modes]struct {
		once sync.Once
		re   *regexp2.Regexp
		err  error
	}
}

func (r *Regexp) enginesFor(s string) (*engines, error) {
	unsettled := func(c rune) bool { return !value.Settled(c) || r.parsed.foldsCase && hasWideCase(c) }
	switch {
	case s == "" && r.parsed.hasNonBoundary:
		return nil, errors.New(`\B on empty text depends on the version of Python`)
	case pystr.IsASCII(s):
		return &r.ascii, nil
	case !utf8.ValidString(s) || strings.ContainsFunc(s, unsettled):
		return nil, errors.New("a regular expression meets a character that Python may class or fold otherwise")
	}
	return &r.wide, nil
}

func (e *engines) compile(m mode, timeout time.Duration) (*regexp2.Regexp, error) {
	t, err := e.translation()
	if err != nil {
		return nil, err
	}
	around := [modes][2]string{anchored: {`\A(?:`, `)`}, advancing: {`(?:`, `)(?!\G)`}}[m]
	re, err := regexp2.Compile(around[0] + t.out.String() + around[1])
	if err != nil {
		return nil, errors.New("a regular expression is too complex")
	}
	re.MatchTimeout = timeout
	return re, nil
}

// regexp2 keeps its timeout in the compiled pattern, which requests share. So a
// search that outlasts firstTry starts again on a copy, with the time that its request has left.
const firstTry = 100 * time.Millisecond

// run calls search, and replaces regexp2's errors, which may quote the text.
func (e *engines) run(m mode, b *budget.Budget, search func(*regexp2.Regexp) error) error {
	shared := &e.shared[m]
	shared.once.Do(func() { shared.re, shared.err = e.compile(m, firstTry) })
	if shared.err != nil {
		return shared.err
	}
	err := search(shared.re)
	left, late := b.TimeLeft()
	if late != nil {
		return late
	}
	if errors.Is(err, regexp2.ErrMatchTimeout) {
		var own *regexp2.Regexp
		if own, err = e.compile(m, left); err == nil {
			err = search(own)
		}
	}
	switch {
	case errors.Is(err, regexp2.ErrMatchTimeout):
		return b.OutOfTime()
	case err != nil:
		return errors.New("a regular expression backtracks too deeply")
	}
	return nil
}
