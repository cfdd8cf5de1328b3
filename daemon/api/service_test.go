package api_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func TestHealthWaitsForAWriteThatIsStuck(t *testing.T) {
	r := apitest.New(t, alone)
	answered := make(chan error, 1)
	err := r.Store.Update(t.Context(), func(*store.Tx) error {
		go func() {
			_, err := apitest.Try(r, apitest.Admin(), ops.Health, ops.None{})
			answered <- err
		}()
		time.Sleep(100 * time.Millisecond)
		if len(answered) > 0 {
			t.Error("the daemon called itself healthy")
		}
		return nil
	})
	succeed(t, err, <-answered)
}

func TestDiagnoseNamesAnEphemeralSecretThatWasLost(t *testing.T) {
	r := apitest.New(t)
	secret := apitest.Secret(model.Root(), "token", "passing")
	secret.Ephemeral = true
	apitest.Do(r, ops.Set, secret)
	r.Stop()
	r.Start()
	found := apitest.Do(r, ops.Diagnose, ops.None{})
	if !slices.ContainsFunc(found, func(f ops.Finding) bool { return f.Check == ops.CheckSecrets && strings.Contains(f.Problem, "token") }) {
		t.Errorf("it found %v", found)
	}
}

func TestATreeIsRenderedOnceOrTheRequestFails(t *testing.T) {
	r := apitest.New(t, apitest.WithTree, func(c *config.Config) { c.PillarRoots[0].Paths = append(c.PillarRoots[0].Paths, "/second") })
	root := r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "a: 1"})
	for want, salts := range map[string][]string{`{"a": 1}`: {"/elsewhere"}, `{}`: {root, "/second"}} {
		if got := r.Ask(ops.PillarRequest{Minion: "m", SaltRoots: salts, Renders: true}); got.Pillar != want {
			t.Errorf("beside %v the daemon gave %v", salts, got)
		}
	}
	for rig, req := range map[*apitest.Rig]ops.PillarRequest{r: {Minion: "m", SaltRoots: []string{root}}, apitest.New(t): {Minion: "m", Renders: true}} {
		if _, err := apitest.Try(rig, apitest.Master(), ops.Pillar, req); err == nil || errs.From(err).Code != errs.Conflict {
			t.Errorf("%+v gave %v", req, err)
		}
	}
}

func TestOnlyAdminsSeeTheSlowestFiles(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.Team("shop", "shop*")
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "a: 1"})
	r.Expect("shop1", `{"a": 1}`)
	admin, team := apitest.Do(r, ops.Stats, ops.None{}), apitest.DoAs(r, apitest.Member("shop"), ops.Stats, ops.None{})
	if len(admin.Files) != 2 || len(team.Files) != 0 || team.Total.Requests != 1 || team.Total.Median <= 0 {
		t.Errorf("an admin got %+v, and a team %+v", admin, team)
	}
}
