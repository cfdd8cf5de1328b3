package watch

import (
	"context"
	"time"
)

const (
	// A checkout is many changes. They count as one until this long passes without any.
	quiet      = 100 * time.Millisecond
	longestRun = 5 * time.Second
	pollEvery  = 2 * time.Second
)

// Notify calls changed after each burst of changes in the roots, whether or not
// a request has used those files, until ctx ends. A call may be needless. Only
// one Notify may run on a tree.
func (t *Tree) Notify(ctx context.Context, changed func()) {
	t.survey()
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			t.Sync()
		case <-t.changed:
			t.awaitQuiet()
			t.survey()
			changed()
		}
	}
}

func (t *Tree) awaitQuiet() {
	for end := time.Now().Add(longestRun); time.Now().Before(end); {
		select {
		case <-t.changed:
		case <-time.After(quiet):
			return
		}
	}
}
