package api

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A Caller is who asks, as a transport has established it.
type Caller struct {
	Name string
	// Admin may do anything but see a secret. Master may fetch pillars, secrets included.
	Admin, Master bool
	// Groups are matched against the projects' teams.
	Groups []string
	// Peer is nil if the transport can't talk back during a call.
	Peer Peer
}

// A Peer is the other end of a call in progress.
type Peer interface {
	sls.Salt
	// Note sends news ahead of the result. It fails once the caller has gone.
	Note(body any) error
}

// A call is one operation in progress.
type call struct {
	*API
	Caller
	ctx context.Context
	op  string
	// view and index show the store as the call found it.
	view  *store.View
	index *resolve.Index
	// tx is set during a write, and event is what the write will be audited as.
	tx     *store.Tx
	dryRun bool
	event  model.Event
	// makings are what a pillar request was answered from.
	makings makings
	// committed runs once the write is on disk.
	committed []func()
	// notes are what committed has to add to the result.
	notes []string
}

// Call runs an operation in process.
func Call[Req, Res any](ctx context.Context, a *API, who Caller, op ops.Op[Req, Res], req Req) (Res, error) {
	out, err := a.run(ctx, who, string(op), req)
	res, _ := out.(Res)
	return res, err
}

// Serve runs an operation whose request is msgpack.
func (a *API) Serve(ctx context.Context, who Caller, op string, args wire.Raw) (any, error) {
	operation, ok := a.operations[op]
	if !ok {
		return nil, errs.Errorf(errs.Protocol, "pillard %s has no operation %.64q", a.version, op).
			WithHint("restart pillard, if it was upgraded")
	}
	req, err := operation.decode(args)
	if err != nil {
		return nil, errs.Errorf(errs.Protocol, "the arguments of %s don't fit pillard %s", op, a.version).
			WithTerminalHint("after an upgrade, run pillarctl setup, and restart pillard and the master")
	}
	return a.run(ctx, who, op, req)
}

func (a *API) run(ctx context.Context, who Caller, op string, req any) (res any, err error) {
	c := &call{API: a, Caller: who, ctx: ctx, op: op}
	defer c.contain(&err)
	return a.operations[op].run(c, req)
}

// contain, when deferred, makes a panic fail its own call and no other.
func (c *call) contain(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	// Only the runtime's own messages are known to hold no secret.
	if _, safe := cause.(runtime.Error); !safe {
		cause = fmt.Sprintf("%T", cause)
	}
	c.log.Error("internal error", "op", c.op, "cause", cause, "stack", string(debug.Stack()))
	*err = errs.Errorf(errs.Failed, "pillard failed on an internal error").WithHint("its log has the details; please report them")
}

// look points the call at the store as it is now.
func (c *call) look() error {
	began := time.Now()
	view, err := c.store.View(c.ctx)
	if err == nil {
		c.view, c.index = view, c.indexOf(view)
	} else if c.op == string(ops.Pillar) {
		c.stats.Request(time.Since(began), true)
	}
	return err
}

// check records a rule's refusal.
func (c *call) check(verdict error) error {
	if refusal, ok := errors.AsType[*errs.Error](verdict); ok && refusal.Code == errs.Denied {
		c.journal.record(c.newEvent(model.EventRefusal, refusal.Message))
	}
	return verdict
}

// after returns the index of the store with the write applied. Nothing may be written afterwards.
func (c *call) after() *resolve.Index { return resolve.NewIndex(c.tx.View, c.index) }

func (c *call) stamp() model.Stamp { return model.Stamp{Author: c.Name, Time: time.Now()} }

// progress tells the caller how far a long operation is.
func (c *call) progress(done, total int) error {
	if c.Peer == nil {
		return c.ctx.Err()
	}
	return c.Peer.Note(ops.Progress{Done: done, Total: total})
}

func (c *call) lookLast() {
	c.view = c.store.Last()
	c.index = c.indexOf(c.view)
}
