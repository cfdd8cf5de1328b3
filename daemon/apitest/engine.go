package apitest

import (
	"context"
	"errors"
	"reflect"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

// An Engine stands in for the one in a Salt master. It only collects its orders.
type Engine struct {
	rig    *Rig
	orders chan ops.Order
	ctx    context.Context
	cancel context.CancelFunc
	served chan struct{}
}

// Engine connects an engine whose master has accepted some minions. Close it before Stop.
func (r *Rig) Engine(minions ...string) *Engine {
	r.T.Helper()
	return r.EngineOf(ops.Report{}, minions...)
}

// EngineOf is Engine for a master that has more to say of itself.
func (r *Rig) EngineOf(master ops.Report, minions ...string) *Engine {
	r.T.Helper()
	e := &Engine{rig: r, orders: make(chan ops.Order, 1<<10), served: make(chan struct{})}
	e.ctx, e.cancel = context.WithCancel(r.T.Context())
	greeted := make(chan struct{}, 1)
	who, daemon := Master(), r.API
	who.Peer = enginePeer{e, greeted}
	var err error
	go func() {
		defer close(e.served)
		_, err = api.Call(e.ctx, daemon, who, ops.EngineServe, ops.None{})
	}()
	r.T.Cleanup(e.Close)
	select {
	case <-greeted:
	case <-e.served:
		r.T.Fatalf("the engine was refused: %v", err)
	}
	grains := map[string]ops.Input{}
	for _, id := range e.Report(ops.Report{Accepted: &minions}).Lacking {
		grains[id] = r.Pack(value.DictOf("id", id))
	}
	e.Report(ops.Report{Grains: grains})
	master.Ready = true
	e.Report(master)
	return e
}

// Close disconnects the engine.
func (e *Engine) Close() {
	e.cancel()
	<-e.served
}

// Report gives the daemon news.
func (e *Engine) Report(news ops.Report) ops.Receipt {
	e.rig.T.Helper()
	return DoAs(e.rig, Master(), ops.EngineReport, news)
}

// Next waits for an order.
func (e *Engine) Next() ops.Order {
	e.rig.T.Helper()
	order, ok := e.Within(time.Minute)
	if !ok {
		e.rig.T.Fatal("the engine got no order")
	}
	return order
}

// Within returns an order, if one comes in time.
func (e *Engine) Within(wait time.Duration) (ops.Order, bool) {
	select {
	case order := <-e.orders:
		return order, true
	case <-time.After(wait):
		return ops.Order{}, false
	}
}

type enginePeer struct {
	*Engine
	greeted chan struct{}
}

func (p enginePeer) Note(body any) error {
	if order := body.(ops.Order); !reflect.ValueOf(order).IsZero() {
		p.orders <- order
	}
	select {
	case p.greeted <- struct{}{}:
	default:
	}
	return p.ctx.Err()
}

func (enginePeer) Ask(context.Context, string, value.Value) (value.Value, error) {
	return nil, errors.New("an engine's orders take no answer")
}
