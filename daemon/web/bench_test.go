package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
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

// furnish gives a fleet what the other pages show, and returns the ID of a task that runs on all its minions.
func furnish(r *rig, minions int) string {
	for i := range minions / 100 {
		r.Team(fmt.Sprint("team", i), fmt.Sprintf("node%03d*", i), model.Write)
		apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: fmt.Sprint("declared", i)}, Default: new("1")})
	}
	r.Team("all", "*")
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	apitest.Do(r.Rig, ops.TemplateCreate, ops.TemplateRequest{Name: "deploy", State: new("app"), Projects: &[]string{"all"}})
	var ids []string
	for row := range store.Minions().Scan(r.Store.Last()) {
		ids = append(ids, row.Last())
	}
	r.Engine(ids...)
	return apitest.Do(r.Rig, ops.TaskRun, ops.RunRequest{Template: "deploy", Project: "all"}).ID
}

// BenchmarkPages loads each page by turns from a small fleet and a large one. It
// reports the large one's first view too. A page after "POST " is a form that is sent.
func BenchmarkPages(b *testing.B) {
	fleets := [2]*rig{newFleet(b, 100, 100), newFleet(b, 100_000, 10_000)}
	tasks := [2]string{furnish(fleets[0], 100), furnish(fleets[1], 10_000)}
	admin, member := apitest.Admin(), apitest.Member("shop")
	const minion, review = "node00001.example.com", "Nothing is saved until you confirm"
	for _, view := range []struct {
		name       string
		who        api.Caller
		page, text string
		afterWrite bool
	}{
		{"values", admin, "", "Next page", false},
		{"values/new", admin, "values/new", "<form", false},
		{"values/edit", admin, "values/edit?kind=root&name=a", "<form", false},
		{"values/history", admin, "values/history?kind=root&name=a", "admin", false},
		{"values/review-for-a-minion", admin, "POST values/new?kind=minion&name=b&value=1&id=" + minion, review, false},
		{"values/review-for-all", admin, "POST values/new?kind=root&name=b&value=1", review, false},
		{"values/last-page", admin, "?page=2000", "Previous page", false},
		{"values/search", admin, "?q=needle", "Next page", false},
		{"values/search-for-one", admin, "?q=needle42", "needle42<", false},
		{"values/search-in-vain", admin, "?q=setting-x", "No value matches", false},
		{"values/environment", admin, "?env=staging", "Next page", false},
		{"values/team", member, "", "Next page", false},
		{"minions", admin, "minions", "Next page", false},
		{"minions/search", admin, "minions?q=web", "Next page", false},
		{"minions/search-in-vain", admin, "minions?q=node-x", "No minion matches", false},
		{"minions/team", member, "minions", "Next page", false},
		{"minions/show", admin, "minions/show?id=" + minion, "setting", false},
		{"query", admin, "query?key=a", "node00001", false},
		{"query/where", admin, "query/where?name=a", "a on root", false},
		{"minions/changes", admin, "minions/changes?id=" + minion, minion, false},
		{"git", admin, "git", "No git remotes", false},
		{"tokens", admin, "tokens", "<form", false},
		{"values/deleted", admin, "?deleted=on", "No value matches", false},
		{"audit/search", admin, "audit?name=needle&minion=web", "<form", false},
		{"sets/review-delete", admin, "POST sets/show?do=delete&set=for-" + minion, review, false},
		{"sets", admin, "sets", "Next page", false},
		{"sets/show", admin, "sets/show?set=for-" + minion, minion, false},
		{"sets/edit", admin, "sets/edit", "<form", false},
		{"projects", admin, "projects", "shop", false},
		{"projects/show", admin, "projects/show?project=all", "<form", false},
		{"projects/edit", admin, "projects/edit", "<form", false},
		{"declarations", admin, "declarations", "declared0", false},
		{"declarations/edit", admin, "declarations/edit?key=declared0", "<form", false},
		{"tasks", admin, "tasks", "deploy", false},
		{"tasks/new", admin, "tasks/new?template=deploy", "<form", false},
		{"tasks/show", admin, "tasks/show?id=TASK", minion, false},
		{"logins", admin, "logins", "admin", false},
		{"sets/search", admin, "sets?q=web", "Next page", false},
		{"audit", admin, "audit", "Next page", false},
		{"audit/team", member, "audit", "created project shop", false},
		{"health", admin, "health", "Oldest secrets", false},
		{"health/team", member, "health", "Oldest secrets", false},
		{"after-a-write/values", admin, "", "Next page", true},
		{"after-a-write/values/team", member, "", "Next page", true},
		{"after-a-write/query", admin, "query?key=a", "node00001", true},
		{"after-a-write/health", admin, "health", "Oldest secrets", true},
		{"after-a-write/minions", admin, "minions", "Next page", true},
	} {
		b.Run(view.name, func(b *testing.B) {
			clients := [2]*client{fleets[0].client(view.who), fleets[1].client(view.who)}
			var times [2][]time.Duration
			for b.Loop() {
				for i, c := range clients {
					if view.afterWrite {
						apitest.Do(fleets[i].Rig, ops.Set, apitest.Plain(model.OnMinion(minion), fmt.Sprint("new", time.Now().UnixNano()), "1"))
					}
					load, path := c.get, strings.Replace(view.page, "TASK", tasks[i], 1)
					if form, ok := strings.CutPrefix(path, "POST "); ok {
						load, path = func(page string) answer { return c.post(page) }, form
					}
					start := time.Now()
					page := load(path)
					times[i] = append(times[i], time.Since(start))
					page.expect(b, http.StatusOK, view.text)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[1][0].Seconds()*1e3, "ms/first")
			b.ReportMetric(median(times[0])*1e3, "ms/small")
			b.ReportMetric(median(times[1])*1e3, "ms/large")
		})
	}
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}
