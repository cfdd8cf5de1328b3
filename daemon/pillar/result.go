package pillar

import (
	"crypto/sha256"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A Result is a minion's pillar, as layers. Merging them is left to its methods,
// because most callers find what they need in a cache, by Key.
type Result struct {
	// Files is what was rendered: the zero Snapshot without a step for the roots.
	Files Snapshot
	// Base is the pillar before stored values, and Stack is those.
	Base  *sls.Result
	Stack *resolve.Stack

	// unfinished says that a later call will add the stored values, and fill in the references.
	unfinished   bool
	withoutStore bool
	renderer     *Renderer
	fetch        func(*model.Record) (value.Value, error)
	withhold     func(project string) bool
}

// A Key names all that a result is made of, so what is cached under it is never stale.
type Key struct {
	base       uint64
	stack      [sha256.Size]byte
	unfinished bool
}

// Key returns the result's key. It reports false for a result that may not be cached,
// such as one whose files read the time.
func (res Result) Key() (Key, bool) {
	return Key{res.Base.ID, res.Stack.ID, res.unfinished}, res.Base.ID != 0
}

// Merge returns the whole pillar, checked against the declarations.
func (res Result) Merge() resolve.Outcome { return res.Stack.Resolve(res.input(res.fetchAll())) }

// Explain is Merge, and says where the values at or under key came from. An empty key means all.
func (res Result) Explain(key string) (resolve.Outcome, []resolve.Provenance) {
	return res.Stack.Explain(res.input(res.fetchAll()), key)
}

func (res Result) fetchAll() fetches {
	if res.fetch == nil {
		return nil
	}
	return fetchFor(res.Stack, res.fetch)
}

func (res Result) input(got fetches) resolve.Input {
	return resolve.Input{Base: res.Base, Value: got.valueOf, Withhold: res.withhold, KeepPlaceholders: res.unfinished, WithoutStore: res.withoutStore}
}

// ErrorsInFull returns the errors of an outcome as an admin should see them, with files and lines.
func ErrorsInFull(base *sls.Result, outcome resolve.Outcome) []string {
	if len(base.Problems) == 0 {
		return outcome.Errors
	}
	var all []string
	for _, p := range base.Problems {
		all = append(all, p.String())
	}
	return append(all, outcome.Errors[len(base.Errors):]...)
}

// HandBackPlaces says where and why a compile needs Salt.
func HandBackPlaces(base *sls.Result) string {
	// A mistake in a file is one of these, and need not be the first.
	var places []string
	for _, h := range base.HandBacks {
		places = append(places, sls.Problem{File: h.File, Line: h.Line, Cause: h.Reason}.String())
	}
	return strings.Join(errs.FirstFew(slices.Compact(places)), "; ")
}
