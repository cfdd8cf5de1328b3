package api

import (
	"context"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/gate"
	"pillard/daemon/pillar"
	"pillard/daemon/repeat"
	"pillard/daemon/stats"
)

const (
	tendFleet   = "note which pillars minions hold"
	tendChanges = "note how pillars have changed"
)

// start begins the work that goes on until Close.
func (a *API) start(cfg *config.Config, renderer *pillar.Renderer) {
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	// A write that has begun is finished, even if the daemon is stopping.
	writes := context.WithoutCancel(ctx)
	every := func(period time.Duration, do func()) { a.background.Go(func() { repeat.Every(ctx, period, do) }) }

	a.background.Go(a.Admin.ReportDamage)
	a.background.Go(func() { a.secrets.KeepSaving(ctx, a.Gate, renderer.DropAnswers) })
	every(2*time.Second, func() { a.flush(writes) })
	// A root can be missed only once it has been seen with files.
	lookAtRoots := func() { _ = a.roots.Vanished() }
	a.background.Go(lookAtRoots)
	every(time.Second, lookAtRoots)
	every(stats.Step, func() { a.Stats.Sample(time.Now()) })
	every(time.Second, func() { a.Gate.Background(writes, tendFleet, a.fleet.Tend) })
	a.background.Go(func() { a.Gate.Background(ctx, "recall the minions' last pillars", a.changes.Recall) })
	every(2*time.Second, func() { a.Gate.Background(writes, tendChanges, a.changes.Tend) })
	every(time.Second, func() {
		a.Gate.Background(ctx, "end or expire tasks", func(*gate.Call) error { return a.tasks.Tend(ctx, time.Now()) })
	})
	// This catches the records that go in other ways than by rm, as with their set.
	every(10*time.Second, func() {
		a.Gate.Background(ctx, "release the secrets that are no longer used", func(*gate.Call) error { return a.secrets.Sweep(ctx) })
	})
	if cfg.Etcd != nil {
		a.background.Go(a.Admin.DigestTree)
		every(2*time.Second, a.Admin.DigestTree)
	}
}

// flush writes what requests have left in buffers.
func (a *API) flush(ctx context.Context) {
	a.audit.Flush(ctx)
	a.fleet.Flush(ctx)
}
