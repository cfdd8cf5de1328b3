package api_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// querySite has three minions, a tree, and stored values of two projects.
func querySite(t *testing.T) *apitest.Rig {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{
		"top.sls":      "base:\n  '*': [all]\n  'web*': [app.web]\n  'G@os:Debian and db*': [debian]\n",
		"all.sls":      "ntp: pool\nports: [80, 443]\n",
		"app/web.sls":  "{% import_yaml 'app/map.yaml' as map %}\nntp: {{ map.ntp }}\nurl: {{ salt['pillard.ref']('ntp') }}\n",
		"app/map.yaml": "ntp: near\n",
	})
	r.Team("shop", "web*", model.Write)
	r.Team("other", "web2")
	for _, id := range []string{"db1", "web1", "web2", "web3"} {
		r.Ask(ops.PillarRequest{Minion: id, Grains: r.Pack(value.DictOf("id", id, "os", "RedHat"))})
	}
	return r
}

func TestQueryGroupsMinionsByValue(t *testing.T) {
	t.Parallel()
	r := querySite(t)
	apitest.Do(r, ops.Set, apitest.Plain(r.Varset("theirs", "other", false, model.Reach{Projects: []string{"other"}}), "ntp", "theirs"))
	for id, secret := range map[string]string{"web1": "one", "web2": "one", "web3": "another"} {
		apitest.Do(r, ops.Set, apitest.Secret(model.OnMinion(id), "pw", secret))
	}
	secretDict := apitest.Secret(model.OnMinion("db1"), "db", "{user: u}")
	secretDict.Format = "yaml"
	apitest.Do(r, ops.Set, secretDict)
	for _, c := range []struct {
		who  api.Caller
		req  ops.QueryRequest
		want string
	}{
		{apitest.Admin(), ops.QueryRequest{Key: "ntp"}, `[{"near" [web1 web3]} {"pool" [db1]} {"theirs" [web2]}] []`},
		{apitest.Admin(), ops.QueryRequest{Key: "url"}, `[{"near" [web1 web3]} {"theirs" [web2]}] [db1]`},
		{apitest.Admin(), ops.QueryRequest{Key: "ntp", Project: "other"}, `[{"theirs" [web2]}] []`},
		{apitest.Member("shop"), ops.QueryRequest{Key: "ntp"}, `[{"near" [web1 web3]} {"*******" [web2]}] []`},
		{apitest.Admin(), ops.QueryRequest{Key: "ports:1"}, `[{443 [db1 web1 web2 web3]}] []`},
		// Neither which secrets are equal, nor which keys one has, may show.
		{apitest.Admin(), ops.QueryRequest{Key: "pw"}, `[{"*******" [web1 web2 web3]}] [db1]`},
		{apitest.Admin(), ops.QueryRequest{Key: "db:nothing"}, `[{"*******" [db1]}] [web1 web2 web3]`},
	} {
		if got := apitest.DoAs(r, c.who, ops.Query, c.req); fmt.Sprint(got.Values, got.Missing) != c.want || len(got.Unknown) > 0 {
			t.Errorf("%+v as %s gave %v, want %s", c.req, c.who.Name, got, c.want)
		}
	}
	_, err := apitest.Try(r, apitest.Member("shop"), ops.Query, ops.QueryRequest{Key: "ntp", Project: "other"})
	failsWith(t, err, errs.Denied, "may not read project other")
}

func TestQueryGivesNoValueThatOnlySaltKnows(t *testing.T) {
	t.Parallel()
	r := querySite(t)
	r.WriteFiles("pillar", map[string]string{"app/web.sls": "ntp: {{ salt['cmd.run']('hostname') }}\nplain: 1\n"})
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("web3"), "ntp", "own"))
	got := apitest.Do(r, ops.Query, ops.QueryRequest{Key: "ntp"})
	if fmt.Sprint(got.Values, got.Missing) != `[{"pool" [db1]} {"own" [web3]}] []` || fmt.Sprint(got.Unknown[0].Minions) != "[web1 web2]" {
		t.Errorf("got %v", got)
	}
	if got := apitest.Do(r, ops.Query, ops.QueryRequest{Key: "plain"}); fmt.Sprint(got) != "{[{1 [web1 web2 web3]}] [db1] []}" {
		t.Errorf("got %v", got)
	}
}

func TestWhereFindsWhatSetsAKey(t *testing.T) {
	t.Parallel()
	r := querySite(t)
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("web1"), "ntp", "own"))
	apitest.Do(r, ops.Set, apitest.Plain(r.Varset("theirs", "other", false, model.Reach{Projects: []string{"other"}}), "ntp", "theirs"))
	apitest.Do(r, ops.Set, apitest.Plain(r.Varset("idle", "", false, model.Reach{}), "ntp", "idle"))
	setters := func(who api.Caller) (text string) {
		for _, s := range apitest.DoAs(r, who, ops.Where, ops.WhereRequest{Name: "ntp"}).Setters {
			text += fmt.Sprintf("%s %d/%d; ", strings.TrimPrefix(s.Source, r.Dir+"/pillar/"), s.Wins, s.Reaches)
		}
		return text
	}
	if got, want := setters(apitest.Admin()), "all.sls:1 1/4; app/web.sls:2 1/3; ntp on minion web1 1/1; ntp on set theirs 1/1; ntp on set idle 0/0; "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if got, want := setters(apitest.Member("shop")), "app/web.sls:2 1/3; another project 1/1; ntp on minion web1 1/1; all.sls:1 0/3; "; got != want {
		t.Errorf("a team got %s\nwant %s", got, want)
	}
	mustHave(t, asJSON(apitest.Do(r, ops.Where, ops.WhereRequest{Name: "ports"}).Setters), `all.sls","line":2,"reaches":4,"wins":4`)
	mustHave(t, asJSON(apitest.Do(r, ops.Where, ops.WhereRequest{Name: "ntp"}).Dependents), `"key":"url"`, `"line":3`)

	for name, want := range map[string]string{
		"web.sls": "[web1 web2 web3]", "./app/web.sls": "[web1 web2 web3]", "app.web": "[web1 web2 web3]", "map.yaml": "[web1 web2 web3]",
		r.Dir + "/pillar/all.sls": "[db1 web1 web2 web3]", "top.sls": "[db1 web1 web2 web3]",
	} {
		if files := apitest.Do(r, ops.Where, ops.WhereRequest{Name: name}).Files; len(files) != 1 || fmt.Sprint(files[0].Minions) != want {
			t.Errorf("%s goes to %v, want %s", name, files, want)
		}
	}
	apitest.Refused(r, ops.Where, ops.WhereRequest{Name: "eb.sls"}, errs.NotFound, "no known minion gets a file")
}

func TestChangesNameTheKeysAndTheirCauses(t *testing.T) {
	t.Parallel()
	r := querySite(t)
	ask := func() {
		r.Ask(ops.PillarRequest{Minion: "web2", Grains: r.Pack(value.DictOf("id", "web2", "os", "RedHat"))})
	}
	changes := func(who api.Caller, since time.Time) (lines []string) {
		for _, change := range apitest.DoAs(r, who, ops.Changes, ops.ChangesRequest{Minion: "web2", Since: since}) {
			line := map[bool]string{true: "pending "}[change.Pending]
			for _, k := range change.Keys {
				line += fmt.Sprintf("%s %s: %s %s;", k.Key, k.How, strings.TrimPrefix(k.Source, r.Dir+"/pillar/"), cmp.Or(k.Written, &model.Stamp{}).Author)
			}
			lines = append(lines, line)
		}
		return lines
	}
	expect := func(who api.Caller, since time.Time, want ...string) {
		t.Helper()
		if got := changes(who, since); !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	expect(apitest.Admin(), time.Time{})

	pw := apitest.Secret(r.Varset("theirs", "other", false, model.Reach{Projects: []string{"other"}}), "db:pw", "first-secret")
	apitest.Do(r, ops.Set, pw)
	expect(apitest.Admin(), time.Time{}, "pending db:pw added: db:pw on set theirs admin;")
	ask()
	pw.Text = ops.Input("second-secret")
	apitest.Do(r, ops.Rotate, pw)
	ask()
	ask()
	expect(apitest.Member("shop"), time.Time{}, "db:pw changed: another project ;", "db:pw added: another project ;")

	// The pillar from before a restart is found again.
	r.Stop()
	r.Start()
	ask()
	since := time.Now()
	apitest.Do(r, ops.Remove, pw.RecordRequest)
	ask()
	r.WriteFiles("pillar", map[string]string{"all.sls": "ntp: pool\n\nnew: {a: 1}\n"})
	ask()
	expect(apitest.Admin(), since,
		"new:a added: all.sls:3 ;ports removed: an edit to the pillar files ;", "db removed: db:pw on set theirs was removed admin;")
	if shown := asJSON(apitest.Do(r, ops.Changes, ops.ChangesRequest{Minion: "web2"})); strings.Contains(shown, "-secret") {
		t.Errorf("the changes are %s", shown)
	}
	apitest.Refused(r, ops.Changes, ops.ChangesRequest{Minion: "web22"}, errs.NotFound, "did you mean web2?")
}

func TestListFindsOldSecrets(t *testing.T) {
	t.Parallel()
	r := apitest.New(t)
	apitest.Do(r, ops.Set, apitest.Plain(root, "plain", "1"))
	apitest.Do(r, ops.Set, apitest.Secret(root, "old", "one"))
	between := time.Now()
	apitest.Do(r, ops.Set, apitest.Secret(root, "new", "two"))
	for want, req := range map[string]ops.ListRequest{
		"new old ": {Secrets: true}, "old ": {Secrets: true, WrittenBefore: between}, "old plain ": {WrittenBefore: between},
	} {
		got := ""
		for _, record := range apitest.Do(r, ops.List, req).Records {
			got += record.Name + " "
		}
		if got != want {
			t.Errorf("%+v lists %q, want %q", req, got, want)
		}
	}
}

// BenchmarkQuery asks about 10,000 minions, each with a pillar of its own.
func BenchmarkQuery(b *testing.B) {
	r := apitest.New(b, apitest.WithTree)
	var common strings.Builder
	for i := range 200 {
		fmt.Fprintf(&common, "app%d: {port: %[1]d, hosts: [a, b]}\n", i)
	}
	r.WriteFiles("pillar", map[string]string{
		"top.sls": "base: {'*': [common, own], 'G@role:r1': [role]}", "common.sls": common.String(),
		"own.sls": "name: {{ grains.id }}\nzone: z{{ grains.role }}\n", "role.sls": "app1: {port: 8080}\n",
	})
	if err := r.Store.Update(b.Context(), func(tx *store.Tx) error {
		for i := range 10_000 {
			id := fmt.Sprint("m", i)
			grains := value.DictOf("id", id, "role", fmt.Sprint("r", i%20))
			for n := range 80 {
				grains.Set(fmt.Sprint("grain", n), fmt.Sprint("value ", n))
			}
			store.Minions().Put(tx, &model.Minion{ID: id, Grains: r.Pack(grains)}, id)
		}
		return nil
	}); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if got := apitest.Do(r, ops.Query, ops.QueryRequest{Key: "app1:port"}); len(got.Values) != 2 {
			b.Fatalf("got %d values", len(got.Values))
		}
	}
}

func TestExplainSaysWhyATargetDidNotMatch(t *testing.T) {
	t.Parallel()
	var whys []string
	for _, target := range apitest.Do(querySite(t), ops.Explain, about("db1", "")).Targets {
		whys = append(whys, target.Why)
	}
	want := []string{"", "web* does not match the ID db1", "os:Debian does not match: the grain os is RedHat; db* matches the ID db1"}
	if !slices.Equal(whys, want) {
		t.Errorf("got %q, want %q", whys, want)
	}
}
