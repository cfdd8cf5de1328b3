package sls_test

import (
	"testing"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// FuzzCompile checks that no top file, SLS or options can crash a compile, or
// give a pillar that can't be sent.
func FuzzCompile(f *testing.F) {
	g := generator{Dice: salttest.NewDice()}
	for range 12 {
		opts, _ := g.master(f)
		f.Add(g.top(), g.sls(0), g.sls(1), pack(f, opts), g.OneIn(2))
	}
	limits := budget.Limits{FileBytes: 1 << 16, Depth: 30, Time: time.Second, Steps: 100_000, Bytes: 1 << 22}
	f.Fuzz(func(t *testing.T, top, a, b string, options []byte, trace bool) {
		tree := newLiveTree(map[string]string{"r/top.sls": top, "r/a.sls": a, "r/b.sls": b, "r/c/init.sls": a, "r/c/d.sls": b}, "r")
		req := minion(t, tree, "web1", "Debian")
		req.Options, req.Trace = options, trace
		result, err := sls.New(sls.Config{Limits: limits, MemoryBytes: 1 << 20}).Compile(t.Context(), req)
		if err == nil {
			_, _, err = wire.Revealed(result.Pillar)
			check(t, err)
		}
	})
}
