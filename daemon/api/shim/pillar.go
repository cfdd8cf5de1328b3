package shim

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// pillar answers the master. Its result holds secrets in clear.
func (s *Service) pillar(c *gate.Call, req ops.PillarRequest) (wire.Raw, error) {
	began := time.Now()
	if err := c.Look(); err != nil {
		s.Stats.Request(time.Since(began), true)
		s.Fleet.ObserveOutage(&req)
		return nil, err
	}
	guessPurpose(c.View, &req)
	var answer *pillar.Answer
	res, err := s.render(c, &req)
	if err != nil && (req.TakenOver && errs.From(err).Code == errs.Conflict || errs.From(err).Code == errs.NotServed) {
		return nil, err // The shim goes on, with Salt rendering those files.
	}
	if err == nil {
		answer, err = res.Answer(func(_ *pillar.Answer, outcome resolve.Outcome, secrets []wire.Path) {
			if len(outcome.Errors) > 0 {
				s.Log.Warn("a minion's pillar has errors", "minion", req.Minion, "errors", pillar.ErrorsInFull(res.Base, outcome))
			}
			s.Secrets.NoteReferred(res.Stack.Referred())
			s.Secrets.NoteSent(c, outcome.Pillar, secrets)
		})
	}
	if err == nil && answer.Withheld && req.Purpose == ops.PurposeRefresh {
		// When the call fails, the minion keeps the pillar that it has.
		err = errs.Errorf(errs.Unavailable, "%s", strings.Join(answer.Errors, "; "))
	}
	s.observe(c, req, res, answer, err)
	if failed := err != nil || len(answer.Errors) > 0; failed || !req.Continues {
		s.Stats.Request(time.Since(began), failed)
	}
	if err != nil {
		return nil, err
	}
	auditSecrets(c, &req, answer)
	return answer.Data, nil
}

// observe tells the fleet of a request. Other external pillars may split one into two calls. The first
// then stands for both, since it has the grains and the files, and the second counts only if it fails.
func (s *Service) observe(c *gate.Call, req ops.PillarRequest, res pillar.Result, answer *pillar.Answer, err error) {
	if len(req.Steps) == 0 {
		req.Plain = "the master runs the modules of an earlier release; run pillarctl setup, and restart the master"
	}
	if req.Purpose != ops.PurposeInspect {
		s.Stats.SetPlain(req.Plain)
	}
	switch {
	case err != nil:
	case req.Continues && len(answer.Errors) == 0 && !req.Errors:
		return
	case req.Continues:
		err = errors.New(cmp.Or(strings.Join(answer.Errors, "; "), "the SLS files or another external pillar gave errors"))
	case !req.Has(ops.StepValues) && s.Git.All() != nil:
		// A later call may add git's files, which the fleet counts among pillard's.
		res, err = s.Renderer.Render(c.Ctx, s.Git.Snapshot(), c.Index, pillar.Request{
			Scope: resolve.Scope{Minion: req.Minion, Env: req.Env}, Grains: req.Grains, Pillar: req.Pillar,
			Master: model.Master{Options: req.Options}, Keys: s.Secrets.Keys(c),
		})
	case !req.Has(ops.StepValues):
		res = res.WithValues(c.Index, resolve.Scope{Minion: req.Minion, Env: req.Env})
	}
	req.Steps = nil
	s.Fleet.Observe(c.View, &req, res, answer, err)
}

func (s *Service) pillarRoots(_ *gate.Call, req ops.PillarRequest) ([]ops.Root, error) {
	files, err := s.Roots.Choose(&req)
	if files != nil {
		return ops.RootsOf(files.Envs()), nil
	}
	if req.TakenOver {
		return nil, nil // The master has its own roots to render.
	}
	return nil, err
}

func (s *Service) render(c *gate.Call, req *ops.PillarRequest) (res pillar.Result, err error) {
	if req.Minion == "" || len(req.Minion) > model.MaxName || len(req.Env) > model.MaxName || strings.ContainsRune(req.Minion, 0) {
		return res, errs.Invalidf("a minion's ID and pillarenv must be text of at most %d bytes", model.MaxName)
	}
	scope, err := s.Tasks.ScopeOf(c, req)
	if err != nil {
		return res, err
	}
	files, err := s.Roots.For(req)
	if err != nil {
		return res, err
	}
	if files.Git, err = s.Git.For(req); err != nil {
		return res, err
	}
	res, err = s.Renderer.Render(c.Ctx, files, c.Index, pillar.Request{
		Scope: scope, Grains: req.Grains, Pillar: req.Pillar, Master: model.Master{Options: req.Options}, Steps: req.Steps,
		Salt: c.Peer, Reuse: s.Config.Reuse, Keys: s.Secrets.Keys(c),
		Fetch: func(r *model.Record) (value.Value, error) { return s.Secrets.Fetch(c, r) },
	})
	if err != nil {
		// Such a result does not show which stored values the minion is owed.
		return pillar.Result{Files: res.Files}, err
	}
	s.Stats.HandedBack(res.Base.HandBacks)
	if res.Base.NeedsSalt {
		return res, errs.Errorf(errs.Unavailable, "the pillar of %s can't be compiled without Salt (%s)", req.Minion, pillar.HandBackPlaces(res.Base))
	}
	return res, nil
}

// auditSecrets records which secrets an answer holds. Only a minion's own request is a delivery.
func auditSecrets(c *gate.Call, req *ops.PillarRequest, answer *pillar.Answer) {
	if len(answer.Secrets) == 0 || req.Purpose == ops.PurposeTrial {
		return
	}
	c.About(model.OnMinion(req.Minion))
	c.Event.Names, c.Event.Sets = answer.Secrets, answer.Sets
	if req.Purpose == ops.PurposeInspect {
		c.Record(model.EventChange, "compiled the pillar of "+req.Minion+" for use on the master")
	} else {
		c.Record(model.EventDelivery, "sent secrets to minion "+req.Minion)
	}
}
