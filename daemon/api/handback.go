package api

import (
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// mayHandBack says whether Salt may help. A hand-back runs with the master's rights,
// and may fetch secrets. So it is for admins, and sees no text that they chose:
// the minion and its grains are known ones, and so is the environment.
func (s *subject) mayHandBack(req ops.MinionRequest) bool {
	return s.Admin && s.known && req.Grains == nil && s.request.Tree != nil && !s.master.FilesLast &&
		(req.Env == "" || slices.ContainsFunc(s.request.Tree.Envs(), func(env sls.Env) bool { return env.Name == req.Env }))
}

// compileWithSalt compiles the subject again with the engine's help, if that is needed, allowed and to be had.
func (s *subject) compileWithSalt(req ops.MinionRequest) error {
	if !s.base.NeedsSalt || !s.mayHandBack(req) {
		return nil
	}
	l, _ := s.engine.Await(s.ctx)
	if l == nil {
		return nil
	}
	end, err := s.errand(l, &s.minion, func(e *ops.Errand) ops.Order { return ops.Order{Lend: e} })
	if err != nil {
		return err
	}
	if end.Loan == nil {
		return errs.Errorf(errs.Failed, "the Salt master's engine can't compile for %s: %s", s.minion.ID, strings.Join(end.Errors, "; "))
	}
	defer end.Loan.Return()
	s.request.Salt, s.master.Options = end.Loan.Salt, end.Loan.Options
	s.base, err = s.compile(&s.minion)
	return err
}
