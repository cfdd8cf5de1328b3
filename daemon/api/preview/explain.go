package preview

import (
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func (p *Service) render(c *gate.Call, req ops.MinionRequest) (ops.Value, error) {
	s, err := p.newSubject(c, req, false)
	if err != nil {
		return ops.Value{}, err
	}
	if doubts := s.doubts(); len(doubts) > 0 && c.Peer != nil {
		_ = c.Peer.Note(ops.Remarks{Notes: doubts}) // If the caller has gone, the reply finds that too.
	}
	if s.Base.NeedsSalt {
		return ops.Value{}, needsSalt(c, req.Minion, s.Base)
	}
	outcome := s.Merge()
	if len(outcome.Errors) > 0 {
		return ops.Value{}, errs.Errorf(errs.Failed, "the pillar of %s has errors: %s", req.Minion, strings.Join(shownErrors(c, s.Base, outcome), "; ")).
			WithHint("the minion gets _errors and runs no states until they are mended")
	}
	return ops.Value{V: outcome.Pillar}, nil
}

func (p *Service) explain(c *gate.Call, req ops.ExplainRequest) (ops.Explanation, error) {
	s, err := p.newSubject(c, req.MinionRequest, true)
	if err != nil {
		return ops.Explanation{}, err
	}
	outcome, provenances := s.Explain(req.Key)
	e := ops.Explanation{
		Minion: req.Minion, Env: s.minion.Env, Errors: shownErrors(c, s.Base, outcome), Notes: s.notes(),
		Projects: []string{}, Targets: []ops.Target{}, Keys: []ops.Provenance{},
	}
	for _, project := range c.Index.ProjectsOf(req.Minion) {
		if c.May(model.Read, project) {
			e.Projects = append(e.Projects, project)
		}
	}
	for _, m := range s.Base.Matches {
		if m.Matched || c.Admin {
			e.Targets = append(e.Targets, ops.Target{Env: m.Env, Target: m.Target, Matcher: m.Matcher, Matched: m.Matched, SLS: m.SLS})
		}
	}
	for _, provenance := range provenances {
		shown := ops.Provenance{Key: strings.Join(provenance.Path, model.Separator), Path: provenance.Path, Value: ops.Value{V: provenance.Value}}
		for _, candidate := range provenance.Candidates {
			shown.Candidates = append(shown.Candidates, shownCandidate(c, candidate, provenance.Candidates[0]))
		}
		e.Keys = append(e.Keys, shown)
	}
	if len(provenances) == 0 && req.Key != "" && len(e.Errors) == 0 && !s.Base.NeedsSalt {
		return e, s.noKey(req.Key)
	}
	return e, nil
}

func (s *subject) noKey(key string) error {
	_, all := s.Explain("")
	var names []string
	for _, provenance := range all {
		names = append(names, strings.Join(provenance.Path[:min(len(provenance.Path), len(model.Path(key)))], model.Separator))
	}
	return errs.NotFoundNear(key, slices.Values(slices.Compact(names)), "minion %s has no key %s", s.minion.ID, key)
}

// doubts says why the real minion's pillar may be another.
func (s *subject) doubts() []string {
	notes := s.Mistyped(s.minion.ID)
	if len(s.minion.Grains) == 0 && s.files.Tree != nil {
		notes = append(notes, "this minion has not asked for its pillar yet, so its grains are not known")
	} else if _, known := store.Minions().Find(s.View, s.minion.ID); !known && len(notes) == 0 {
		notes = append(notes, "no minion of this ID has asked for its pillar yet")
	}
	return notes
}

func (s *subject) notes() []string {
	notes := s.doubts()
	if s.files.Tree == nil {
		notes = append(notes, "Salt renders the SLS files itself, so pillard knows their keys from the minion's last request, and not their values")
	}
	if s.Base.NeedsSalt {
		notes = append(notes, "some values are missing here, because only Salt can compile them ("+whySalt(s.Call, s.Base)+")")
	}
	return notes
}

func shownCandidate(c *gate.Call, candidate, winner resolve.Candidate) ops.Candidate {
	shown := ops.Candidate{Value: ops.Value{V: candidate.Value}, Rank: int(candidate.Rank), Layer: candidate.Rank.String(), Lost: candidate.Lost}
	foreign := func(o resolve.Candidate) bool {
		return o.Record != nil && !c.Sees(o.Record.Target) || o.Declaration != nil && o.Declaration.Project != "" && !c.May(model.Read, o.Declaration.Project)
	}
	switch r := candidate.Record; {
	case foreign(candidate):
		shown.Source, shown.Value.V = "another project", value.Mask
	case r != nil:
		at := ops.AddressOf(r.Address)
		shown.Source, shown.Record, shown.Version, shown.Written = r.String(), &at, r.Version, &r.Stamp
	case candidate.Declaration != nil:
		shown.Source, shown.Written = "declaration of "+candidate.Declaration.Name, &candidate.Declaration.Stamp
		if candidate.Declaration.Project != "" {
			shown.Source += fmt.Sprintf(" for project %s", candidate.Declaration.Project)
		}
	case candidate.Source != nil:
		shown.Source, shown.File, shown.Line = errs.FileAndLine(candidate.Source.File, candidate.Line), candidate.Source.File, candidate.Line
	default:
		shown.Source = "Salt's own pillar"
	}
	if candidate.Lost != "" && foreign(winner) {
		shown.Lost = "a value of another project wins"
	}
	return shown
}
