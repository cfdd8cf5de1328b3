// Package gate is the one way into the daemon. It checks each caller against the rule of the
// operation, records refusals, and commits each write together with its audit event.
// A transport only names the caller, so none can forget a check.
package gate

import (
	"context"
	"log/slog"
	"sync/atomic"

	"pillard/daemon/audit"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A Gate runs the operations that were registered with it. It is safe for concurrent use
// once they all are.
type Gate struct {
	// Planner answers a write's dry run: it applies attempt to a fork of the store, and says
	// what that would do to the minions. It must be set before any call.
	Planner func(c *Call, attempt func(*store.Tx) error) (*ops.Plan, error)
	// BeforeCommit may add to each write that a call is about to commit. Set it before any call.
	BeforeCommit func(*store.Tx)

	store      *store.Store
	audit      *audit.Log
	log        *slog.Logger
	version    string
	operations map[string]*Operation
	index      atomic.Pointer[resolve.Index]
}

// New returns a gate without operations.
func New(s *store.Store, trail *audit.Log, log *slog.Logger, version string) *Gate {
	return &Gate{store: s, audit: trail, log: log, version: version, operations: map[string]*Operation{}}
}

// Do runs an operation in process.
func Do[Req, Res any](ctx context.Context, g *Gate, who Caller, op ops.Op[Req, Res], req Req) (Res, error) {
	out, err := g.Run(ctx, who, string(op), func(into any) error {
		*into.(*Req) = req
		return nil
	})
	res, _ := out.(Res)
	return res, err
}

// Serve runs an operation whose request is msgpack.
func (g *Gate) Serve(ctx context.Context, who Caller, op string, args wire.Raw) (any, error) {
	return g.Run(ctx, who, op, func(into any) error {
		if wire.Unmarshal(args, into) != nil {
			return errs.Errorf(errs.Protocol, "the arguments of %s don't fit pillard %s", op, g.version).
				WithTerminalHint("after an upgrade, run pillarctl setup, and restart pillard and the master")
		}
		return nil
	})
}

// Run runs an operation by its name. decode gets a pointer to an empty request, and fills it in.
func (g *Gate) Run(ctx context.Context, who Caller, op string, decode func(into any) error) (res any, err error) {
	operation, ok := g.operations[op]
	if !ok {
		return nil, errs.Errorf(errs.Protocol, "pillard %s has no operation %.64q", g.version, op).
			WithHint("restart pillard, if it was upgraded")
	}
	c := g.NewCall(ctx, who, op)
	c.readOnly = operation.Kind == KindRead
	defer c.Contain(&err)
	return operation.run(c, decode)
}

// NewCall begins a call that is no operation, such as a login. It has checked nothing, and has no view yet.
func (g *Gate) NewCall(ctx context.Context, who Caller, op string) *Call {
	return &Call{Caller: who, Ctx: ctx, Op: op, gate: g}
}

// Admit refuses a caller that has no role at all, so that a transport need read nothing from it.
func (g *Gate) Admit(ctx context.Context, who Caller) error {
	if who.Admin || who.Master {
		return nil
	}
	c := g.NewCall(ctx, who, "connect")
	if err := c.Look(); err != nil {
		return err
	}
	return c.Check(c.NeedMember())
}

// Background does work that no caller waits for, as the daemon itself, and logs its failure.
func (g *Gate) Background(ctx context.Context, what string, do func(*Call) error) {
	c := g.NewCall(ctx, Caller{Name: "pillard", Admin: true}, what)
	var err error
	defer c.Contain(&err)
	// The store logs an outage of etcd, once.
	if err = do(c); err != nil && ctx.Err() == nil && g.store.Unconfirmed() == nil {
		g.log.Warn("background work failed, and will be tried again", "work", what, "error", err)
	}
}

func (g *Gate) indexOf(view *store.View) *resolve.Index {
	index := g.index.Load()
	if index == nil || index.View() != view {
		index = resolve.NewIndex(view, index)
		g.index.Store(index)
	}
	return index
}
