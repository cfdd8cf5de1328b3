package references_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

const app = `app:
  name: {{ grains.get('name', 'shop') }}
  dsn: pg://shop:{{ salt['pillard.ref']('db:password', set='dbs', urlencode=True) }}@{{ salt['pillard.ref']('db:at') }}/shop
`

// shop has the minions web1, which gets a DSN, and mail1, which does not.
func shop(t testing.TB, configure ...func(*config.Config)) (r *apitest.Rig, dbs model.Target) {
	r = apitest.New(t, append(configure, apitest.WithTree)...)
	r.WriteFiles("pillar", files{
		"top.sls": "base: {'web*': [app, db]}", "app.sls": app,
		"db.sls": "db:\n  host: db1\n  at: {{ salt['pillard.ref']('db:host') }}:5432\n",
	})
	dbs = r.Varset("dbs", "", false, model.Reach{})
	apitest.Do(r, ops.Set, apitest.Secret(dbs, "db:password", `p#"w`))
	r.Expect("web1", withDSN("p%23%22w", "db1"))
	r.Expect("mail1", "{}")
	return r, dbs
}

func withDSN(password, host string) string {
	return fmt.Sprintf(`{"app": {"name": "shop", "dsn": "pg://shop:%s@%s:5432/shop"}, "db": {"host": "%[2]s", "at": "%[2]s:5432"}}`, password, host)
}

func TestADSNFollowsItsParts(t *testing.T) {
	r, dbs := shop(t)
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}); got.Secrets != `[["app", "dsn"]]` {
		t.Errorf("the secrets are %s", got.Secrets)
	}
	rotate := apitest.Secret(dbs, "db:password", "second")
	rotate.DryRun = true
	plan := apitest.Do(r, ops.Rotate, rotate).Plan
	if len(plan.Changed) != 1 || fmt.Sprint(plan.Changed[0].Minions) != "[web1]" || plan.Changed[0].Keys[0].Key != "app:dsn" || plan.Unchanged != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	rotate.DryRun = false
	apitest.Do(r, ops.Rotate, rotate)
	r.Expect("web1", withDSN("second", "db1"))
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("web1"), "db:host", "db2"))
	r.Expect("web1", withDSN("second", "db2"))
	r.Expect("web2", withDSN("second", "db1"))
}

func TestAMinionIsBehindWhenASetThatItRefersToChanges(t *testing.T) {
	r, dbs := shop(t)
	states := func() (all string) {
		for _, m := range apitest.Do(r, ops.Minions, ops.MinionsRequest{}).Minions {
			all += m.ID + " " + m.State + ";"
		}
		return all
	}
	for _, minion := range []string{"web1", "mail1"} {
		r.Ask(ops.PillarRequest{Minion: minion, Purpose: ops.PurposeRefresh})
	}
	states()
	r.Stop()
	r.Start()
	apitest.Do(r, ops.Set, apitest.Plain(dbs, "unused", "1"))
	if got := states(); got != "mail1 current;web1 current;" {
		t.Errorf("after a restart, and a value that no file refers to: %s", got)
	}
	apitest.Do(r, ops.Rotate, apitest.Secret(dbs, "db:password", "second"))
	if got := states(); got != "mail1 current;web1 behind;" {
		t.Errorf("after a rotation: %s", got)
	}
}

func TestExplainFollowsReferences(t *testing.T) {
	r, _ := shop(t)
	explained := apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: "web1"}, Key: "app:dsn"}).Keys[0]
	got := strings.ReplaceAll(fmt.Sprint(explained.Value, explained.Candidates[0].Value, explained.Links), r.Dir+"/pillar/", "")
	want := `"*******" "pg://shop:<reference to db:password in set dbs>@<reference to db:at>/shop" ` +
		`[{{db:password dbs app.sls 3} db:password on set dbs []} {{db:at  app.sls 3} db.sls:3 [{{db:host  db.sls 3} db.sls:2 []}]}]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestASetThatAFileRefersToNeedsNoAttaching(t *testing.T) {
	r, dbs := shop(t)
	if change := apitest.Do(r, ops.Rotate, apitest.Secret(dbs, "db:password", "another")); len(change.Notes)+len(change.Commands) > 0 {
		t.Errorf("got %+v", change)
	}
}

func TestRemovingWhatAFileRefersTo(t *testing.T) {
	r, dbs := shop(t)
	apitest.Do(r, ops.Set, apitest.Plain(model.Root(), "db:host", "db2"))
	apitest.Do(r, ops.Set, apitest.Plain(dbs, "db:host", "unused"))
	remove := ops.RecordRequest{Address: apitest.At(dbs, "db:password")}
	apitest.Refused(r, ops.Remove, remove, errs.Conflict, "app.sls:3")
	apitest.Refused(r, ops.Remove, ops.RecordRequest{Address: apitest.At(model.Root(), "db:host")}, errs.Conflict, "db.sls:3")
	apitest.Refused(r, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "dbs"}, WithValues: true}, errs.Conflict, "app.sls:3")
	apitest.Do(r, ops.Remove, ops.RecordRequest{Address: apitest.At(dbs, "db:host")})

	// A computed key is known from what minions got.
	r.WriteFiles("pillar", files{"app.sls": strings.Replace(app, "'db:password'", "'db:' ~ 'password'", 1)})
	r.Expect("web1", withDSN("p%23%22w", "db2"))
	apitest.Refused(r, ops.Remove, remove, errs.Conflict, "app.sls:3")

	// What minions got no longer counts once the file is gone.
	moved := filepath.Join(r.Dir, "app.sls")
	dry := remove
	dry.DryRun = true
	if err := os.Rename(filepath.Join(r.Dir, "pillar", "app.sls"), moved); err != nil {
		t.Fatal(err)
	}
	apitest.Do(r, ops.Remove, dry)
	r.WriteFiles("pillar", files{"app.sls": app})

	remove.Force = true
	apitest.Do(r, ops.Remove, remove)
	got := r.Ask(ops.PillarRequest{Minion: "web1"})
	if !strings.Contains(got.Errors, "app.sls:3: the reference to db:password in set dbs finds no") || !strings.HasPrefix(got.Pillar, `{"app": {"name": "shop"}, "db"`) {
		t.Errorf("got %+v", got)
	}
}

func TestATeamReadsNoOtherProjectThroughAReference(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.Team("shop", "web*", model.Write)
	r.Team("bank", "*")
	bank := r.Varset("bank", "bank", false, model.Reach{Projects: []string{"bank"}})
	apitest.Do(r, ops.Set, apitest.Plain(bank, "rate", "{now: private}"))
	r.WriteFiles("pillar", files{"top.sls": "base: {'*': [a]}", "a.sls": `{% set ref = salt['pillard.ref'] %}
a: [{{ ref('rate', set='bank') }}, x{{ ref('rate:now', set='bank') }}, x{{ ref('rate:now') }}, {{ ref('a:1') }}]`})
	r.Expect("web1", `{"a": [{"now": "private"}, "xprivate", "xprivate", "xprivate"], "rate": {"now": "private"}}`)
	team, web1 := apitest.Member("shop"), ops.MinionRequest{Minion: "web1"}
	change := apitest.Plain(model.OnMinion("web1"), "rate:now", "ours")
	change.DryRun = true
	seen, err := wire.Marshal([]any{
		apitest.DoAs(r, team, ops.Render, web1), apitest.DoAs(r, team, ops.Explain, ops.ExplainRequest{MinionRequest: web1}), apitest.DoAs(r, team, ops.Set, change),
	})
	if text := string(seen); err != nil || strings.Contains(text, "private") || strings.Contains(text, "on set bank") || strings.Contains(text, "pillardref") {
		t.Errorf("the team sees %q, %v", text, err)
	}
}

func TestATeamCannotSupplyASetThatAFileMisses(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.Team("shop", "web*", model.Write)
	r.WriteFiles("pillar", files{"app.sls": app})
	if _, err := apitest.Try(r, apitest.Member("shop"), ops.VarsetCreate, ops.VarsetRequest{Name: "dbs", Project: "shop"}); err == nil || errs.From(err).Code != errs.Denied {
		t.Errorf("got %v", err)
	}
}

func TestNothingThatIsSentOrStoredBecomesAReference(t *testing.T) {
	r, _ := shop(t)
	const call = `{{ salt['pillard.ref']('db:password', set='dbs') }}`
	// This is a real placeholder, as the master holds it between two steps.
	between := r.Ask(ops.PillarRequest{Minion: "web1", Steps: []ops.Step{{Kind: ops.StepRoots}}}).Pillar
	_, rest, _ := strings.Cut(between, "pg://shop:")
	placeholder, _, _ := strings.Cut(rest, "@")
	if !strings.HasPrefix(placeholder, "pillardref") {
		t.Fatalf("the first step gave %s", between)
	}
	for _, text := range []string{call, placeholder} {
		apitest.Do(r, ops.Set, apitest.Plain(model.Root(), "stored", fmt.Sprintf("%q", text)))
		for _, req := range []ops.PillarRequest{
			{Minion: "web1"},
			{Minion: "mail1", Pillar: r.Pack(value.DictOf("given", text))},
			{Minion: "web1", Grains: r.Pack(value.DictOf("name", fmt.Sprintf("%q", text)))},
			{Minion: "web1", Options: r.Pack(value.DictOf("override", value.DictOf("given", text))), Pillar: r.Pack(value.DictOf("given", text))},
		} {
			if got := r.Ask(req); strings.Count(got.Pillar, "p%23") > strings.Count(got.Pillar, "shop:p%23") || strings.Contains(got.Pillar, "p#") {
				t.Errorf("%s gave %s", text, got.Pillar)
			}
		}
	}
}

func TestASetsValueFromElsewhere(t *testing.T) {
	dir := t.TempDir()
	r, dbs := shop(t, func(c *config.Config) { c.Sources = map[string]*config.Source{"local": {Type: "file", Dir: dir}} })
	rotate := apitest.Secret(dbs, "db:password", "")
	rotate.Ref = "file://local/{minion}"
	apitest.Do(r, ops.Rotate, rotate)
	for _, password := range []string{"one", "two"} {
		if err := os.WriteFile(filepath.Join(dir, "web1"), []byte(password), 0o600); err != nil {
			t.Fatal(err)
		}
		r.Expect("web1", withDSN(password, "db1"))
	}
	r.Expect("mail1", "{}")
	for _, minion := range []string{"web2", "web2/../web1", "web%31", "web1#x", "web1?x"} {
		if got := r.Ask(ops.PillarRequest{Minion: minion}); strings.Contains(got.Pillar, "dsn") || !strings.Contains(got.Errors, "can't be fetched") {
			t.Errorf("%s got %+v", minion, got)
		}
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for other arguments.
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkWarmRequest compares one pillar with its 100 values written out, and as references.
func BenchmarkWarmRequest(b *testing.B) {
	for name, line := range map[string]string{
		"plain":      "  k%[1]d: value-%[1]d\n",
		"references": "  k%[1]d: {{ salt['pillard.ref']('v:k%[1]d') }}\n",
		"set":        "  k%[1]d: {{ salt['pillard.ref']('v:k%[1]d', set='s') }}\n",
	} {
		b.Run(name, func(b *testing.B) {
			r := apitest.New(b, apitest.WithTree)
			uses, values := "app:\n", "v:\n"
			for i := range 100 {
				uses, values = uses+fmt.Sprintf(line, i), values+fmt.Sprintf("  k%[1]d: value-%[1]d\n", i)
			}
			r.WriteFiles("pillar", files{"top.sls": "base: {'*': [uses, values]}", "uses.sls": uses, "values.sls": values})
			apitest.Do(r, ops.Import, ops.ImportRequest{Place: ops.Place{Target: r.Varset("s", "", false, model.Reach{})}, Format: "yaml", Text: ops.Input(values)})
			req := ops.PillarRequest{Minion: "web1", Grains: r.Pack(value.DictOf("id", "web1"))}
			if got := r.Ask(req); got.Errors != "[]" || strings.Count(got.Pillar, `"value-99"`) != 2 {
				b.Fatalf("got %+v", got)
			}
			b.ReportAllocs()
			began := cpuTime()
			for b.Loop() {
				if _, err := apitest.Try(r, apitest.Master(), ops.Pillar, req); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(cpuTime()-began)/float64(b.N), "cpu-ns/op")
		})
	}
}

func TestWhereKnowsWhatDependsOnAValue(t *testing.T) {
	r, _ := shop(t)
	for _, key := range []string{"db:host", "db:password"} {
		got := apitest.Do(r, ops.Where, ops.WhereRequest{Name: key})
		if !strings.Contains(fmt.Sprint(got.Dependents), "app:dsn") || len(got.Setters) != 1 || got.Setters[0].Reaches != 1 {
			t.Errorf("%s gives %+v", key, got)
		}
	}
}
