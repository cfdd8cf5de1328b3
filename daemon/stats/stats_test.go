package stats_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/stats"
	"pillard/saltbridge/sls"
)

func TestQuantilesAreWithinABucket(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		r, all := stats.New(), make([]float64, 101)
		for i := range all {
			took := 10*time.Microsecond + time.Duration(dice.Int64N(1<<(10+dice.IntN(24))))
			r.Request(took, false)
			all[i] = took.Seconds()
		}
		slices.Sort(all)
		got := r.Series(time.Now())[0]
		for estimate, exact := range map[float64]float64{got.Median: all[50], got.P99: all[99]} {
			if estimate < exact/2 || estimate > exact*2 {
				t.Fatalf("%g stands for %g", estimate, exact)
			}
		}
	}
}

func TestTheSeriesKeepsAnHour(t *testing.T) {
	r := stats.New()
	for i := range 500 {
		for range i {
			r.Request(time.Millisecond, i == 499)
		}
		r.Sample(time.Unix(int64(i), 0))
	}
	s := r.Series(time.Now())
	if len(s) != 361 || s[0].Requests != 140 || s[358].Failed != 0 || s[359].Failed != 499 || s[360].Requests != 0 {
		t.Errorf("got %d points, from %+v to %+v", len(s), s[0], s[len(s)-2:])
	}
}

func TestABucketIncludesItsBound(t *testing.T) {
	r := stats.New()
	for _, took := range []time.Duration{0, 20 * time.Microsecond, 20*time.Microsecond + 1, time.Hour} {
		r.Request(took, false)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`{le="1e-05"} 1`, `{le="2e-05"} 2`, `{le="4e-05"} 3`, `{le="41.94304"} 3`, `{le="+Inf"} 4`} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %s in\n%s", want, &text)
		}
	}
}

func TestHandBacksAreSummedAndBounded(t *testing.T) {
	r := stats.New()
	for i := range 2500 {
		r.HandedBack([]sls.HandBack{{File: fmt.Sprint(i), Took: time.Millisecond}})
	}
	slow := sls.HandBack{File: "slow.sls", Took: time.Second}
	r.HandedBack([]sls.HandBack{slow, slow})
	if all := r.HandBacks(nil); len(all) > 1000 || all[0].Count != 2 || all[0].Seconds != 2 || r.Totals().HandedBack != 2502 {
		t.Errorf("got %d reasons, the first %+v", len(all), all[0])
	}
}

func TestCountingAllocatesNothing(t *testing.T) {
	r := stats.New()
	if n := testing.AllocsPerRun(100, func() { r.Request(time.Millisecond, true); r.HandedBack(nil) }); n > 0 {
		t.Errorf("%g allocations", n)
	}
}
