package fleet

import (
	"crypto/sha256"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
)

// Digests that no pillar has.
const (
	// broken stands for any errors.
	broken model.Digest = 1
	// owed, as a stored state's Values, makes a refresh due.
	owed model.Digest = 2
)

// An expected is what a minion would get from some inputs.
type expected struct {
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
	files pillar.Snapshot
	stack [sha256.Size]byte
	env   string
}

func (s *scan) settings() [2]uint64 {
	return [2]uint64{store.Masters().Stats(s.View).Serial, store.GPGKeys().Stats(s.View).Serial}
}

// watch makes the scan see the files as they are now.
func (s *scan) watch() pillar.Snapshot {
	if !s.watched {
		s.watched, s.files, s.keys = true, s.fleet.source.Snapshot(), s.fleet.secrets.Keys(s.Call)
		s.master, s.err = pillar.StoredMaster(s.View)
	}
	return s.files
}

// render compiles a known minion's pillar without Salt, and fetches nothing.
func (s *scan) render(id, env string) (res pillar.Result, hasGrains bool, err error) {
	stored, err := store.Minions().Get(s.View, id)
	if err != nil {
		return res, false, err
	}
	minion := *stored
	minion.Env = env
	req, err := pillar.RequestOf(&minion, s.master)
	if err != nil {
		return res, false, err
	}
	req.Keys = s.keys
	res, err = s.fleet.renderer.Render(s.Ctx, s.files, s.Index, req)
	return res, len(minion.Grains) > 0, err
}

func (s *scan) inputsOf(m *member) inputs { return inputs{s.watch(), s.stackOf(m).ID, m.env()} }

func (s *scan) expectedOf(d delivery) expected {
	f := expected{inputs: inputs{d.Files, d.Stack.ID, d.env}, settings: s.settings(), digest: broken, errors: d.errors, inFull: d.errors, at: d.at}
	switch {
	case d.Base == nil:
	case len(d.errors) > 0:
		f.inFull = pillar.ErrorsInFull(d.Base, resolve.Outcome{Errors: d.errors})
	default:
		f.digest = s.fleet.renderer.Digest(d.Stack, d.Base)
	}
	return f
}

// want is the best knowledge of what m would get now.
func (s *scan) want(m *member) *expected {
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
func (s *scan) guess(m *member) *expected {
	in := s.inputsOf(m)
	if g := &m.guess; g.inputs == in && g.settings == s.settings() && g.row == m.row {
		return g
	}
	res, hasGrains, err := s.render(m.id, in.env)
	if s.err != nil || s.Ctx.Err() != nil {
		return &expected{}
	}
	m.guess = expected{inputs: in, settings: s.settings(), row: m.row}
	g, base, stack := &m.guess, res.Base, res.Stack
	if err != nil {
		g.digest, g.errors, g.inFull = broken, []string{err.Error()}, []string{err.Error()}
		return g
	}
	if base.NeedsSalt {
		g.whySalt = pillar.HandBackPlaces(base)
		return g
	}
	outcome, elsewhere := res.Merge(), pillar.KeptElsewhere(stack)
	for _, r := range elsewhere {
		if s.fleet.secrets.Lost(r) {
			outcome.Errors = append(outcome.Errors, s.fleet.secrets.LostError(r).Error())
		}
	}
	// With a key skeleton, or with files that read the clock, base has no ID.
	whole := in.files.Tree != nil && base.ID != 0 && hasGrains
	g.alone = whole && len(elsewhere) == 0
	if len(outcome.Errors) > 0 {
		g.digest, g.errors, g.inFull = broken, outcome.Errors, pillar.ErrorsInFull(base, outcome)
	} else if whole {
		g.digest = s.fleet.renderer.Digest(stack, base)
	}
	return g
}

// valuesChanged reports whether m's stored values differ from those that it was last known to have.
func (s *scan) valuesChanged(m *member) bool {
	return s.fleet.renderer.Digest(s.stackOf(m), nil) != m.stored.Values
}

func (s *scan) stateOf(m *member, want *expected) string {
	switch held := m.stored.Held; {
	case want.digest == broken:
		return ops.MinionErrors
	case want.digest != 0 && want.digest == held:
		return ops.MinionCurrent
	case want.digest != 0 && held != 0, s.valuesChanged(m):
		return ops.MinionBehind
	case held == 0 || m.seen.files != s.files:
		return ops.MinionUnknown
	case m.seen.digest == broken:
		return ops.MinionUnknown
	case m.seen.digest != 0 && m.seen.digest != held:
		return ops.MinionBehind
	}
	return ops.MinionCurrent
}
