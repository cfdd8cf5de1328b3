package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// An Outcome ends an errand: with the errors of a compile in the engine, or with a loan.
type Outcome struct {
	Errors []string
	Loan   *Loan
}

// A Loan is a call of the engine's that answers hand-backs until it is returned.
type Loan struct {
	Salt sls.Salt
	// Options are the master's, as the shim sends them.
	Options []byte

	returned chan struct{}
}

// Return ends the engine's call. l may be nil.
func (l *Loan) Return() {
	if l != nil {
		close(l.returned)
	}
}

// Errand has the engine compile for a minion, in the way that order says, and waits up to limit.
func (e *Line) Errand(ctx context.Context, l *Link, limit time.Duration, m *model.Minion, order func(*ops.Errand) ops.Order) (Outcome, error) {
	ticket, ended := rand.Text(), make(chan Outcome, 1)
	e.mu.Lock()
	e.errands[ticket] = ended
	e.mu.Unlock()
	defer func() {
		// An outcome that comes as the wait is given up must not keep the engine's loan open.
		if !e.Finish(ticket, Outcome{}) && len(ended) > 0 {
			(<-ended).Loan.Return()
		}
	}()
	if err := l.Send(order(&ops.Errand{Ticket: ticket, Minion: m.ID, Grains: m.Grains, Env: m.Env})); err != nil {
		return Outcome{}, err
	}
	select {
	case outcome := <-ended:
		return outcome, nil
	case <-time.After(limit):
		return Outcome{}, errs.Errorf(errs.Unavailable, "the Salt master's engine did not compile the pillar of %s in %s", m.ID, limit)
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
	return Outcome{}, cmp.Or(ctx.Err(), Gone())
}

// Finish ends an errand, and reports whether anyone still waited for it.
func (e *Line) Finish(ticket string, outcome Outcome) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	ended, waiting := e.errands[ticket]
	if delete(e.errands, ticket); waiting {
		ended <- outcome
	}
	return waiting
}

// Lend ends an errand with a loan of salt, and waits until that is returned.
func (e *Line) Lend(ticket string, salt sls.Salt, options []byte) {
	loan := &Loan{Salt: salt, Options: options, returned: make(chan struct{})}
	if e.Finish(ticket, Outcome{Loan: loan}) {
		<-loan.returned
	}
}
