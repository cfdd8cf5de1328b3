package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func (a *API) explainOps() {
	read(a, ops.Render, readsMinion, (*call).render)
	read(a, ops.Explain, func(c *call, req ops.ExplainRequest) error { return readsMinion(c, req.MinionRequest) }, (*call).explain)
}

func readsMinion(c *call, req ops.MinionRequest) error {
	// Other grains would match the files that are meant for other teams' minions.
	if req.Grains != nil && !c.Admin {
		return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may supply grains", c.Name)
	}
	return c.need(model.Read, model.OnMinion(req.Minion))
}

// A subject is one minion, compiled for a person to look at.
type subject struct {
	*preview
	minion model.Minion
	known  bool
	base   *sls.Result
	stack  *resolve.Stack
}

func (c *call) subject(req ops.MinionRequest, trace bool) (*subject, error) {
	if err := cmp.Or(checkMinion(req.Minion), c.catchUp()); err != nil {
		return nil, err
	}
	known, err := store.Minions().Get(c.view, req.Minion)
	if err != nil {
		return nil, err
	}
	s := &subject{minion: *cmp.Or(known, &model.Minion{ID: req.Minion}), known: known != nil && len(known.Grains) > 0}
	s.minion.Env = cmp.Or(req.Env, s.minion.Env)
	if req.Grains != nil {
		if s.minion.Grains, err = c.readGrains(req.Minion, *req.Grains); err != nil {
			return nil, err
		}
	}
	if s.preview, err = c.newPreview(c.compiler, c.files()); err != nil {
		return nil, err
	}
	s.request.Trace = trace
	s.stack = c.index.Stack(resolve.Scope{Minion: req.Minion, Env: s.minion.Env})
	if s.base, err = s.compile(&s.minion); err != nil {
		return nil, err
	}
	return s, s.compileWithSalt(req)
}

// inputNow fails the subject where its minion would fail on a lost ephemeral secret. It fetches nothing.
func (s *subject) inputNow() resolve.Input {
	in := s.input(s.base)
	in.Value = s.fetchFor(s.stack, func(r *model.Record) (value.Value, error) {
		switch {
		case !s.lost(r):
			return r.Value.V, nil
		case !s.sees(r.Target):
			return r.Value.V, errors.New("an ephemeral secret of another project must be supplied again")
		}
		return r.Value.V, s.lostError(r)
	}).valueOf
	return in
}

// readGrains also takes the output of "salt ID grains.items", which has the ID as its one key.
func (c *call) readGrains(id, text string) ([]byte, error) {
	grains, err := formats.File([]byte(text), formats.JSON)
	if err != nil {
		if grains, err = formats.File([]byte(text), formats.YAML); err != nil {
			return nil, invalid("the grains are not a JSON or YAML map: %v", err)
		}
	}
	if inner, _ := grains.Get(id); grains.Len() == 1 {
		if d, ok := inner.(*value.Dict); ok {
			grains = d
		}
	}
	if grains.Find("id") < 0 {
		grains.Set("id", id)
	}
	return wire.Masked(grains)
}

func (c *call) render(req ops.MinionRequest) (ops.Value, error) {
	s, err := c.subject(req, false)
	if err != nil {
		return ops.Value{}, err
	}
	if doubts := s.doubts(); len(doubts) > 0 && c.Peer != nil {
		_ = c.Peer.Note(ops.Remarks{Notes: doubts}) // If the caller has gone, the reply finds that too.
	}
	if s.base.NeedsSalt {
		return ops.Value{}, c.needsSalt(req.Minion, s.base)
	}
	outcome := s.stack.Resolve(s.inputNow())
	if len(outcome.Errors) > 0 {
		return ops.Value{}, errs.Errorf(errs.Failed, "the pillar of %s has errors: %s", req.Minion, strings.Join(s.errors(s.base, outcome), "; ")).
			WithHint("the minion gets _errors and runs no states until they are mended")
	}
	return ops.Value{V: outcome.Pillar}, nil
}

func (c *call) explain(req ops.ExplainRequest) (ops.Explanation, error) {
	s, err := c.subject(req.MinionRequest, true)
	if err != nil {
		return ops.Explanation{}, err
	}
	outcome, stories := s.stack.Explain(s.inputNow(), req.Key)
	e := ops.Explanation{
		Minion: req.Minion, Env: s.minion.Env, Errors: s.errors(s.base, outcome), Notes: s.notes(),
		Projects: []string{}, Targets: []ops.Target{}, Keys: []ops.Story{},
	}
	for _, project := range c.index.ProjectsOf(req.Minion) {
		if c.may(model.Read, project) {
			e.Projects = append(e.Projects, project)
		}
	}
	for _, m := range s.base.Matches {
		if m.Matched || c.Admin {
			e.Targets = append(e.Targets, ops.Target{Env: m.Env, Target: m.Target, Matcher: m.Matcher, Matched: m.Matched, SLS: m.SLS})
		}
	}
	for _, story := range stories {
		shown := ops.Story{Key: strings.Join(story.Path, model.Separator), Path: story.Path, Value: ops.Value{V: story.Value}}
		for _, offer := range story.Offers {
			shown.Offers = append(shown.Offers, c.shownOffer(offer, story.Offers[0]))
		}
		e.Keys = append(e.Keys, shown)
	}
	if len(stories) == 0 && req.Key != "" && len(e.Errors) == 0 && !s.base.NeedsSalt {
		return e, s.noKey(req.Key)
	}
	return e, nil
}

func (s *subject) noKey(key string) error {
	_, all := s.stack.Explain(s.input(s.base), "")
	var names []string
	for _, story := range all {
		names = append(names, strings.Join(story.Path[:min(len(story.Path), len(model.Path(key)))], model.Separator))
	}
	return notFound(key, slices.Values(slices.Compact(names)), "minion %s has no key %s", s.minion.ID, key)
}

// doubts says why the real minion's pillar may be another.
func (s *subject) doubts() []string {
	notes := s.mistyped(s.minion.ID)
	if len(s.minion.Grains) == 0 && s.request.Tree != nil {
		notes = append(notes, "this minion has not asked for its pillar yet, so its grains are not known")
	} else if _, known := store.Minions().Find(s.view, s.minion.ID); !known && len(notes) == 0 {
		notes = append(notes, "no minion of this ID has asked for its pillar yet")
	}
	return notes
}

func (s *subject) notes() []string {
	notes := s.doubts()
	if s.request.Tree == nil {
		notes = append(notes, "Salt renders the SLS files itself, so pillard knows their keys from the minion's last request, and not their values")
	}
	if s.base.NeedsSalt {
		notes = append(notes, "some values are missing here, because only Salt can compile them ("+s.whySalt(s.base)+")")
	}
	return notes
}

func (c *call) shownOffer(offer, winner resolve.Offer) ops.Offer {
	shown := ops.Offer{Value: ops.Value{V: offer.Value}, Rank: int(offer.Rank), Layer: offer.Rank.String(), Lost: offer.Lost}
	foreign := func(o resolve.Offer) bool {
		return o.Record != nil && !c.sees(o.Record.Target) || o.Declaration != nil && o.Declaration.Project != "" && !c.may(model.Read, o.Declaration.Project)
	}
	switch r := offer.Record; {
	case foreign(offer):
		shown.Source, shown.Value.V = "another project", value.Mask
	case r != nil:
		at := shownAddress(r.Address)
		shown.Source, shown.Record, shown.Version, shown.Written = r.String(), &at, r.Version, &r.Stamp
	case offer.Declaration != nil:
		shown.Source, shown.Written = "declaration of "+offer.Declaration.Name, &offer.Declaration.Stamp
		if offer.Declaration.Project != "" {
			shown.Source += fmt.Sprintf(" for project %s", offer.Declaration.Project)
		}
	case offer.Source != nil:
		shown.Source, shown.File, shown.Line = fileAndLine(offer.Source.File, offer.Line), offer.Source.File, offer.Line
	default:
		shown.Source = "Salt's own pillar"
	}
	if offer.Lost != "" && foreign(winner) {
		shown.Lost = "a value of another project wins"
	}
	return shown
}
