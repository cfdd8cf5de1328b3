package api_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func TestATeamCannotHaveItsMinionsRunFunctions(t *testing.T) {
	r, team := apitest.New(t), apitest.Member("shop")
	r.Team("shop", "web*", model.Write)
	own := r.Varset("own", "shop", false, model.Reach{Projects: []string{"shop"}})
	_, set := apitest.Try(r, team, ops.Set, apitest.Plain(web1, "schedule:job", "{function: cmd.run}"))
	_, secret := apitest.Try(r, team, ops.Set, apitest.Secret(own, "beacons", "x"))
	_, imported := apitest.Try(r, team, ops.Import, ops.ImportRequest{Place: ops.Place{Target: own}, Format: "yaml", Text: ops.Input("mine_functions: {pillar.items: []}")})
	refusals := []error{set, secret, imported}
	ephemeral := apitest.Plain(web1, "master", "beacons: {}")
	ephemeral.Secret, ephemeral.Ephemeral = true, true
	for _, req := range []ops.SetRequest{
		apitest.Plain(web1, "master:mine_functions:pillar.items", "[]"), apitest.Plain(web1, "master", "mine_functions: {}"),
		apitest.Plain(web1, "master", "!!binary YmVhY29ucw==: {}"), ephemeral, dry(ephemeral),
	} {
		_, err := apitest.Try(r, team, ops.Set, req)
		refusals = append(refusals, err)
	}
	for _, err := range refusals {
		failsWith(t, err, errs.Denied, "only admins may write")
	}
	for name, text := range map[string]string{"master": "db1", "master:host": "schedule"} {
		apitest.DoAs(r, team, ops.Set, apitest.Plain(model.OnMinion("web2"), name, text))
	}
	apitest.DoAs(r, team, ops.Set, apitest.Plain(web1, "backup:schedule", "daily"))
	apitest.Do(r, ops.Set, apitest.Plain(web1, "schedule", "{}"))
	r.Expect("web1", `{"backup": {"schedule": "daily"}, "schedule": {}}`)
}

func TestRefusalsAreFoundByTheirTarget(t *testing.T) {
	r, db1 := apitest.New(t), model.OnMinion("db1")
	r.Team("shop", "web*")
	r.Team("data", "db*")
	if _, err := apitest.Try(r, apitest.Member("shop"), ops.Get, apitest.At(db1, "a")); err == nil {
		t.Fatal("a team read another's minion")
	}
	mustHave(t, shown(t, apitest.Do(r, ops.Audit, ops.AuditRequest{Target: db1})), "shop may not read minion db1")
	mustLack(t, shown(t, apitest.DoAs(r, apitest.Member("data"), ops.Audit, ops.AuditRequest{})), "shop")
}
