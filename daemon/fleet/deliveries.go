package fleet

import (
	"sync"
	"time"

	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
)

// Observe notes how a request was answered: with made, or with err. It never waits for the disk.
func (f *Fleet) Observe(view *store.View, req *ops.PillarRequest, res pillar.Result, made *pillar.Answer, err error) {
	if req.Task != "" || req.OneOff || req.Purpose == ops.PurposeInspect || !req.Has(ops.StepValues) {
		return
	}
	if err == nil && req.Purpose != ops.PurposeTrial {
		f.requests.add(req, view)
	}
	d := delivery{Result: res, env: req.Env, at: time.Now()}
	if err != nil {
		d.Base, d.errors = nil, []string{err.Error()}
	} else {
		d.errors = made.Errors
	}
	in := &f.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if d.Base != nil {
		in.noteReferences(req.Minion, d.Base.References)
	}
	if in.deliveries == nil {
		in.deliveries = map[deliveryKey]delivery{}
	}
	if len(in.deliveries) < maxPending {
		in.deliveries[deliveryKey{req.Minion, req.Purpose}] = d
	}
}

// A delivery is an answer that the master got. Its result is as far as the request came.
type delivery struct {
	pillar.Result
	env    string
	errors []string
	at     time.Time
}

type deliveryKey struct{ minion, purpose string }

// An inbox holds each minion's last delivery of each purpose, until a scan
// takes them. That is all that a request does for refresh.
type inbox struct {
	mu         sync.Mutex
	deliveries map[deliveryKey]delivery
	// references holds those of each minion's last delivery, if it had any. No scan takes them.
	references map[string][]*crossref.Ref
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
