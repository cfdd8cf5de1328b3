package api_test

import (
	"fmt"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func TestOneJobsEnvironmentIsNotTheMinions(t *testing.T) {
	r := apitest.New(t)
	changed := func() int { return len(apitest.Do(r, ops.Set, dry(apitest.Plain(root, "a", "1"))).Plan.Changed) }
	r.Ask(ops.PillarRequest{Minion: "web1"})
	for range 2 {
		if r.Ask(ops.PillarRequest{Minion: "web1", Env: "dev"}); changed() != 1 {
			t.Fatal("a change to base is planned as if the minion had moved to dev")
		}
		r.Stop()
		r.Start()
	}
	if r.Ask(ops.PillarRequest{Minion: "web1", Env: "dev", Purpose: ops.PurposeRefresh}); changed() != 0 {
		t.Error("a refresh did not move the minion to dev")
	}
	if r.Ask(ops.PillarRequest{Minion: "web1"}); changed() != 1 {
		t.Error("a minion that names no environment is not back in base")
	}
}

func TestRenderFailsOnALostSecretAsTheMinionDoes(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "web*")
	r.Team("edge", "web*")
	token := apitest.Secret(r.Varset("tokens", "edge", false, model.Reach{Projects: []string{"edge"}}), "token", "canary")
	token.Ephemeral = true
	apitest.Do(r, ops.Set, token)
	minion := ops.MinionRequest{Minion: "web1"}
	apitest.Do(r, ops.Render, minion)
	r.Stop()
	r.Start()
	apitest.Refused(r, ops.Render, minion, errs.Failed, "token on set tokens was lost")
	foreign := shown(t, apitest.DoAs(r, apitest.Member("shop"), ops.Explain, ops.ExplainRequest{MinionRequest: minion}))
	mustHave(t, foreign, "must be supplied again")
	mustLack(t, foreign, "tokens")
	apitest.Do(r, ops.Set, apitest.Plain(web1, "token", "own"))
	apitest.Do(r, ops.Render, minion)
}

func TestMistypedMinionsAreNamed(t *testing.T) {
	r := apitest.New(t)
	r.Expect("web1.example.com", "{}")
	apitest.Do(r, ops.Status, ops.None{}) // This writes down the minions that have asked.
	for id, hinted := range map[string]bool{"web1": true, "WEB1.example.com": true, "web1.example.com": false, "web2": false, "web": false} {
		if notes := apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion(id), "a", "1")).Notes; (len(notes) > 0) != hinted {
			t.Errorf("%s: %q", id, notes)
		}
	}
	apitest.Refused(r, ops.ProjectCreate, ops.ProjectRequest{Name: "p", Match: []string{"web*,db*"}}, errs.Invalid, "not a list")
}

func TestWritesSayWhatMaySurprise(t *testing.T) {
	r := apitest.New(t)
	required, token := declaration("token", ""), apitest.Secret(web1, "token", "one")
	required.Required, token.Ephemeral = new(true), true
	apitest.Do(r, ops.Declare, required)
	apitest.Do(r, ops.Set, token)
	mustHave(t, shown(t, apitest.Do(r, ops.Rotate, apitest.Secret(web1, "token", "two"))), "stays ephemeral")
	mustHave(t, shown(t, apitest.Do(r, ops.Remove, token.RecordRequest)), "token is required")
}

func TestMinionsNamesATypoThatSaltHasYetToJudge(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.Team("shop", "web*")
	root := r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a, b]}", "a.sls": "a: 1", "b.sls": "b: 1"})
	r.Expect("web1", `{"a": 1, "b": 1}`)
	r.WriteFiles("pillar", map[string]string{"a.sls": "a: {{ salt['cmd.run']('true') }}", "b.sls": "b: 1\nc: d: e\n"})
	mustHave(t, apitest.Do(r, ops.Minions, ops.MinionsRequest{}).Minions[0].NeedsSalt, root+"/a.sls:1: ", root+"/b.sls:2: mapping values")
	if got := apitest.DoAs(r, apitest.Member("shop"), ops.Minions, ops.MinionsRequest{}).Minions[0].NeedsSalt; got != "" {
		t.Errorf("a team is told %q", got)
	}
	_, err := apitest.Try(r, apitest.Member("shop"), ops.Render, ops.MinionRequest{Minion: "web1"})
	mustHave(t, fmt.Sprint(err), "needs Salt")
	mustLack(t, fmt.Sprint(err), ".sls")
}
