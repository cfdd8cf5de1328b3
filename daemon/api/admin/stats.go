package admin

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/stats"
	"pillard/daemon/store"
)

func (a *Service) addGauges() {
	a.stats.Gauge("start_time_seconds", "When the daemon started, in Unix time.", func() float64 { return float64(a.started.Unix()) })
	a.stats.Gauge("config_reload_failed", "1 if the config was refused at the last reload.", func() float64 { return float64(a.reloadFailed.Load()) })
	a.stats.Gauge("damaged_rows", "Rows that could not be decrypted at the start, or at the last check or backup.", func() float64 { return float64(a.damaged.Load()) })
	a.stats.Version(a.version)
	a.stats.Gauge("render_memory_bytes", "Estimated size of the rendered files that are cached.", func() float64 { return float64(a.renderer.MemoryBytes()) })
	a.stats.Gauge("polled_paths", "Paths that each request checks, because they can't be watched.", func() float64 { return float64(a.roots.Status().Polled) })
	a.stats.Gauge("disk_free_bytes", "Space left on the store's disk.", func() float64 { return float64(a.freeSpace()) })
	a.stats.Gauge("records", "Stored values.", a.measure(func(v *store.View) int { return store.Records().Stats(v).Rows }))
	a.stats.Gauge("minions", "Minions that have asked for a pillar.", a.measure(func(v *store.View) int { return store.Minions().Stats(v).Rows }))
	a.sharingGauges()
}

func (a *Service) metrics(*gate.Call, ops.None) (string, error) {
	var text strings.Builder
	err := a.stats.WriteText(&text)
	return text.String(), err
}

// measure reads a gauge off the store as this daemon last saw it.
func (a *Service) measure(of func(*store.View) int) func() float64 {
	return func() float64 { return float64(of(a.store.Last())) }
}

func (a *Service) freeSpace() uint64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(a.config.StateDir, &disk) // A directory that has gone has no space.
	return disk.Bavail * uint64(disk.Bsize)
}

func (a *Service) statistics(c *gate.Call, _ ops.None) (ops.Statistics, error) {
	const most = 20
	now := time.Now()
	s := ops.Statistics{
		Total: a.stats.Totals().Since(stats.Totals{}, now), Series: a.stats.Series(now), Step: stats.Step.Seconds(),
		Files: []ops.FileTime{}, HandBacks: []ops.HandedBack{},
	}
	if !c.Admin {
		return s, nil
	}
	files, handBacks := a.renderer.RenderTimes(), a.stats.HandBacks(a.git.Serves)
	for _, f := range files[:min(most, len(files))] {
		s.Files = append(s.Files, ops.FileTime{File: f.File, Seconds: f.Took.Seconds(), Renders: f.Renders, HandedBack: f.HandedBack})
	}
	s.HandBacks = handBacks[:min(most, len(handBacks))]
	return s, nil
}
