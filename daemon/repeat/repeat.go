// Package repeat runs the daemon's periodic work. Two runs of one piece of work never overlap.
package repeat

import (
	"context"
	"time"
)

// Every does work once in each period, until ctx ends. With a period of 0 it only waits for that.
func Every(ctx context.Context, period time.Duration, work func()) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			work()
		case <-ctx.Done():
			return
		}
	}
}
