package bench

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

//go:embed job_cache.py
var jobCacheScript string

// BenchmarkJobCache compares the master's storing of one job result through
// pillard, which knows 10,000 secrets, with Salt's local_cache alone.
func BenchmarkJobCache(b *testing.B) {
	d := livetest.StartDaemon(b, nil)
	var secrets strings.Builder
	var secret string
	for i := range 10_000 {
		secret = rand.Text()
		fmt.Fprintf(&secrets, "key%d: %q\n", i, secret)
	}
	d.Pipe(b, secrets.String(), "import", "-", "--format", "yaml", "--minion", "web0", "--secret")
	salt := salttest.Start(b, jobCacheScript, livetest.NewMaster(b, d, nil).Etc)

	for _, c := range []struct {
		name       string
		states     int
		text, want string
	}{
		{"ping", 0, "", "true"},
		{"10 states", 10, "new", "+new"},
		{"10 states with a secret", 10, secret, "+" + value.Mask},
		{"200 states", 200, "new", "+new"},
		{"200 states with a secret", 200, secret, "+" + value.Mask},
	} {
		for _, minions := range []int{1, 20} {
			b.Run(fmt.Sprintf("%s/%d minions", c.name, minions), func(b *testing.B) {
				answer, err := salt.Ask(value.NewList(c.states, c.text, minions, b.N))
				if err != nil {
					b.Fatal(err)
				}
				got := answer.(*value.List).Items
				if stored := got[2].(string); !strings.Contains(stored, c.want) {
					b.Fatalf("stored %.300s", stored)
				}
				alone, masked := got[0].(float64), got[1].(float64)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(alone*1e6, "salt-µs")
				b.ReportMetric(masked*1e6, "masked-µs")
				b.ReportMetric(100*(masked/alone-1), "%added")
			})
		}
	}
}
