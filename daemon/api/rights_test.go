package api_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func TestATeamCannotHaveItsMinionsRunFunctions(t *testing.T) {
	r, team := apitest.New(t), apitest.Member("shop")
	r.Team("shop", "web*", model.Write)
	own := r.Varset("own", "shop", false, model.Reach{Projects: []string{"shop"}})
	_, set := apitest.Try(r, team, ops.Set, apitest.Plain(web1, "schedule:job", "{function: cmd.run}"))
	_, secret := apitest.Try(r, team, ops.Set, apitest.Secret(own, "beacons", "x"))
	_, imported := apitest.Try(r, team, ops.Import, ops.ImportRequest{Place: ops.Place{Target: own}, Format: "yaml", Text: ops.Input("mine_functions: {pillar.items: []}")})
	for _, err := range []error{set, secret, imported} {
		mustHave(t, shown(t, err), "only admins may write")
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
