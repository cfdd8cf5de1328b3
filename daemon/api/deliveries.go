package api

import (
	"sync"
	"time"

	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
)

// A revision names one state of the pillar roots.
type revision struct {
	tree       sls.Tree
	generation uint64
}

func revisionOf(tree sls.Tree) revision {
	if tree == nil {
		return revision{}
	}
	return revision{tree, tree.Generation()}
}

// The makings of an answer are left on its call, as far as the request got.
type makings struct {
	revision
	base  *sls.Result
	stack *resolve.Stack
}

// A delivery is an answer that the master got.
type delivery struct {
	makings
	env    string
	errors []string
	at     time.Time
}

type deliveryKey struct{ minion, purpose string }

// An inbox holds each minion's last delivery of each purpose, until a survey
// takes them. That is all that a request does for refresh.
type inbox struct {
	mu         sync.Mutex
	deliveries map[deliveryKey]delivery
}

func (c *call) noteDelivery(req ops.PillarRequest, made *answer, err error) {
	if req.Task != "" || req.OneOff {
		return
	}
	d := delivery{makings: c.makings, env: req.Env, at: time.Now()}
	if err != nil {
		d.base, d.errors = nil, []string{err.Error()}
	} else {
		d.errors = made.errors
	}
	in := &c.fleet.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.deliveries == nil {
		in.deliveries = map[deliveryKey]delivery{}
	}
	if len(in.deliveries) < maxPending {
		in.deliveries[deliveryKey{req.Minion, req.Purpose}] = d
	}
}

func (in *inbox) waiting() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.deliveries) > 0
}

func (in *inbox) take() map[deliveryKey]delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.deliveries
	in.deliveries = nil
	return taken
}
