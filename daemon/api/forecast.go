package api

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Digests that no pillar has.
const (
	// broken stands for any errors.
	broken model.Digest = 1
	// owed, as a standing's Values, makes a refresh due.
	owed model.Digest = 2
)

// A forecast is what a minion would get from some inputs.
type forecast struct {
	inputs
	// settings is the serials of the master's options and the GPG keys, and row that of the minion.
	settings [2]uint64
	row      uint64
	// digest is 0 if only Salt can tell.
	digest model.Digest
	// errors are as the minion gets them, and inFull as an admin sees them.
	errors, inFull []string
	// whySalt is set if only Salt can compile the files.
	whySalt string
	// alone says that pillard's part of the pillar needs nothing from outside the daemon.
	alone bool
	at    time.Time
}

type inputs struct {
	revision
	stack [sha256.Size]byte
	env   string
}

func (s *survey) settings() [2]uint64 {
	return [2]uint64{store.Masters().Stats(s.view).Serial, store.GPGKeys().Stats(s.view).Serial}
}

// watch makes the survey see the files as they are now.
func (s *survey) watch() revision {
	if s.preview == nil {
		tree := s.files()
		s.revision = revisionOf(tree)
		s.preview, s.err = s.newPreview(s.compiler, tree)
	}
	return s.revision
}

func (s *survey) inputsOf(m *member) inputs { return inputs{s.watch(), s.stackOf(m).ID, m.env()} }

// digest stands for a stack merged over base or, for nil, for its stored values alone. It is the
// same after a restart. A secret that is kept elsewhere counts by its version, and is not fetched.
func (s *survey) digest(stack *resolve.Stack, base *sls.Result) model.Digest {
	// NeedsSalt skips the declarations' checks, which such a secret could fail.
	in, key := &sls.Result{Pillar: &value.Dict{}, NeedsSalt: true}, answerKey{stack: stack.ID}
	if base != nil {
		in.Pillar, key.base = base.Pillar, base.ID
	}
	remembered := base == nil || base.ID != 0
	if known, ok := s.fleet.digests.Get(key); ok && remembered {
		return known
	}
	packed, _, _ := wire.Revealed(stack.Resolve(resolve.Input{Base: in}).Pillar) // what can't be encoded is never sent
	digest := digestOf(packed, stack)
	if remembered {
		s.fleet.digests.Add(key, digest)
	}
	return digest
}

// digestOf takes a pillar that has none of the values that stack keeps elsewhere.
// Standings store the result: were it to change, every minion would look behind.
func digestOf(packed []byte, stack *resolve.Stack) model.Digest {
	sum := sha256.New()
	sum.Write(packed)
	for _, r := range keptElsewhere(stack) {
		fmt.Fprintf(sum, "%q %d", r.Key(), r.Time.UnixNano())
	}
	return max(model.Digest(binary.BigEndian.Uint64(sum.Sum(nil))), owed+1)
}

// keptElsewhere returns the references and ephemeral secrets that no stored value replaces.
func keptElsewhere(stack *resolve.Stack) (kept []*model.Record) {
	for r := range stack.Records {
		kept = slices.DeleteFunc(kept, func(under *model.Record) bool { return !r.Elsewhere() && replaces(r.Name, r.Value.V, under.Name) })
		if r.Elsewhere() {
			kept = append(kept, r)
		}
	}
	return kept
}

func (s *survey) forecastOf(d delivery) forecast {
	f := forecast{inputs: inputs{d.revision, d.stack.ID, d.env}, settings: s.settings(), digest: broken, errors: d.errors, inFull: d.errors, at: d.at}
	switch {
	case d.base == nil:
	case len(d.errors) > 0:
		f.inFull = errorsInFull(d.base, resolve.Outcome{Errors: d.errors})
	default:
		f.digest = s.digest(d.stack, d.base)
	}
	return f
}

// want is the best knowledge of what m would get now.
func (s *survey) want(m *member) *forecast {
	fresh := m.seen.inputs == s.inputsOf(m)
	if fresh && m.seen.settings == s.settings() {
		return &m.seen
	}
	if guess := s.guess(m); guess.digest != 0 || !fresh {
		return guess
	}
	return &m.seen
}

// guess compiles m's pillar without Salt, unless nothing has changed since it last did.
func (s *survey) guess(m *member) *forecast {
	in := s.inputsOf(m)
	if g := &m.guess; g.inputs == in && g.settings == s.settings() && g.row == m.row {
		return g
	}
	minion, err := store.Minions().Get(s.view, m.id)
	var base *sls.Result
	if err == nil && s.err == nil {
		minion.Env = in.env
		base, err = s.preview.compile(minion)
	}
	if s.err != nil || s.ctx.Err() != nil {
		return &forecast{}
	}
	m.guess = forecast{inputs: in, settings: s.settings(), row: m.row}
	g, stack := &m.guess, s.stackOf(m)
	if err != nil {
		g.digest, g.errors, g.inFull = broken, []string{err.Error()}, []string{err.Error()}
		return g
	}
	if base.NeedsSalt {
		g.whySalt = handBackPlaces(base)
		return g
	}
	outcome, elsewhere := stack.Resolve(resolve.Input{Base: base}), keptElsewhere(stack)
	for _, r := range elsewhere {
		if s.lost(r) {
			outcome.Errors = append(outcome.Errors, s.lostError(r).Error())
		}
	}
	// With an outline, or with files that read the clock, base has no ID.
	whole := in.tree != nil && base.ID != 0 && len(minion.Grains) > 0
	g.alone = whole && len(elsewhere) == 0
	if len(outcome.Errors) > 0 {
		g.digest, g.errors, g.inFull = broken, outcome.Errors, errorsInFull(base, outcome)
	} else if whole {
		g.digest = s.digest(stack, base)
	}
	return g
}

// valuesChanged reports whether m's stored values differ from those that it was last known to have.
func (s *survey) valuesChanged(m *member) bool {
	return s.digest(s.stackOf(m), nil) != m.standing.Values
}

func (s *survey) stateOf(m *member, want *forecast) string {
	switch held := m.standing.Held; {
	case want.digest == broken:
		return ops.MinionErrors
	case want.digest != 0 && want.digest == held:
		return ops.MinionCurrent
	case want.digest != 0 && held != 0, s.valuesChanged(m):
		return ops.MinionBehind
	case held == 0 || m.seen.revision != s.revision:
		return ops.MinionUnknown
	case m.seen.digest == broken:
		return ops.MinionUnknown
	case m.seen.digest != 0 && m.seen.digest != held:
		return ops.MinionBehind
	}
	return ops.MinionCurrent
}
