package inspect

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/model"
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
