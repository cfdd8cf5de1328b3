package remotes_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"pillard/saltbridge/gitfs/gittest"
)

// history makes a repository of 100 SLS files with 10,000 commits, of which each branch has one of its own.
func history(b *testing.B, branches int) *gittest.Repo {
	const commits, files = 10_000, 100
	file := func(n int) gittest.Files {
		text := fmt.Sprintf("service%d:\n  host: {{ grains.get('id', 'none') }}\n  revision: %d\n", n%files, n)
		for i := range 30 {
			text += fmt.Sprintf("  setting%d: value %d\n", i, i)
		}
		return gittest.Files{fmt.Sprintf("services/s%d.sls", n%files): text}
	}
	var stream strings.Builder
	stream.WriteString(gittest.Import(1, "", "master", gittest.Files{"top.sls": "{{ saltenv }}: {'*': ['services.*']}"}))
	for n := 2; n <= commits; n++ {
		branch, parent := "master", ""
		if own := commits - n; own < branches-1 {
			branch, parent = fmt.Sprint("branch", own), fmt.Sprint(":", commits-branches+1)
		}
		stream.WriteString(gittest.Import(n, parent, branch, file(n)))
	}
	r := gittest.New(b)
	r.Feed(stream.String(), "fast-import", "--quiet")
	r.Git("gc", "--quiet")
	return r
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// The two sizes differ only in idle branches.
func BenchmarkBranches(b *testing.B) {
	for _, branches := range []int{2, 200} {
		b.Run(fmt.Sprint(branches), func(b *testing.B) {
			r, sums := history(b, branches), map[string]float64{}
			timed := func(what string, do func()) {
				began := time.Now()
				do()
				sums[what+"-ms"] += time.Since(began).Seconds() * 1000
			}
			for b.Loop() {
				var s source
				before := heap()
				timed("first-fetch", func() {
					for s = open(b, b.TempDir(), configOf(r.URL(), "__env__")); s.All() == nil; {
						time.Sleep(time.Millisecond)
					}
				})
				sums["fetched-KB"] += (heap() - before) / 1000
				timed("idle-fetch", func() { s.fetch() })
				timed("first-request", func() { s.compile("") })
				timed("next-request", func() { s.compile("") })
				serving := heap()
				sums["serving-KB"] += (serving - before) / 1000
				timed("other-branch-request", func() { s.compile("branch0") })
				sums["other-branch-KB"] += (heap() - serving) / 1000
				r.CommitOn("refs/heads/master^0", "master", gittest.Files{"services/s0.sls": fmt.Sprint("pushed: ", time.Now().UnixNano())})
				timed("push-fetch", func() { s.fetch() })
				timed("push-request", func() { s.compile("") })
				s.Close()
			}
			for unit, sum := range sums {
				b.ReportMetric(sum/float64(b.N), unit)
			}
		})
	}
}
