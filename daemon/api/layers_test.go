package api_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

var (
	everyone = model.Reach{All: true}
	inWeb    = model.Reach{Projects: []string{"web"}}
)

func declaration(name, project string) ops.DeclareRequest {
	return ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: name, Project: project}, Format: "yaml"}
}

func about(minion, key string) ops.ExplainRequest {
	return ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: minion}, Key: key}
}

// provenance gives one line for each candidate of an explanation.
func provenance(e ops.Explanation) string {
	var lines []string
	for _, key := range e.Keys {
		for _, o := range key.Candidates {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %d %s from %s. %s", key.Key, o.Rank, o.Value, o.Source[strings.LastIndex(o.Source, "/")+1:], o.Lost)))
		}
	}
	return strings.Join(lines, "\n")
}

func TestExplainGivesEveryCandidate(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{
		"top.sls": "base: {'web*': [a, b], 'db*': [a]}",
		"a.sls":   "environment: first",
		"b.sls":   "{% set x = 'second' -%}\n{# note -#}\n\nenvironment: {{ x }}",
	})
	r.Team("web", "web*")
	fallback := declaration("environment", "")
	fallback.Default = new("declared")
	apitest.Do(r, ops.Declare, fallback)
	set := func(target model.Target, text string) ops.Change {
		return apitest.Do(r, ops.Set, apitest.Plain(target, "environment", text))
	}
	set(r.Varset("org", "", false, everyone), "default")
	set(r.Varset("stage", "web", false, inWeb), "staging")
	set(r.Varset("zone", "web", false, inWeb), "zoned")
	set(web1, "production")
	r.Expect("web1", `{"environment": "production"}`)
	r.Expect("web2", `{"environment": "staging"}`)
	r.Expect("db1", `{"environment": "default"}`)
	set(r.Varset("policy", "", true, inWeb), "locked")
	r.Expect("web1", `{"environment": "locked"}`)
	mustHave(t, fmt.Sprint(set(web1, "mine").Notes), "hidden by environment on set policy")
	if notes := set(model.OnMinion("db1"), "mine").Notes; notes != nil {
		t.Errorf("a write that wins got %q", notes)
	}

	e := apitest.Do(r, ops.Explain, about("web1", "environment"))
	const beats = "layer 10 (organisation's priority set) beats layer "
	want := `environment 10 "locked" from environment on set policy.
environment 8 "mine" from environment on minion web1. ` + beats + `8 (minion)
environment 5 "staging" from environment on set stage. ` + beats + `5 (project's set)
environment 5 "zoned" from environment on set zone. ` + beats + `5 (project's set)
environment 4 "default" from environment on set org. ` + beats + `4 (organisation's set)
environment 2 "second" from b.sls:4. ` + beats + `2 (SLS files)
environment 2 "first" from a.sls:1. ` + beats + `2 (SLS files)
environment 1 "declared" from declaration of environment. ` + beats + `1 (declared default)`
	if got := provenance(e); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := fmt.Sprint(e.Targets); got != "[{base web* compound true  [a b]} {base db* compound false db* does not match the ID web1 [a]}]" {
		t.Error(got)
	}
	apitest.Do(r, ops.VarsetDetach, ops.AttachRequest{Name: "policy", Reach: inWeb})
	mustHave(t, provenance(apitest.Do(r, ops.Explain, about("web2", ""))), "the set whose name sorts first wins: stage")
	apitest.Refused(r, ops.Explain, about("web1", "envronmnt"), errs.NotFound, "did you mean environment?")
}

func TestStoreOnlyModeKnowsSaltsKeysAndNotItsValues(t *testing.T) {
	r := apitest.New(t)
	required, fallback := declaration("db:password", ""), declaration("db", "")
	required.Required, fallback.Default = new(true), new("{port: 1, host: declared}")
	apitest.Do(r, ops.Declare, required)
	apitest.Do(r, ops.Declare, fallback)
	apitest.Do(r, ops.Set, apitest.Plain(root, "db:user", "stored"))
	salts := r.Pack(value.DictOf("db", value.DictOf("host", "h", "user", "u", "password", "canary")))
	if got := r.Ask(ops.PillarRequest{Minion: "web1", Pillar: salts}); got.Pillar != `{"db": {"host": "h", "user": "stored", "password": "canary", "port": 1}}` {
		t.Errorf("got %+v", got)
	}
	r.Stop()
	r.Start()
	e := apitest.Do(r, ops.Explain, about("web1", ""))
	mustLack(t, shown(t, e), "canary", "required")
	mustHave(t, provenance(e), `db:user 3 "stored"`, `db:user 2 "*******" from Salt's own pillar. layer 3`, `db:host 1 "declared" from declaration of db. layer 2`)
}

func TestDeclarations(t *testing.T) {
	r := apitest.New(t)
	r.Team("web", "web*")
	d := declaration("db", "web")
	d.Required, d.Schema = new(true), new(`
required: [port, password]
properties:
  port: {type: integer, maximum: 65535}
  password: {minLength: 12}`)
	apitest.Do(r, ops.Declare, d)
	errors := func() string { return r.Ask(ops.PillarRequest{Minion: "web1"}).Errors }
	mustHave(t, errors(), "the required key db has no value")
	r.Expect("db1", "{}")

	apitest.Refused(r, ops.Set, apitest.Plain(root, "db:port", "'80'"), errs.Invalid, "db:port breaks the schema of db: its type must be integer, not string")
	apitest.Refused(r, ops.Set, apitest.Plain(web1, "db", "{port: 70000}"), errs.Invalid, "at most 65535")
	_, err := apitest.Try(r, apitest.Admin(), ops.Set, apitest.Secret(web1, "db:password", "canary"))
	mustHave(t, fmt.Sprint(err), "at least 12")
	mustLack(t, fmt.Sprint(err), "canary")
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("db1"), "db:port", "anything"))
	apitest.Do(r, ops.Set, apitest.Plain(r.Varset("loose", "", false, model.Reach{}), "db:port", "x"))
	apitest.Refused(r, ops.VarsetAttach, ops.AttachRequest{Name: "loose", Reach: everyone}, errs.Invalid, "breaks the schema")

	// One layer need not be whole, but the merged value must.
	apitest.Do(r, ops.Set, apitest.Plain(root, "db:port", "80"))
	mustHave(t, errors(), "db breaks the schema of db: it must have password")
	apitest.Do(r, ops.Set, apitest.Secret(web1, "db:password", "long-enough-now"))
	r.Expect("web1", `{"db": {"port": 80, "password": "long-enough-now"}}`)

	d.Default = new("{port: none}")
	apitest.Refused(r, ops.Declare, d, errs.Invalid, "the default: db:port breaks")
	for _, schema := range []string{`{"type": "nothing"}`, `{"$ref": "file://` + r.WriteFiles("x", map[string]string{"s.json": "{}"}) + `/s.json"}`} {
		d.Default, d.Schema = nil, &schema
		apitest.Refused(r, ops.Declare, d, errs.Invalid, "the schema can't be used")
	}
}

func TestAProjectsSetStaysInItsProject(t *testing.T) {
	r := apitest.New(t)
	r.Team("web", "web*")
	r.Team("db", "db*")
	apitest.Do(r, ops.Set, apitest.Plain(r.Varset("s", "web", false, model.Reach{Minions: []string{"web1"}}), "a", "1"))
	for _, reach := range []model.Reach{everyone, {Projects: []string{"db"}}, {Minions: []string{"db1"}}} {
		apitest.Refused(r, ops.VarsetAttach, ops.AttachRequest{Name: "s", Reach: reach}, errs.Invalid, "belongs to project web")
	}
	r.Expect("web1", `{"a": 1}`)
	apitest.Do(r, ops.ProjectUpdate, ops.ProjectRequest{Name: "web", Match: []string{"web[!1]"}})
	r.Expect("web1", `{}`)
	apitest.Refused(r, ops.ProjectRemove, ops.Removal{Name: "web"}, errs.Conflict, "used by set s")
	apitest.Refused(r, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "s"}}, errs.Conflict, "holds 1 value,")
	apitest.Do(r, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "s"}, Force: true})
	r.Varset("s", "db", false, model.Reach{Projects: []string{"db"}})
	r.Expect("db1", `{}`)
}

func TestATeamSeesNothingOfAnotherProject(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'bank*': [bank]}", "bank.sls": "a: 1"})
	r.Team("web", "*web*", model.Write)
	r.Team("bank", "*bank*", model.Write)
	// One minion is in both projects.
	const shared = "web-and-bank"
	theirs := r.Varset("bank-set", "bank", true, model.Reach{Projects: []string{"bank"}})
	apitest.Do(r, ops.Set, apitest.Plain(theirs, "colour", "bank-value"))
	apitest.Do(r, ops.Set, apitest.Secret(model.OnMinion("bank1"), "bank-key", "x"))
	theirDefault := declaration("size", "bank")
	theirDefault.Default = new("bank-default")
	apitest.Do(r, ops.Declare, theirDefault)
	ours := r.Varset("ours", "web", false, inWeb)
	for _, id := range []string{"web1", "bank1", shared} {
		r.Ask(ops.PillarRequest{Minion: id})
	}
	team := apitest.Member("web")
	_, missing := apitest.Try(r, team, ops.Get, apitest.At(ours, "colour"))
	seen := shown(t, []any{
		errs.From(missing),
		apitest.DoAs(r, team, ops.Set, dry(apitest.Plain(ours, "size", "ours"))),
		apitest.DoAs(r, team, ops.Set, apitest.Plain(ours, "colour", "ours")),
		apitest.DoAs(r, team, ops.List, ops.ListRequest{}),
		apitest.DoAs(r, team, ops.VarsetList, ops.None{}),
		apitest.DoAs(r, team, ops.ProjectList, ops.None{}),
		apitest.DoAs(r, team, ops.Declarations, ops.None{}),
		apitest.DoAs(r, team, ops.Audit, ops.AuditRequest{}),
		apitest.DoAs(r, team, ops.Status, ops.None{}),
		apitest.DoAs(r, team, ops.Render, ops.MinionRequest{Minion: shared}),
		apitest.DoAs(r, team, ops.Explain, about(shared, "")),
	})
	mustLack(t, strings.ReplaceAll(seen, shared, ""), "bank")
	mustHave(t, seen, "web1", "hidden by a value of another project", "set colour on set ours")
}

func TestPlans(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	files := map[string]string{
		"top.sls": "base: {'*': [a], 'G@os:Debian': [debian], 'py*': [py]}",
		"a.sls":   "port: 1", "debian.sls": "pkg: apt", "py.sls": "x: 1",
	}
	r.WriteFiles("pillar", files)
	r.Ask(ops.PillarRequest{Minion: "web1", Grains: r.Pack(value.DictOf("os", "Debian"))})
	for _, id := range []string{"web2", "web3", "py1"} {
		r.Ask(ops.PillarRequest{Minion: id})
	}
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("web3"), "port", "3"))
	summary := func(p *ops.Plan) (text string) {
		for _, e := range p.Changed {
			text += fmt.Sprint(e.Minions, e.Keys, len(e.Errors), " ")
		}
		for _, u := range p.Unplanned {
			text += fmt.Sprint("unplanned ", u.Minions, " ")
		}
		return fmt.Sprint(text, "unchanged ", p.Unchanged)
	}
	expect := func(got *ops.Plan, want string) {
		t.Helper()
		if text := summary(got); text != want {
			t.Errorf("got %s; want %s", text, want)
		}
	}
	events := len(apitest.Do(r, ops.Audit, ops.AuditRequest{}))
	expect(apitest.Do(r, ops.Set, dry(apitest.Plain(root, "port", "1.0"))).Plan, "[py1 web1 web2] [{port 1 1.0}] 0 unchanged 1")
	required := declaration("pkg", "")
	required.Required, required.DryRun = new(true), true
	expect(apitest.Do(r, ops.Declare, required).Plan, "[py1 web2 web3] [] 1 unchanged 1")
	r.Expect("web2", `{"port": 1}`)
	if len(apitest.Do(r, ops.Audit, ops.AuditRequest{})) != events {
		t.Error("a dry run was audited as a change")
	}

	files["debian.sls"], files["py.sls"] = "packager: apt", "x: {{ salt['cmd.run']('echo 1') }}"
	checkout := ops.PlanRequest{Roots: map[string][]string{"": {r.WriteFiles("checkout", files)}}}
	plan := apitest.Do(r, ops.PlanRoots, checkout)
	expect(&plan, `[web1] [{packager <nil> "apt"} {pkg "apt" <nil>}] 0 unplanned [py1] unchanged 2`)
	apitest.Refused(r, ops.PlanRoots, ops.PlanRequest{Roots: map[string][]string{"": {r.Dir + "/nowhere"}}}, errs.Invalid, "can't read")

	r.WriteFiles("pillar", files)
	expect(apitest.Do(r, ops.Set, dry(apitest.Plain(root, "port", "1"))).Plan, "unchanged 4")
	apitest.Refused(r, ops.Render, ops.MinionRequest{Minion: "py1"}, errs.Unavailable, "without Salt")
}

func TestAudit(t *testing.T) {
	r := apitest.New(t, func(c *config.Config) { c.Limits.AuditBytes = 30_000 })
	apitest.Do(r, ops.Set, apitest.Secret(web1, "db:password", "x"))
	for range 3 {
		r.Ask(ops.PillarRequest{Minion: "web1"})
		r.Ask(ops.PillarRequest{Minion: "web2"})
	}
	for i := range 500 {
		_, _ = apitest.Try(r, apitest.Member("stranger"), ops.Get, apitest.At(model.OnMinion(fmt.Sprint(i)), "a"))
	}
	r.Stop()
	r.Start()
	counts := map[string]int{}
	for _, e := range apitest.Do(r, ops.Audit, ops.AuditRequest{Name: "db"}) {
		counts[fmt.Sprint(e.Kind, " ", e.Who, " ", e.Op, " ", e.Target, e.Names)] += max(e.Count, 1)
	}
	if got := fmt.Sprint(counts); got != "map[change admin set minion web1 [db:password]:1 delivery salt pillar minion web1 [db:password]:3]" {
		t.Errorf("after a flood of refusals: %s", got)
	}
	refusals := apitest.Do(r, ops.Audit, ops.AuditRequest{Who: "stranger", Limit: 1000})
	if len(refusals) < 10 || len(refusals) > 100 || !strings.HasSuffix(refusals[0].What, "minion 499") {
		t.Errorf("%d refusals are kept, the last %+v", len(refusals), refusals[0])
	}
}
