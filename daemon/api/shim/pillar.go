package shim

import (
	"strings"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/tasks"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// pillar answers the master. Its result holds secrets in clear.
func (s *Service) pillar(c *gate.Call, req ops.PillarRequest) (wire.Raw, error) {
	began := time.Now()
	if err := c.Look(); err != nil {
		s.Stats.Request(time.Since(began), true)
		return nil, err
	}
	var answer *pillar.Answer
	res, err := s.render(c, &req)
	if err == nil {
		answer, err = res.Answer(func(made *pillar.Answer, outcome resolve.Outcome, secrets []wire.Path) {
			if len(outcome.Errors) > 0 {
				s.Log.Warn("a minion's pillar has errors", "minion", req.Minion, "errors", pillar.ErrorsInFull(res.Base, outcome))
			}
			s.Secrets.NoteSent(c, outcome.Pillar, res.Base, secrets, made.Secrets)
		})
	}
	if err == nil && answer.Withheld && req.Purpose == ops.PurposeRefresh {
		// When the call fails, the minion keeps the pillar that it has.
		err = errs.Errorf(errs.Unavailable, "%s", strings.Join(answer.Errors, "; "))
	}
	s.Fleet.Observe(c.View, &req, res, answer, err)
	s.Stats.Request(time.Since(began), err != nil || len(answer.Errors) > 0)
	if err != nil {
		return nil, err
	}
	auditSecrets(c, &req, answer)
	return answer.Data, nil
}

func (s *Service) render(c *gate.Call, req *ops.PillarRequest) (res pillar.Result, err error) {
	if req.Minion == "" || len(req.Minion) > model.MaxName || len(req.Env) > model.MaxName || strings.ContainsRune(req.Minion, 0) {
		return res, errs.Invalidf("a minion's ID and pillarenv must be text of at most %d bytes", model.MaxName)
	}
	scope, err := tasks.ScopeOf(c, req)
	if err != nil {
		return res, err
	}
	files, err := s.Roots.For(req)
	if err != nil {
		return res, err
	}
	res, err = s.Renderer.Render(c.Ctx, files, c.Index, pillar.Request{
		Scope: scope, Grains: req.Grains, Pillar: req.Pillar, Master: model.Master{Options: req.Options}, Steps: req.Steps,
		Salt: c.Peer, Keys: s.Secrets.Keys(c),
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
	c.Event.Names = answer.Secrets
	if req.Purpose == ops.PurposeInspect {
		c.Record(model.EventChange, "compiled the pillar of "+req.Minion+" for use on the master")
	} else {
		c.Record(model.EventDelivery, "sent secrets to minion "+req.Minion)
	}
}
