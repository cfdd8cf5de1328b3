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

// An Outcome ends a compile request: with the errors of a compile in the engine, or with a render session.
type Outcome struct {
	Errors        []string
	RenderSession *RenderSession
}

// A RenderSession is a call of the engine's that answers hand-backs until it is closed.
type RenderSession struct {
	Salt sls.Salt
	// Options are the master's, as the shim sends them.
	Options []byte

	closed chan struct{}
}

// Close ends the engine's call. l may be nil.
func (l *RenderSession) Close() {
	if l != nil {
		close(l.closed)
	}
}

// Compile has the engine compile for a minion, in the way that order says, and waits for the outcome.
func (e *Hub) Compile(ctx context.Context, l *Link, m *model.Minion, order func(*ops.CompileRequest) ops.Order) (Outcome, error) {
	ticket, ended := rand.Text(), make(chan Outcome, 1)
	e.mu.Lock()
	e.pending[ticket] = ended
	e.mu.Unlock()
	defer func() {
		// An outcome that comes as the wait is given up must not keep the engine's render session open.
		if !e.Finish(ticket, Outcome{}) && len(ended) > 0 {
			(<-ended).RenderSession.Close()
		}
	}()
	if err := l.Send(order(&ops.CompileRequest{Ticket: ticket, Minion: m.ID, Grains: m.Grains, Env: m.Env})); err != nil {
		return Outcome{}, err
	}
	select {
	case outcome := <-ended:
		return outcome, nil
	case <-time.After(e.compileLimit):
		return Outcome{}, errs.Errorf(errs.Unavailable, "the Salt master's engine did not compile the pillar of %s in %s", m.ID, e.compileLimit)
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
	return Outcome{}, cmp.Or(ctx.Err(), Gone())
}

// Finish ends a compile request, and reports whether anyone still waited for it.
func (e *Hub) Finish(ticket string, outcome Outcome) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	ended, waiting := e.pending[ticket]
	if delete(e.pending, ticket); waiting {
		ended <- outcome
	}
	return waiting
}

// Lend ends a compile request with a render session of salt, and waits until that is closed.
func (e *Hub) Lend(ticket string, salt sls.Salt, options []byte) {
	session := &RenderSession{Salt: salt, Options: options, closed: make(chan struct{})}
	if e.Finish(ticket, Outcome{RenderSession: session}) {
		<-session.closed
	}
}
