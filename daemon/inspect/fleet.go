package inspect

import (
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

// A Fleet is some minions, each of which is read when its turn comes.
type Fleet struct {
	IDs  []string
	Open func(i int) (*model.Minion, error)
	// Progress, if set, is told now and then how many are done, and ends the work with an error.
	Progress func(done, total int) error
	// Contain, if set, is deferred in each goroutine to turn a panic into an error.
	Contain func(*error)
}

// StoredFleet returns the known minions that wanted accepts.
func StoredFleet(view *store.View, wanted func(id string) bool) Fleet {
	var rows []store.Row[model.Minion]
	fleet := Fleet{Open: func(i int) (*model.Minion, error) { return rows[i].Open() }}
	for row := range store.Minions().Scan(view) {
		if id := row.Last(); wanted(id) {
			rows, fleet.IDs = append(rows, row), append(fleet.IDs, id)
		}
	}
	return fleet
}

const progressEvery = 1024

// Each calls work with each place in IDs, on all processors.
func (f Fleet) Each(work func(i int) error) error {
	for start := 0; start < len(f.IDs); start += progressEvery {
		var workers errgroup.Group
		var taken atomic.Int64
		end := min(start+progressEvery, len(f.IDs))
		next := func() int { return start + int(taken.Add(1)) - 1 }
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() (err error) {
				if f.Contain != nil {
					defer f.Contain(&err)
				}
				for i := next(); i < end && err == nil; i = next() {
					err = work(i)
				}
				return err
			})
		}
		err := workers.Wait()
		if err == nil && f.Progress != nil {
			err = f.Progress(end, len(f.IDs))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Requests makes the requests of one pass over a fleet. It is safe for concurrent use.
type Requests struct {
	Reader
	Master model.Master
	Keys   sls.Keys
	// Estimate is as in pillar.Request.
	Estimate bool

	// byEnv holds what the requests for each pillarenv share.
	byEnv sync.Map
}

// Of is Reader.Request, without working out the options again for each minion.
func (r *Requests) Of(m *model.Minion) (pillar.Request, error) {
	known, ok := r.byEnv.Load(m.Env)
	if !ok || m.Grains == nil {
		req, err := r.Request(m, r.Master)
		if req.Keys, req.Estimate = r.Keys, r.Estimate; err == nil {
			r.byEnv.Store(m.Env, req)
		}
		return req, err
	}
	req := known.(pillar.Request)
	req.Minion, req.Grains, req.Skeleton = m.ID, m.Grains, m.Skeleton
	return req, nil
}
