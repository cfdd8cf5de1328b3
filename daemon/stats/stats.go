// Package stats counts the master's requests, for people and for Prometheus.
//
// Counting a request takes a few atomic additions: no lock and no allocation.
// All other work is done by whoever reads the figures. No figure names a minion.
package stats

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"pillard/daemon/ops"
	"pillard/saltbridge/sls"
)

const (
	// Step is the time between two points of the series.
	Step   = 10 * time.Second
	points = int(time.Hour / Step)
	// Minions' grains can choose among files and reasons, so their number is bounded.
	maxReasons = 1000
)

// A Recorder is safe for concurrent use.
type Recorder struct {
	latency                   [buckets]atomic.Int64
	nanos, failed, handedBack atomic.Int64
	registry                  *prometheus.Registry
	plain                     atomic.Value

	mu      sync.Mutex
	sampled Totals
	series  []ops.Point
	reasons map[place]*reason
}

type place struct{ file, reason string }

// A reason is the work that was handed back for one place.
type reason struct {
	ops.HandedBack
	// For a mistake in a file, seen is when it last came up, and modified the file's time then.
	seen, modified time.Time
}

// fixed reports whether r is a mistake whose file or commit has been replaced. Since the repair
// may be in another file, so is one that has not come up for an hour.
func (r *reason) fixed(served func(commit string) bool) bool {
	if r.seen.IsZero() {
		return false
	}
	_, commit := sls.CutCommit(r.File)
	return time.Since(r.seen) > time.Hour || !modTime(r.File).Equal(r.modified) || commit != "" && !served(commit)
}

func modTime(file string) time.Time {
	if info, err := os.Stat(file); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// New returns a Recorder with nothing counted.
func New() *Recorder {
	r := &Recorder{reasons: map[place]*reason{}}
	r.registry = newRegistry(r)
	return r
}

// SetPlain notes why the last request came by the plain external pillar, or "" if it did not.
func (r *Recorder) SetPlain(reason string) {
	if r.Plain() != reason {
		r.plain.Store(reason)
	}
}

// Plain returns what SetPlain was last given.
func (r *Recorder) Plain() string {
	reason, _ := r.plain.Load().(string)
	return reason
}

// Request counts one request for a pillar.
func (r *Recorder) Request(took time.Duration, failed bool) {
	r.latency[bucketOf(took)].Add(1)
	r.nanos.Add(int64(took))
	if failed {
		r.failed.Add(1)
	}
}

// HandedBack counts what Salt did for one request.
func (r *Recorder) HandedBack(work []sls.HandBack) {
	if len(work) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range work {
		if h.Reused {
			continue
		}
		r.handedBack.Add(1)
		file, _ := sls.CutCommit(h.File)
		key := place{file, h.Reason}
		if r.reasons[key] == nil {
			if len(r.reasons) == maxReasons {
				clear(r.reasons)
			}
			r.reasons[key] = &reason{HandedBack: ops.HandedBack{Reason: h.Reason, Function: h.Function}}
		}
		sum := r.reasons[key]
		sum.File, sum.Line, sum.Count, sum.Seconds = h.File, h.Line, sum.Count+1, sum.Seconds+h.Took.Seconds()
		if h.Suspect {
			sum.seen, sum.modified = time.Now(), modTime(h.File)
		}
	}
}

// HandBacks lists the reasons for which Salt had to work, the costliest first. It leaves out mistakes that have been fixed.
// served says whether minions still get a commit.
func (r *Recorder) HandBacks(served func(commit string) bool) []ops.HandedBack {
	r.mu.Lock()
	maps.DeleteFunc(r.reasons, func(_ place, sum *reason) bool { return sum.fixed(served) })
	all := make([]ops.HandedBack, 0, len(r.reasons))
	for sum := range maps.Values(r.reasons) {
		all = append(all, sum.HandedBack)
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b ops.HandedBack) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.File, b.File))
	})
	return all
}

// Totals are counts since the start.
type Totals struct {
	Requests, Failed, HandedBack int64

	spent   time.Duration
	latency histogram
}

// Totals reads the counts.
func (r *Recorder) Totals() Totals {
	// Failures are counted last and read first, so they never outnumber the requests.
	t := Totals{Failed: r.failed.Load(), HandedBack: r.handedBack.Load(), spent: time.Duration(r.nanos.Load())}
	for i := range r.latency {
		t.latency[i] = r.latency[i].Load()
		t.Requests += t.latency[i]
	}
	return t
}

// Since sums up what was counted after before.
func (t Totals) Since(before Totals, now time.Time) ops.Point {
	for i, n := range before.latency {
		t.latency[i] -= n
	}
	return ops.Point{
		Time: now, Requests: t.Requests - before.Requests, Failed: t.Failed - before.Failed, HandedBack: t.HandedBack - before.HandedBack,
		Median: t.latency.quantile(0.5), P99: t.latency.quantile(0.99),
	}
}

// Sample ends a point of the series. Call it every Step.
func (r *Recorder) Sample(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	totals := r.Totals()
	r.series = append(r.series[max(0, len(r.series)-points+1):], totals.Since(r.sampled, now))
	r.sampled = totals
}

// Series returns the last hour, oldest first. Its last point is still filling.
func (r *Recorder) Series(now time.Time) []ops.Point {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(slices.Clone(r.series), r.Totals().Since(r.sampled, now))
}
