package api_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func TestFilteredListsMissNothingWhileTheStoreChanges(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "m01*")
	random := rand.New(rand.NewPCG(7, 1))
	word := func(n int) string {
		letters, text := []rune("abcdefghijklmnopqrstuvwxyzÉé"), ""
		for range n {
			text += string(letters[random.IntN(len(letters))])
		}
		return text
	}
	for round := range 12 {
		err := r.Store.Update(t.Context(), func(tx *store.Tx) error {
			store.Records().Delete(tx, model.KindMinion, fmt.Sprintf("m%03d", random.IntN(100)))
			for range []int{1500, 1, 40, 0, 40, 200}[round%6] {
				id := fmt.Sprintf("m%03d", random.IntN(100+round))
				at := model.Address{Target: model.OnMinion(id), Env: []string{"base", "rare"}[random.IntN(100)/99], Name: word(6)}
				store.Records().Put(tx, &model.Record{Address: at}, at.Key()...)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		team := fmt.Sprintf("m0%d", round/6)
		if round%6 == 0 {
			apitest.Do(r, ops.ProjectUpdate, ops.ProjectRequest{Name: "shop", Match: []string{team + "*"}})
		}
		all := apitest.Do(r, ops.List, ops.ListRequest{}).Records
		for range 40 {
			who := []api.Caller{apitest.Admin(), apitest.Member("shop")}[random.IntN(2)]
			name := []rune(all[random.IntN(len(all))].Name)
			req := ops.ListRequest{Search: strings.ToUpper(string(name[random.IntN(7):])), Limit: 20 + random.IntN(500)}
			req.Env, req.Target.Kind = []string{"", "", "base", "rare"}[random.IntN(4)], []string{"", model.KindMinion}[random.IntN(2)]
			var want, got []ops.Address
			for _, record := range all {
				if strings.Contains(strings.ToUpper(record.Name), req.Search) && (req.Env == "" || req.Env == record.Env) &&
					(who.Admin || strings.HasPrefix(record.Target.ID, team)) {
					want = append(want, record.Address)
				}
			}
			for more := true; more; more = req.From != nil {
				page := apitest.DoAs(r, who, ops.List, req)
				for _, record := range page.Records {
					got = append(got, record.Address)
				}
				req.From = page.Next
			}
			if !slices.Equal(got, want) {
				t.Fatalf("round %d: %s got %d records for %+v; want %d", round, who.Name, len(got), req, len(want))
			}
		}
	}
}

func TestATeamsAuditTrailIsItsPartOfTheWhole(t *testing.T) {
	r := apitest.New(t, func(c *config.Config) { c.Limits.AuditBytes = 30_000 })
	r.Team("shop", "shop*", model.Write)
	r.Team("bank", "bank*")
	r.Team("odd", "*[13579]")
	who := api.Caller{Name: "both", Groups: []string{"shop", "odd"}}
	random := rand.New(rand.NewPCG(7, 2))
	for round := range 80 {
		minion := model.OnMinion(fmt.Sprint([]string{"shop", "bank"}[random.IntN(2)], random.IntN(10)))
		_, _ = apitest.Try(r, []api.Caller{who, apitest.Admin(), apitest.Member("bank")}[random.IntN(3)], ops.Set, apitest.Plain(minion, "a", fmt.Sprint(round)))
		if round == 40 {
			apitest.Do(r, ops.KeyRotate, ops.None{})
		}
		all := apitest.Do(r, ops.Audit, ops.AuditRequest{Limit: 1000})
		until := all[random.IntN(len(all))].Time.Add(time.Duration(round % 2))
		var want, got []string
		for _, e := range all {
			if e.Time.Before(until) && (slices.Contains(e.Projects, "shop") || slices.Contains(e.Projects, "odd") || e.Kind == model.EventRefusal && e.Who == who.Name) {
				want = append(want, e.What)
			}
		}
		for _, e := range apitest.DoAs(r, who, ops.Audit, ops.AuditRequest{Limit: 1000, Until: until}) {
			got = append(got, e.What)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: got %q; want %q", round, got, want)
		}
	}
}
