package api_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func TestOnlyAdminsMakeReferences(t *testing.T) {
	source := &config.Source{Type: "file", Dir: t.TempDir()}
	r := apitest.New(t, func(c *config.Config) { c.Sources = map[string]*config.Source{"local": source} })
	r.Team("web", "web*", model.Read, model.Write)
	team, web1 := apitest.Member("web"), model.OnMinion("web1")
	apitest.DoAs(r, team, ops.Set, apitest.Secret(web1, "old", "their-own"))
	for op, name := range map[ops.Op[ops.SetRequest, ops.Change]]string{ops.Set: "new", ops.Rotate: "old"} {
		req := apitest.Secret(web1, name, "")
		req.Ref = "file://local/pw"
		if _, err := apitest.Try(r, team, op, req); err == nil || errs.From(err).Code != errs.Denied {
			t.Errorf("%s by a team: %v", op, err)
		}
		apitest.Do(r, op, req)
	}
}

func TestAnEphemeralSecretFollowsTheRulesOfOthers(t *testing.T) {
	r, web1 := apitest.New(t), model.OnMinion("web1")
	req := apitest.Secret(web1, "TOKEN", "with\x00nul")
	req.Ephemeral, req.Category = true, ops.CategoryEnv
	apitest.Refused(r, ops.Set, req, errs.Invalid, "without NUL")
	req.Text = ops.Input("fine")
	apitest.Do(r, ops.Set, req)
	r.Expect("web1", `{"pillard_env": {"TOKEN": "fine"}}`)
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}).Secrets; got != `[["pillard_env", "TOKEN"]]` {
		t.Errorf("the secret paths are %s", got)
	}
}

func TestASecretThatIsSetAgainIsNotTakenForTheRemovedOne(t *testing.T) {
	r, web1 := apitest.New(t), model.OnMinion("web1")
	at := apitest.At(web1, "pw")
	apitest.Do(r, ops.Set, apitest.Secret(web1, "pw", "first"))
	r.Expect("web1", `{"pw": "first"}`)
	apitest.Do(r, ops.Remove, ops.RecordRequest{Address: at})
	if left, err := store.History().All(r.Store.Last()); err != nil || len(left) != 1 || !left[0].Deleted || left[0].Value.V != nil {
		t.Fatalf("the history holds %v, %v; want only a mark", left, err)
	}
	apitest.Refused(r, ops.Rollback, ops.RollbackRequest{RecordRequest: ops.RecordRequest{Address: at}}, errs.NotFound, "no such version")

	again := apitest.Secret(web1, "pw", "second")
	again.IfVersion = new(0)
	apitest.Do(r, ops.Set, again)
	stale := apitest.Secret(web1, "pw", "third")
	stale.IfVersion = new(1)
	apitest.Refused(r, ops.Rotate, stale, errs.Conflict, "is at version 3")
	apitest.Refused(r, ops.Remove, stale.RecordRequest, errs.Conflict, "is at version 3")
	r.Expect("web1", `{"pw": "second"}`)
}

func TestDoctorCanBeTheFirstToLookAtTheSecrets(t *testing.T) {
	r := apitest.New(t)
	req := apitest.Secret(model.OnMinion("web1"), "token", "passing")
	req.Ephemeral = true
	apitest.Do(r, ops.Set, req)
	r.Stop()
	r.Start()
	mustHave(t, shown(t, apitest.Do(r, ops.Diagnose, ops.None{})), "was lost when pillard restarted")
}
