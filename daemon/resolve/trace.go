package resolve

import (
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// An Origin is where a value came from. In RankSLS with no Source, it is the
// pillar that Salt had before it asked pillard.
type Origin struct {
	Rank        Rank
	Record      *model.Record
	Declaration *model.Declaration
	Source      *sls.Source
}

// A Candidate is the value that one origin has for a key.
type Candidate struct {
	Origin
	Line  int
	Value value.Value
	// Lost says why the value is not used. It is empty if it is, even in part.
	Lost string
}

// A Provenance tells how one key got its value.
type Provenance struct {
	Path  []string
	Value value.Value
	// Candidates has the winner first.
	Candidates []Candidate
	// Links are the references that the value is made from.
	Links []Link
}

// Explain is Resolve, with the provenance of each leaf that lies within the name
// key or holds it, and of each dict that replaced another kind of value.
// An empty key takes in all.
func (s *Stack) Explain(in Input, key string) (Outcome, []Provenance) {
	t := &tracer{provenances: new([]Provenance)}
	if key != "" {
		t.want = model.Path(key)
	}
	return s.resolve(in, t), *t.provenances
}

// A tracer follows a merge to one position. A nil tracer notes nothing.
type tracer struct {
	want, path  []string
	provenances *[]Provenance
}

// KeyText writes a dict's key as part of a name.
func KeyText(key value.Value) string {
	text, _ := value.Str(key) // fails only for what no pillar can hold
	return text
}

func (t *tracer) enter(key value.Value) *tracer {
	if t == nil {
		return nil
	}
	path := append(slices.Clip(t.path), KeyText(key))
	if len(t.want) > 0 && !model.Overlap(strings.Join(path, model.Separator), strings.Join(t.want, model.Separator)) {
		return nil
	}
	return &tracer{t.want, path, t.provenances}
}

func (t *tracer) note(parts []part, v value.Value) {
	if t == nil || len(t.path) == 0 {
		return
	}
	if d, ok := v.(*value.Dict); ok && d.Len() > 0 && !slices.ContainsFunc(parts, func(p part) bool { return !p.isDict() || p.isSecret() }) {
		return
	}
	provenance := Provenance{Path: t.path, Value: v}
	var winner *Origin
	for _, p := range slices.Backward(creditFiles(parts)) {
		candidate := Candidate{Origin: *p.from, Line: p.line, Value: p.whole()}
		switch {
		case p.beaten && winner != nil:
			candidate.Lost = reason(winner, p.from)
		case winner == nil:
			winner = p.from
		}
		provenance.Candidates = append(provenance.Candidates, candidate)
	}
	*t.provenances = append(*t.provenances, provenance)
}

// creditFiles replaces the part that holds all files merged with the files'
// own parts. The last file gets the credit, and with it the earlier ones whose
// lists or dicts Salt merged in.
func creditFiles(parts []part) []part {
	all := slices.IndexFunc(parts, func(p part) bool { return p.from.Rank == RankSLS && p.from.Source == nil })
	if all < 1 || parts[all-1].from.Source == nil {
		return parts
	}
	parts = slices.Clone(parts)
	merged, last := parts[all], &parts[all-1]
	last.beaten = merged.beaten
	if !value.Equal(last.v, merged.v) {
		switch merged.v.(type) {
		case *value.List, *value.Dict:
			for i := all - 2; i >= 0 && parts[i].from.Source != nil && value.TypeName(parts[i].v) == value.TypeName(merged.v); i-- {
				parts[i].beaten = merged.beaten
			}
		default:
			// Something other than this key in a file set it: a YAML alias, or a pillar= argument.
			last.beaten = true
			return parts
		}
	}
	return slices.Delete(parts, all, all+1)
}

func reason(winner, loser *Origin) string {
	switch {
	case winner.Rank != loser.Rank:
		return fmt.Sprintf("layer %d (%s) beats layer %d (%s)", winner.Rank, winner.Rank, loser.Rank, loser.Rank)
	case winner.Rank == RankSLS && winner.Source == nil:
		return "Salt's merge replaced it, through a YAML alias or with a value from outside the files"
	case winner.Rank == RankSLS:
		return "a file that is merged later wins"
	case winner.Rank == RankDefault && winner.Declaration.Project != loser.Declaration.Project:
		return "a project's default beats everyone's, and the project whose name sorts first wins"
	case winner.Rank == RankDefault, winner.Record.Target == loser.Record.Target && winner.Record.Env == loser.Record.Env:
		return "the longer name wins"
	case winner.Record.Target != loser.Record.Target:
		return fmt.Sprintf("in one layer the set whose name sorts first wins: %s", winner.Record.Target.ID)
	}
	return fmt.Sprintf("environment %s beats %s", winner.Record.Env, model.AnyEnv)
}
