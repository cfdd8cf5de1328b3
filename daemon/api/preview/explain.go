package preview

import (
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (p *Service) render(c *gate.Call, req ops.MinionRequest) (ops.Value, error) {
	s, err := p.newSubject(c, req, false)
	if err != nil {
		return ops.Value{}, err
	}
	if caveats := s.caveats(); len(caveats) > 0 && c.Peer != nil {
		_ = c.Peer.Note(ops.Remarks{Notes: caveats}) // If the caller has gone, the reply finds that too.
	}
	return s.shown().Pillar()
}

func (p *Service) explain(c *gate.Call, req ops.ExplainRequest) (ops.Explanation, error) {
	s, err := p.newSubject(c, req.MinionRequest, true)
	if err != nil {
		return ops.Explanation{}, err
	}
	notes := s.caveats()
	if s.files.Empty() {
		notes = append(notes, "Salt renders the SLS files itself, so pillard knows their keys from the minion's last request, and not their values")
	}
	return s.shown().Explanation(req.Key, notes)
}

// caveats says why the real minion's pillar may be another.
func (s *subject) caveats() []string {
	notes := s.Mistyped(s.minion.ID)
	if len(s.minion.Grains) == 0 && !s.files.Empty() {
		notes = append(notes, "this minion has not asked for its pillar yet, so its grains are not known")
	} else if _, known := store.Minions().Find(s.View, s.minion.ID); !known && len(notes) == 0 {
		notes = append(notes, "no minion of this ID has asked for its pillar yet")
	}
	return notes
}
