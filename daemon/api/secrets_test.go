package api_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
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
		if _, err := apitest.Try(r, team, op, req); err == nil || wire.AsError(err).Code != wire.Denied {
			t.Errorf("%s by a team: %v", op, err)
		}
		apitest.Do(r, op, req)
	}
}

func TestAnEphemeralSecretFollowsTheRulesOfOthers(t *testing.T) {
	r, web1 := apitest.New(t), model.OnMinion("web1")
	req := apitest.Secret(web1, "TOKEN", "with\x00nul")
	req.Ephemeral, req.Category = true, ops.CategoryEnv
	apitest.Refused(r, ops.Set, req, wire.Invalid, "without NUL")
	req.Text = ops.Input("fine")
	apitest.Do(r, ops.Set, req)
	r.Expect("web1", `{"pillard_env": {"TOKEN": "fine"}}`)
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}).Secrets; got != `[["pillard_env", "TOKEN"]]` {
		t.Errorf("the secret paths are %s", got)
	}
}
