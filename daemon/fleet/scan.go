package fleet

import (
	"cmp"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

// A scan is one look at the fleet, with every answer so far taken into account.
// It holds no lock, so it may compile for as long as it needs.
type scan struct {
	*gate.Call
	*members
	fleet *Fleet
	// settings stands for the master's options and the GPG keys.
	settings store.Serials

	// These are set by snapshot, on first use, since that waits for the file watcher.
	looked bool
	files  pillar.Snapshot
	master model.Master
	keys   sls.Keys
	// batch is made for the first render.
	batch *pillar.Renderer
	// err is why the scan's results can't be used.
	err error
}

// scan begins a scan, and points c at its view of the store.
func (f *Fleet) scan(c *gate.Call) (*scan, error) {
	if err := c.Look(); err != nil {
		return nil, err
	}
	list := f.learn(c)
	return &scan{Call: c, members: list, fleet: f, settings: settingsOf(c.View)}, nil
}

func settingsOf(view *store.View) store.Serials {
	return store.SerialsOf(view, store.Masters(), store.GPGKeys())
}

// snapshot returns the files as the scan first saw them.
func (s *scan) snapshot() pillar.Snapshot {
	if !s.looked {
		s.looked, s.files, s.keys = true, s.fleet.source.Snapshot(), s.fleet.secrets.Keys(s.Call)
		s.master, s.err = pillar.StoredMaster(s.View)
	}
	return s.files
}

// failure returns why the scan's results can't be used, if they can't.
func (s *scan) failure() error { return cmp.Or(s.err, s.Ctx.Err()) }

// minion returns m as it would now present itself to the master.
func (s *scan) minion(m *member) (*model.Minion, error) {
	stored, err := store.Minions().Get(s.View, m.id)
	minion := *cmp.Or(stored, &model.Minion{ID: m.id})
	minion.Env = m.env()
	return &minion, err
}

// render compiles m's pillar without Salt, and fetches nothing.
func (s *scan) render(m *member) (res pillar.Result, hasGrains bool, err error) {
	minion, err := s.minion(m)
	if err != nil {
		return res, false, err
	}
	files := s.snapshot()
	req, err := pillar.RequestOf(minion, s.master)
	if err != nil {
		return res, false, err
	}
	req.Keys = s.keys
	if s.batch == nil {
		s.batch = s.fleet.renderer.Batch()
	}
	res, err = s.batch.Render(s.Ctx, files, s.Index, req)
	return res, len(minion.Grains) > 0, err
}

// values returns the digest of m's stored values.
func (s *scan) values(m *member) model.Digest {
	return s.fleet.renderer.Digest(stackOf(s.Call, m), nil)
}

// update changes the fleet for later scans. This one keeps its members and its view.
func (s *scan) update(do func(*update)) {
	s.fleet.update(s.fleet.gate.NewCall(s.Ctx, s.Caller, s.Op), do)
}

// settle notes that the stored values of some members, as the scan sees them, call for no refresh.
func (s *scan) settle(settled []*member) {
	values := map[*member]model.Digest{}
	for _, m := range settled {
		if now := s.values(m); now != m.state.Values {
			values[m] = now
		}
	}
	if len(values) == 0 {
		return
	}
	s.update(func(u *update) {
		for m, digest := range values {
			// What was learned of it since the scan began is newer.
			if now := u.find(m.id); now != nil && now.state.Values == m.state.Values && now.state.Held == m.state.Held {
				u.edit(m.id).settle(digest, m.state.Sets)
			}
		}
	})
}
