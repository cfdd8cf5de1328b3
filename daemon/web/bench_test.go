package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// newFleet stores records over minions, each name once. The last 60 minions, and the last 60 records, are the team's.
func newFleet(b *testing.B, records, minions int) *rig {
	r := newRig(b)
	r.Team("shop", "web*", model.Write)
	id := func(i int) string {
		if i >= minions-60 {
			return fmt.Sprintf("web%05d.example.com", i)
		}
		return fmt.Sprintf("node%05d.example.com", i)
	}
	must(b, r.Store.Update(b.Context(), func(tx *store.Tx) error {
		stamp := model.Stamp{Author: "admin", Time: time.Now()}
		for i := range minions {
			store.Minions().Put(tx, &model.Minion{ID: id(i)}, id(i))
			store.Sets().Put(tx, &model.Set{Stamp: stamp, Name: "for-" + id(i)}, "for-"+id(i))
		}
		for i := range records {
			at := model.Address{Target: model.OnMinion(id(i % (minions - 60))), Env: model.BaseEnv, Name: fmt.Sprintf("app%d:setting%d", i%97, i)}
			if left := records - i; left <= 60 {
				at.Target, at.Env, at.Name = model.OnMinion(id(minions-left)), "staging", fmt.Sprintf("shop:needle%d", left)
			}
			record := &model.Record{Address: at, Stamp: stamp, Version: 1, Value: model.Held{V: "some text of a usual length"}}
			if i%5 == 0 {
				record.Value.V = value.Conceal(canary)
			}
			store.Records().Put(tx, record, at.Key()...)
			store.Events(model.EventChange).Put(tx, &model.Event{Time: stamp.Time.Add(-time.Duration(records - i)), Kind: model.EventChange, What: "set " + at.String()}, fmt.Sprintf("%020d", i), "host")
		}
		return nil
	}))
	return r
}

// BenchmarkLists loads each list by turns from a small fleet and a large one,
// and reports how many times as long the large one takes.
func BenchmarkLists(b *testing.B) {
	fleets := [2]*rig{newFleet(b, 100, 100), newFleet(b, 100_000, 10_000)}
	admin, member := apitest.Admin(), apitest.Member("shop")
	for _, list := range []struct {
		name       string
		who        api.Caller
		page, text string
		afterWrite bool
	}{
		{"values", admin, "", "Next page", false},
		{"values/last-page", admin, "?from=minion%0Aweb", "needle", false},
		{"values/search", admin, "?q=needle", "Next page", false},
		{"values/search-for-one", admin, "?q=needle42", "needle42<", false},
		{"values/search-in-vain", admin, "?q=setting-x", "No value matches", false},
		{"values/environment", admin, "?env=staging", "Next page", false},
		{"values/team", member, "", "Next page", false},
		{"minions", admin, "minions", "Next page", false},
		{"minions/search", admin, "minions?q=web", "Next page", false},
		{"minions/search-in-vain", admin, "minions?q=node-x", "No minion matches", false},
		{"minions/team", member, "minions", "Next page", false},
		{"sets", admin, "sets", "Next page", false},
		{"sets/search", admin, "sets?q=web", "Next page", false},
		{"audit", admin, "audit", "Next page", false},
		{"audit/team", member, "audit", "created project shop", false},
		{"health", admin, "health", "Oldest secrets", false},
		{"health/team", member, "health", "Oldest secrets", false},
		{"after-a-write/values", admin, "", "Next page", true},
		{"after-a-write/values/team", member, "", "Next page", true},
		{"after-a-write/minions", admin, "minions", "Next page", true},
	} {
		b.Run(list.name, func(b *testing.B) {
			clients := [2]*client{fleets[0].client(list.who), fleets[1].client(list.who)}
			var times [2][]time.Duration
			for b.Loop() {
				for i, c := range clients {
					if list.afterWrite {
						apitest.Do(fleets[i].Rig, ops.Set, apitest.Plain(model.OnMinion("node00001.example.com"), fmt.Sprint("new", time.Now().UnixNano()), "1"))
					}
					start := time.Now()
					page := c.get(list.page)
					times[i] = append(times[i], time.Since(start))
					page.expect(b, http.StatusOK, list.text)
				}
			}
			small, large := quick(times[0]), quick(times[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small*1e3, "ms/small")
			b.ReportMetric(large*1e3, "ms/large")
			b.ReportMetric(large/small, "ratio")
		})
	}
}

// quick is the lowest decile, which other work on the machine disturbs least.
func quick(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/10].Seconds()
}
