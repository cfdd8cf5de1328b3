package fleet

import (
	"crypto/sha256"
	"slices"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

// Digests that no pillar has.
const (
	// broken stands for any pillar with errors.
	broken model.Digest = 1
	// owed, as a state's Values, makes a refresh due.
	owed model.Digest = 2
)

// An expected is the pillar that a minion would get from some inputs. It never changes.
type expected struct {
	inputs
	// sets are those that the files referred to. The minion may hold a pillar that refers to others.
	sets []string
	// settings stands for the master's options and the GPG keys, and row for the minion's grains.
	settings store.Serials
	row      uint64
	// digest is 0 if only Salt can tell.
	digest model.Digest
	// errors are as the minion gets them, and inFull as an admin sees them.
	errors, inFull []string
	// problems are those of the errors that lie in files.
	problems []sls.Problem
	// whySalt is set if only Salt can compile the files. suspects are the places among those that look like mistakes.
	whySalt  string
	suspects []sls.HandBack
	// alone says that pillard's part of the pillar needs nothing from outside the daemon.
	alone bool
	// at is when the master asked, if it did.
	at time.Time
}

// inputs are what a pillar is made from, beside the grains and the settings.
type inputs struct {
	files pillar.Snapshot
	stack [sha256.Size]byte
	env   string
}

func (s *scan) inputsOf(m *member) inputs {
	return inputs{s.snapshot(), stackOf(s.Call, m).ID, m.env()}
}

// seenIsFresh reports whether what the master last got for m was made from today's inputs.
func (s *scan) seenIsFresh(m *member) bool {
	stack := s.Index.Stack(resolve.Scope{Minion: m.id, Env: m.env()}).Referring(m.seen.sets)
	return m.seen.inputs == inputs{s.snapshot(), stack.ID, m.env()}
}

// want is the best knowledge of what m would get now: what the master last got for it, or else a guess.
func (s *scan) want(m *member) *expected {
	fresh := s.seenIsFresh(m)
	if fresh && m.seen.settings == s.settings {
		return m.seen
	}
	guess := s.guess(m)
	if guess.digest == 0 && fresh {
		return m.seen
	}
	return s.fleet.mistakes.apply(guess)
}

// guess compiles m's pillar without Salt, unless nothing has changed since that was last done.
func (s *scan) guess(m *member) *expected {
	in := s.inputsOf(m)
	if g := m.cache.guess.Load(); g != nil && g.inputs == in && g.settings == s.settings && g.row == m.row {
		return g
	}
	res, hasGrains, err := s.render(m)
	if s.failure() != nil {
		return &expected{}
	}
	g := &expected{inputs: in, settings: s.settings, row: m.row}
	defer m.cache.guess.Store(g)
	if err != nil {
		g.digest, g.errors, g.inFull = broken, []string{err.Error()}, []string{err.Error()}
		return g
	}
	if res.Base.NeedsSalt {
		g.whySalt = pillar.HandBackPlaces(res.Base)
		g.suspects = slices.DeleteFunc(slices.Clone(res.Base.HandBacks), func(h sls.HandBack) bool { return !h.Suspect })
		return g
	}
	outcome, elsewhere := res.Merge(), pillar.KeptElsewhere(res.Stack)
	for _, r := range elsewhere {
		if s.fleet.secrets.Lost(r) {
			outcome.Errors = append(outcome.Errors, s.fleet.secrets.LostError(r).Error())
		}
	}
	// A result has no key if Salt has a part in the pillar, or if the files read the time.
	_, repeatable := res.Key()
	whole := !in.files.Empty() && repeatable && hasGrains
	g.alone = whole && len(elsewhere) == 0
	if len(outcome.Errors) > 0 {
		g.digest, g.errors, g.inFull = broken, outcome.Errors, pillar.ErrorsInFull(res.Base, outcome)
	} else if whole {
		g.digest = s.fleet.renderer.Digest(res.Stack, res.Base)
	}
	return g
}

// stateOf compares the pillar that m holds with the one that it would get.
func (s *scan) stateOf(m *member, want *expected) string {
	switch held := m.state.Held; {
	case want.digest == broken:
		return ops.MinionErrors
	case want.digest != 0 && want.digest == held:
		return ops.MinionCurrent
	case want.digest != 0 && held != 0, s.values(m) != m.state.Values:
		return ops.MinionBehind
	case held == 0, m.seen.files != s.files, m.seen.digest == broken:
		return ops.MinionUnknown
	case m.seen.digest != 0 && m.seen.digest != held:
		return ops.MinionBehind
	}
	return ops.MinionCurrent
}
