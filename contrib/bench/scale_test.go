package bench

import (
	"fmt"
	"testing"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
)

// milliseconds returns the median time of do, over some rounds.
func milliseconds(rounds int, do func(round int)) float64 {
	var took []float64
	for round := range rounds {
		start := time.Now()
		do(round)
		took = append(took, time.Since(start).Seconds()*1e3)
	}
	return median(took)
}

// BenchmarkScale times the daemon alone, at its socket, with ten and a hundred times the files and the records.
func BenchmarkScale(b *testing.B) {
	const rounds = 5
	for _, files := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			r := generated(b, files, 100).requests[0]
			d := livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})
			c := dial(b, d.Socket)
			ask := func(minion int) { r.mustFetch(b, c, fmt.Sprint("web", minion)) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(1, ask), "first-ms")
			b.ReportMetric(milliseconds(rounds, func(round int) { ask(1 + round) }), "unseen-ms")
			b.ReportMetric(milliseconds(rounds, func(round int) { r.edit(b, round); ask(rounds) }), "edited-ms")
			b.ReportMetric(milliseconds(rounds, func(int) { ask(rounds) }), "warm-ms")
			b.ReportMetric(megabytes(b, d, "VmHWM"), "peak-MB")
		})
	}
	for _, records := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(records, " records"), func(b *testing.B) {
			const perMinion = 100
			d := livetest.StartDaemon(b, nil)
			c := dial(b, d.Socket)
			for m := range records / perMinion {
				fill(b, c, model.OnMinion(fmt.Sprint("web", m)), "own", perMinion)
			}
			d.Stop()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(1, func(int) { d.Start(b) }), "start-ms")
			c = dial(b, d.Socket)
			b.ReportMetric(milliseconds(rounds, func(m int) { request{}.mustFetch(b, c, fmt.Sprint("web", m)) }), "unseen-ms")
			b.ReportMetric(milliseconds(rounds, func(round int) {
				at := ops.Address{Name: fmt.Sprint("new", round), Place: ops.Place{Target: model.Root()}}
				_, err := ops.Set.Call(c, ops.SetRequest{RecordRequest: ops.RecordRequest{Address: at}, Text: ops.Input("1")})
				must(b, err)
			}), "set-on-root-ms")
			b.ReportMetric(megabytes(b, d, "VmHWM"), "peak-MB")
		})
	}
}
