package api

import (
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A loan is the engine's call that answers hand-backs until it is closed.
type loan struct {
	salt    sls.Salt
	options []byte
	done    chan struct{}
}

func (l *loan) close() {
	if l != nil {
		close(l.done)
	}
}

func (c *call) lend(req ops.Loan) (ops.None, error) {
	l := &loan{salt: c.Peer, options: req.Options, done: make(chan struct{})}
	if c.Peer != nil && c.engine.finish(req.Ticket, errandEnd{loan: l}) {
		<-l.done
	}
	return ops.None{}, nil
}

// mayBorrow holds the design's rule. A hand-back runs with the master's rights,
// and may fetch secrets. So it is for admins, and sees no text that they chose:
// the minion and its grains are known ones, and so is the environment.
func (s *subject) mayBorrow(req ops.MinionRequest) bool {
	return s.Admin && s.known && req.Grains == nil && s.request.Tree != nil && !s.master.FilesLast &&
		(req.Env == "" || slices.ContainsFunc(s.request.Tree.Envs(), func(env sls.Env) bool { return env.Name == req.Env }))
}

// borrow compiles the subject again with the engine's help, if that is needed, allowed and to be had.
func (s *subject) borrow(req ops.MinionRequest) error {
	if !s.base.NeedsSalt || !s.mayBorrow(req) {
		return nil
	}
	l, _ := s.awaitEngine()
	if l == nil {
		return nil
	}
	end, err := s.errand(l, &s.minion, func(e *ops.Errand) ops.Order { return ops.Order{Lend: e} })
	if err != nil {
		return err
	}
	if end.loan == nil {
		return wire.Errorf(wire.Failed, "the Salt master's engine can't compile for %s: %s", s.minion.ID, strings.Join(end.errors, "; "))
	}
	defer end.loan.close()
	s.request.Salt, s.master.Options = end.loan.salt, end.loan.options
	s.base, err = s.compile(&s.minion)
	return err
}
