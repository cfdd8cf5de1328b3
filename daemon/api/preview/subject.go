package preview

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A subject is one minion, compiled for a person to look at.
type subject struct {
	*gate.Call
	service *Service
	files   pillar.Snapshot
	master  model.Master
	minion  model.Minion
	known   bool
	trace   bool
	pillar.Result
}

func (p *Service) newSubject(c *gate.Call, req ops.MinionRequest, trace bool) (*subject, error) {
	if err := cmp.Or(model.CheckMinion(req.Minion), p.fleet.CatchUp(c)); err != nil {
		return nil, err
	}
	known, err := store.Minions().Get(c.View, req.Minion)
	if err != nil {
		return nil, err
	}
	s := &subject{Call: c, service: p, files: p.source.Snapshot(), trace: trace, minion: *cmp.Or(known, &model.Minion{ID: req.Minion}), known: known != nil && len(known.Grains) > 0}
	s.minion.Env = cmp.Or(req.Env, s.minion.Env)
	if req.Grains != nil {
		if s.minion.Grains, err = inspect.ReadGrains(req.Minion, *req.Grains); err != nil {
			return nil, err
		}
	}
	if s.master, err = pillar.StoredMaster(c.View); err != nil {
		return nil, err
	}
	if err := s.compile(nil); err != nil {
		return nil, err
	}
	return s, s.compileWithSalt(req)
}

func (s *subject) shown() *inspect.Subject {
	return &inspect.Subject{Reader: readerOf(s.Call), Minion: s.minion, Index: s.Index, Result: s.Result}
}

// compile renders the subject, with Salt's help unless salt is nil.
func (s *subject) compile(salt sls.Salt) error {
	req, err := readerOf(s.Call).Request(&s.minion, s.master)
	if err != nil {
		return err
	}
	req.Salt, req.Keys, req.Fetch, req.Trace = salt, s.service.secrets.Keys(s.Call), s.checkLost, s.trace
	s.Result, err = s.service.renderer.Render(s.Ctx, s.files, s.Index, req)
	return err
}

// checkLost takes the place of fetching. It fails only where the minion would fail on a lost ephemeral secret.
func (s *subject) checkLost(r *model.Record) (value.Value, error) {
	switch {
	case !s.service.secrets.Lost(r):
		return r.Value.V, nil
	case !s.Sees(r.Target):
		return r.Value.V, errors.New("an ephemeral secret of another project must be supplied again")
	}
	return r.Value.V, s.service.secrets.LostError(r)
}

// mayHandBack says whether Salt may help. A hand-back runs with the master's rights,
// and may fetch secrets. So it is for admins, and sees no text that they chose:
// the minion and its grains are known ones, and so is the environment.
func (s *subject) mayHandBack(req ops.MinionRequest) bool {
	return s.Admin && s.known && req.Grains == nil && !s.files.Empty() && !s.master.FilesLast &&
		(req.Env == "" || slices.Contains(s.files.Envs(), req.Env))
}

// compileWithSalt compiles the subject again with the engine's help, if that is needed, allowed and to be had.
func (s *subject) compileWithSalt(req ops.MinionRequest) error {
	if !s.Base.NeedsSalt || !s.mayHandBack(req) {
		return nil
	}
	l, _ := s.service.engine.Await(s.Ctx)
	if l == nil {
		return nil
	}
	end, err := s.service.engine.Compile(s.Ctx, l, &s.minion, func(e *ops.CompileRequest) ops.Order { return ops.Order{Lend: e} })
	if err != nil {
		return err
	}
	if end.RenderSession == nil {
		return errs.Errorf(errs.Failed, "the Salt master's engine can't compile for %s: %s", s.minion.ID, strings.Join(end.Errors, "; "))
	}
	defer end.RenderSession.Close()
	s.master.Options = end.RenderSession.Options
	if err := s.compile(end.RenderSession.Salt); err != nil {
		return err
	}
	return s.concealFetched()
}
