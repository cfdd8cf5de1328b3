package api

import (
	"context"
	"net"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pillard/daemon/ops"
	"pillard/daemon/stats"
	"pillard/daemon/store"
)

func (a *API) statsOps() {
	read(a, ops.Stats, members, (*call).statistics)
	local(a, ops.Metrics, admins, func(c *call, _ ops.None) (string, error) {
		var text strings.Builder
		err := c.stats.WriteText(&text)
		return text.String(), err
	})

	a.stats.Version(a.version)
	a.stats.Gauge("render_memory_bytes", "Estimated size of the rendered files that are remembered.", func() float64 { return float64(a.compiler.MemoryBytes()) })
	a.stats.Gauge("polled_paths", "Paths that each request checks, for want of a watch.", func() float64 { return float64(a.tree.Status().Polled) })
	a.stats.Gauge("disk_free_bytes", "Space left on the store's disk.", func() float64 { return float64(a.freeSpace()) })
	a.stats.Gauge("records", "Stored values.", a.measure(func(v *store.View) int { return store.Records().Stats(v).Rows }))
	a.stats.Gauge("minions", "Minions that have asked for a pillar.", a.measure(func(v *store.View) int { return store.Minions().Stats(v).Rows }))
}

// measure reads a gauge off the store as this daemon last saw it.
func (a *API) measure(of func(*store.View) int) func() float64 {
	return func() float64 { return float64(of(a.store.Last())) }
}

func (a *API) freeSpace() uint64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(a.config.StateDir, &disk) // A folder that has gone has no space.
	return disk.Bavail * uint64(disk.Bsize)
}

// ServeMetrics answers Prometheus on l until ctx ends.
func (a *API) ServeMetrics(ctx context.Context, l net.Listener) error { return a.stats.Serve(ctx, l) }

func (c *call) statistics(ops.None) (ops.Statistics, error) {
	const most = 20
	now := time.Now()
	s := ops.Statistics{
		Total: c.stats.Totals().Since(stats.Totals{}, now), Series: c.stats.Series(now), Step: stats.Step.Seconds(),
		Files: []ops.FileTime{}, HandBacks: []ops.HandedBack{},
	}
	if !c.Admin {
		return s, nil
	}
	files, handBacks := c.compiler.RenderTimes(), c.stats.HandBacks()
	for _, f := range files[:min(most, len(files))] {
		s.Files = append(s.Files, ops.FileTime{File: f.File, Seconds: f.Took.Seconds(), Renders: f.Renders, HandedBack: f.HandedBack})
	}
	s.HandBacks = handBacks[:min(most, len(handBacks))]
	return s, nil
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
