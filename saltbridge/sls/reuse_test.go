package sls_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A counter is a Salt whose every function takes a second, and returns a list with the number of the call.
type counter struct {
	asks, calls atomic.Int64
	failing     atomic.Bool
}

func (c *counter) Ask(_ context.Context, op string, _ value.Value) (value.Value, error) {
	c.asks.Add(1)
	if op == "has" {
		return value.DictOf("value", true), nil
	}
	n := int(c.calls.Add(1))
	time.Sleep(time.Second)
	if c.failing.CompareAndSwap(true, false) {
		return nil, errors.New("the connection is lost")
	}
	return value.DictOf("value", value.NewList(n)), nil
}

func TestResultsAreReusedOnlyAsTheConfigSays(t *testing.T) {
	q, _ := site(t, "", map[string]string{
		"pillar/a.sls": "{% set n = salt.saltutil.runner('mine.get', grains.id[:2]) %}{% do n.append(0) %}n: {{ n }}",
	})
	run := func(name string, rules sls.Reuse, test func(t *testing.T, salt *counter, get func(minion string) string)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				compiler, salt := sls.New(sls.Config{MemoryBytes: 1 << 20}), &counter{}
				test(t, salt, func(minion string) string {
					grains := pack(t, value.DictOf("id", minion))
					result, err := compiler.Compile(t.Context(), sls.Request{Minion: minion, Grains: grains, Tree: q.tree, Salt: salt, Reuse: rules})
					if err != nil {
						return "failed"
					}
					return salttest.Show(result.Pillar)
				})
			})
		})
	}
	want := func(t *testing.T, got string, n int) {
		t.Helper()
		if want := salttest.Show(value.DictOf("n", value.NewList(n, 0))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	shared := sls.Reuse{"saltutil.runner": {For: time.Minute, Shared: true}}

	run("by default", nil, func(t *testing.T, _ *counter, get func(string) string) {
		want(t, get("web1"), 1)
		want(t, get("web1"), 2)
	})
	run("for each minion", sls.Reuse{"saltutil.runner": {For: time.Minute}}, func(t *testing.T, _ *counter, get func(string) string) {
		want(t, get("web1"), 1)
		want(t, get("web2"), 2)
		want(t, get("web1"), 1)
	})
	run("shared, by arguments, for a time", shared, func(t *testing.T, salt *counter, get func(string) string) {
		want(t, get("web1"), 1)
		asks := salt.asks.Load()
		want(t, get("web2"), 1)
		if salt.asks.Load() != asks {
			t.Error("Salt was asked, and so has built its loaders")
		}
		want(t, get("db1"), 2)
		time.Sleep(time.Minute)
		want(t, get("web2"), 3)
	})
	run("concurrent requests share a call", shared, func(t *testing.T, _ *counter, get func(string) string) {
		var requests sync.WaitGroup
		for _, minion := range []string{"web1", "web2", "web3"} {
			requests.Go(func() { want(t, get(minion), 1) })
		}
		requests.Wait()
	})
	run("a failure is not shared", shared, func(t *testing.T, salt *counter, get func(string) string) {
		salt.failing.Store(true)
		go get("web1")
		synctest.Wait()
		want(t, get("web2"), 2)
	})
}
