package stats

import (
	"math/bits"
	"time"
)

// Each bucket reaches twice as far as the one before: from 10 µs to 42 s. The last has no end.
const (
	firstBound = 10 * time.Microsecond
	buckets    = 24
)

type histogram [buckets]int64

func bound(bucket int) time.Duration { return firstBound << bucket }

func bucketOf(took time.Duration) int {
	return min(bits.Len64(uint64(max(took-1, 0)/firstBound)), buckets-1)
}

// quantile returns seconds, taking a bucket's requests to be evenly spread. It is 0 for no requests.
func (h *histogram) quantile(q float64) float64 {
	var total int64
	for _, n := range h {
		total += n
	}
	rank, from := q*float64(total), 0.0
	for i, n := range h {
		to := bound(i).Seconds()
		if n > 0 && rank <= float64(n) {
			return from + (to-from)*rank/float64(n)
		}
		rank, from = rank-float64(n), to
	}
	return 0
}
