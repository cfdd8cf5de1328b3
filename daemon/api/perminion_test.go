package api_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// perMinion is a rig whose minions a and b each have their own secret key.
type perMinion struct {
	*apitest.Rig
	req  ops.SetRequest
	last map[string]string
}

func newPerMinion(t *testing.T) *perMinion {
	r := &perMinion{Rig: apitest.New(t), last: map[string]string{}}
	r.req = apitest.Secret(r.Varset("backup", "", false, model.Reach{All: true}), "key", "")
	r.req.Generate, r.req.PerMinion, r.req.Recipe.Length = true, true, new(20)
	apitest.Do(r.Rig, ops.Set, r.req)
	r.req.PerMinion, r.req.Recipe.Length = false, nil
	r.report(true, "a", "key1", "b", "key2")
	r.changed("ab")
	return r
}

// report takes the accepted minions, each followed by its key.
func (r *perMinion) report(watched bool, pairs ...string) {
	report := ops.Report{Accepted: &[]string{}, Watched: watched, Keys: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		*report.Accepted, report.Keys[pairs[i]] = append(*report.Accepted, pairs[i]), pairs[i+1]
	}
	apitest.DoAs(r.Rig, apitest.Master(), ops.EngineReport, report)
}

// changed fails the test unless just these minions have another value than at the last look.
func (r *perMinion) changed(want string) {
	r.T.Helper()
	got := ""
	for _, minion := range []string{"a", "b"} {
		answer := r.Ask(ops.PillarRequest{Minion: minion})
		if !regexp.MustCompile(`^{"key": "\w{20}"}$`).MatchString(answer.Pillar) || answer.Secrets != `[["key"]]` {
			r.T.Fatalf("%s got %+v", minion, answer)
		}
		if answer.Pillar != r.last[minion] {
			got, r.last[minion] = got+minion, answer.Pillar
		}
	}
	if got != want || r.last["a"] == r.last["b"] {
		r.T.Errorf("%q changed, and not %q: %v", got, want, r.last)
	}
}

func TestPerMinionSecretsRotate(t *testing.T) {
	r := newPerMinion(t)
	r.Stop()
	r.Start()
	r.changed("")
	one := r.req
	one.Minion, one.DryRun = "a", true
	if plan := apitest.Do(r.Rig, ops.Rotate, one).Plan; len(plan.Changed) != 1 || fmt.Sprint(plan.Changed[0].Minions) != "[a]" {
		t.Errorf("the plan is %+v", plan)
	}
	r.changed("")
	one.DryRun = false
	apitest.Do(r.Rig, ops.Rotate, one)
	r.changed("a")
	one.Minion, one.Target = "", model.OnMinion("b")
	apitest.Do(r.Rig, ops.Rotate, one)
	r.changed("b")
	apitest.Do(r.Rig, ops.Rotate, r.req)
	r.changed("ab")
	if value := strings.Split(r.last["a"], `"`)[3]; strings.Contains(r.Mask("it is "+value), value) {
		t.Error("a minion's own value is not masked")
	}

	// A team may change its minion's values, but not the organisation's set.
	r.Team("shop", "b", model.Write)
	if _, err := apitest.Try(r.Rig, apitest.Member("shop"), ops.Rotate, one); err == nil || errs.From(err).Code != errs.Denied {
		t.Errorf("a team's rotation gave %v", err)
	}
	apitest.Refused(r.Rig, ops.Rotate, apitest.Secret(r.req.Target, "key", "one for all"), errs.Invalid, "for each minion")
	r.changed("")
}

func TestAnIDsNextHostGetsOtherSecrets(t *testing.T) {
	r := newPerMinion(t)
	apitest.Do(r.Rig, ops.Set, apitest.Secret(model.OnMinion("a"), "key", "stored by ID"))
	r.report(true, "b", "key2")
	if found := fmt.Sprint(apitest.Do(r.Rig, ops.Diagnose, ops.None{})); !strings.Contains(found, "the secret key is left for the deleted minion a") {
		t.Errorf("doctor finds %s", found)
	}
	apitest.Do(r.Rig, ops.Remove, ops.RecordRequest{Address: apitest.At(model.OnMinion("a"), "key")})
	// The new host may ask before the engine reports its key.
	r.changed("a")
	r.report(true, "a", "key3", "b", "key2")
	r.changed("")

	// The key was replaced while no engine ran.
	r.report(false, "a", "key3", "b", "key4")
	r.changed("b")
	// Another master still has the old one.
	r.report(false, "a", "key3", "b", "key2")
	r.changed("")

	// A restored master starts without keys, and then gets its old one for a.
	r.report(false)
	r.report(true, "a", "key3", "b", "key5")
	r.changed("b")
}
