package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/budget"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Subject is one minion, rendered for a person to look at.
type Subject struct {
	Reader
	Minion model.Minion
	Index  *resolve.Index
	Paths  Paths
	pillar.Result
}

// Pillar returns the whole pillar, or an error if it has errors or is not all known.
func (s *Subject) Pillar() (ops.Value, error) {
	outcome := s.Merge()
	if len(outcome.Errors) > 0 && (!s.Base.NeedsSalt || len(s.Base.Errors) > 0) {
		return ops.Value{}, errs.Errorf(errs.Failed, "the pillar of %s has errors: %s", s.Minion.ID, s.Paths.one(strings.Join(s.errors(s.Base, outcome), "; "))).
			WithHint("the minion gets _errors and runs no states until they are fixed")
	}
	if s.Base.NeedsSalt {
		return ops.Value{}, errs.Errorf(errs.Unavailable, "the pillar of %s can't be compiled without Salt (%s)", s.Minion.ID, s.Paths.one(s.whySalt(s.Base))).
			WithTerminalHint("pillarctl explain %s shows the rest of it", errs.ShellWord(s.Minion.ID))
	}
	return ops.Value{V: outcome.Pillar}, nil
}

// Explanation says where the values at or under key came from. The subject must have been rendered with Trace.
func (s *Subject) Explanation(key string, notes []string) (ops.Explanation, error) {
	if s.Base.NeedsSalt {
		notes = append(notes, "some values are missing here, because only Salt can compile them ("+s.Paths.one(s.whySalt(s.Base))+")")
	}
	outcome, provenances := s.Explain(key)
	e := ops.Explanation{
		Minion: s.Minion.ID, Env: s.Minion.Env, Errors: s.Paths.all(s.errors(s.Base, outcome)), Notes: notes,
		Projects: []string{}, Targets: []ops.Target{}, Keys: []ops.Provenance{},
	}
	for _, project := range s.Index.ProjectsOf(s.Minion.ID) {
		if s.reads(project) {
			e.Projects = append(e.Projects, project)
		}
	}
	for _, m := range s.Base.Matches {
		if m.Matched || s.admin() {
			e.Targets = append(e.Targets, ops.Target{Env: m.Env, Target: m.Target, Matcher: m.Matcher, Matched: m.Matched, SLS: m.SLS, Why: s.whyNot(m)})
		}
	}
	links := follower{Subject: s}
	for _, provenance := range provenances {
		shown := ops.Provenance{Key: strings.Join(provenance.Path, model.Separator), Path: provenance.Path, Value: ops.Value{V: provenance.Value}}
		for _, candidate := range provenance.Candidates {
			shown.Candidates = append(shown.Candidates, s.shownCandidate(candidate, provenance.Candidates[0]))
		}
		shown.Links = links.follow(provenance.Links, map[string]bool{shown.Key: true})
		e.Keys = append(e.Keys, shown)
	}
	if len(provenances) == 0 && key != "" && len(e.Errors) == 0 && !s.Base.NeedsSalt {
		return e, s.noKey(key)
	}
	return e, nil
}

// whyNot says why a target of the top file does not match the subject.
func (s *Subject) whyNot(m sls.Match) string {
	switch {
	case m.Undecided:
		return "only Salt can test it"
	case m.Matched || m.Parsed == nil:
		return ""
	}
	packed, _ := wire.Decode(s.Minion.Grains, value.MaxDepth) // A minion without grains has only its ID.
	grains, _ := packed.(*value.Dict)
	facts := m.Parsed.Why(s.Minion.ID, cmp.Or(grains, value.DictOf("id", s.Minion.ID)), budget.New(context.Background(), budget.Defaults()))
	return strings.Join(errs.FirstFew(facts), "; ")
}

func (s *Subject) noKey(key string) error {
	_, all := s.Explain("")
	var names []string
	for _, provenance := range all {
		names = append(names, strings.Join(provenance.Path[:min(len(provenance.Path), len(model.Path(key)))], model.Separator))
	}
	return errs.NotFoundNear(key, slices.Values(slices.Compact(names)), "minion %s has no key %s", s.Minion.ID, key)
}

func (s *Subject) shownCandidate(candidate, winner resolve.Candidate) ops.Candidate {
	shown := ops.Candidate{Value: ops.Value{V: candidate.Value}, Rank: int(candidate.Rank), Layer: candidate.Rank.String(), Lost: candidate.Lost}
	foreign := func(o resolve.Candidate) bool {
		return o.Record != nil && !s.admin() && !s.Team.Sees(o.Record.Target) || o.Declaration != nil && o.Declaration.Project != "" && !s.reads(o.Declaration.Project)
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
		shown.File, shown.Line = s.Paths.one(candidate.Source.File), candidate.Line
		shown.Source = errs.FileAndLine(shown.File, shown.Line)
	default:
		shown.Source = "Salt's own pillar"
	}
	if candidate.Lost != "" && foreign(winner) {
		shown.Lost = "a value of another project wins"
	}
	return shown
}
