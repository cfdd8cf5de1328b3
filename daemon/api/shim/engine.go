package shim

import (
	"cmp"
	"sync"

	"pillard/daemon/engine"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/results"
	"pillard/saltbridge/errs"
)

func (s *Service) expectEngine(*gate.Call, ops.None) (ops.None, error) {
	s.Engine.Expect(engine.MasterStart)
	return ops.None{}, nil
}

// serveEngine lasts as long as the engine's connection.
func (s *Service) serveEngine(c *gate.Call, _ ops.None) (ops.None, error) {
	if c.Peer == nil {
		return ops.None{}, errs.Invalidf("an engine needs a connection that it keeps")
	}
	l, err := s.Engine.Attach(c.Ctx, c.Peer.Note)
	if err != nil {
		return ops.None{}, err
	}
	var fleet sync.WaitGroup
	defer fleet.Wait()
	defer s.Engine.Detach(l)
	s.Log.Info("the Salt master's engine has connected")
	defer s.Log.Info("the Salt master's engine has gone")

	fleet.Go(func() { s.Fleet.Serve(l) })
	s.Tasks.Dispatch(l)
	return ops.None{}, nil
}

func (s *Service) lend(c *gate.Call, req ops.RenderSession) (ops.None, error) {
	if c.Peer != nil {
		s.Engine.Lend(req.Ticket, c.Peer, req.Options)
	}
	return ops.None{}, nil
}

func (s *Service) takeReport(c *gate.Call, req ops.Report) (ops.Receipt, error) {
	// Before the outcomes of trials, on which a refresh may follow at once.
	if req.Roots != nil {
		s.Roots.Report(req.Roots)
	}
	if err := cmp.Or(s.Tasks.TakeReturns(c, req.Returns), s.takeCompiled(c, req.Compiled)); err != nil {
		return ops.Receipt{}, err
	}
	if req.Ready {
		s.Engine.Ready(req.Others)
	}
	lacking, err := s.Fleet.TakeReport(c, req)
	return ops.Receipt{Lacking: lacking}, err
}

func (s *Service) takeCompiled(c *gate.Call, compiled map[string][]ops.Input) error {
	for ticket, problems := range compiled {
		var end engine.Outcome
		for _, problem := range problems {
			known, err := s.Secrets.Known(c)
			if err != nil {
				return err
			}
			end.Errors = append(end.Errors, results.Text(problem, known))
		}
		s.Engine.Finish(ticket, end)
	}
	return nil
}
