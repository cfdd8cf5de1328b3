package api_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func TestARequestFromTheMasterItselfTellsNothingOfAMinion(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), manual)
	r.WriteFiles("pillar", map[string]string{"all.sls": "role: {{ grains.get('role', 'none') }}"})
	apitest.Do(r.Rig, ops.Set, apitest.Secret(model.Root(), "pw", "the-secret"))
	for _, id := range []string{"m1", "mistyped"} {
		got := r.Ask(ops.PillarRequest{
			Minion: id, Purpose: ops.PurposeInspect, Grains: r.Pack(value.DictOf("id", id, "role", "db")),
			Options: r.Pack(value.DictOf("pillar", value.DictOf("from_the_run", 1))),
		})
		mustHave(t, got.Pillar, `"role": "db"`, "the-secret")
	}
	r.expectStates("behind")
	if got := apitest.Do(r.Rig, ops.Render, ops.MinionRequest{Minion: "m1"}).String(); got != `{"role": "none", "one": 1, "pw": "*******"}` {
		t.Errorf("m1 renders as %s", got)
	}
	if sent := apitest.Do(r.Rig, ops.Audit, ops.AuditRequest{Kind: model.EventDelivery}); len(sent) > 0 {
		t.Errorf("the deliveries are %s", asJSON(sent))
	}
	mustHave(t, asJSON(apitest.Do(r.Rig, ops.Audit, ops.AuditRequest{Who: "salt"})), "the pillar of mistyped for use on the master")
}

func TestAMinionThatGotOnlyAnErrorRecovers(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(3))
	// Each has just been served, which must not pass for the pillar that it started with.
	r.engine.Report(ops.Report{Failed: []string{"m1", "m2"}, Started: []string{"m1"}})
	r.expectStates("behind behind current")
	r.refreshes("m1", "m2")
	r.expectStates("current current current")
}

func TestWithoutAutomaticRefreshOnlyErrorsAreReplaced(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(3), manual)
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	r.engine.Report(ops.Report{Failed: []string{"m1", "m2"}, Started: []string{"m1"}})
	r.refreshes("m1")
	r.staysQuiet()
	r.expectStates("current behind behind")
}

func TestErrorsInSaltsOwnPartAreNotTakenForCurrent(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), func(c *config.Config) { c.PillarRoots = nil })
	r.Ask(ops.PillarRequest{Minion: "m1", Purpose: ops.PurposeRefresh, Errors: true})
	r.expectStates("errors")
	r.refreshes("m1")
	r.expectStates("current")
}

func TestAPartialPillarIsReplacedAfterTheRepair(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2))
	r.WriteFiles("pillar", map[string]string{"one.sls": "include: [missing]"})
	if got := r.Ask(ops.PillarRequest{Minion: "m1", Purpose: ops.PurposeRefresh}); got.Pillar != `{"k0": 0}` || got.Errors == "[]" {
		t.Errorf("m1 got %+v", got)
	}
	r.expectStates("errors current")
	r.WriteFiles("pillar", map[string]string{"one.sls": "one: 1"})
	r.refreshes("m1")
}

func TestNoMinionIsRefreshedFromARootThatHasVanished(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), func(c *config.Config) {
		c.PillarRoots[0].Paths = append(c.PillarRoots[0].Paths, filepath.Join(c.StateDir, "never-there"))
	})
	warnings := func() string { return strings.Join(apitest.Do(r.Rig, ops.Status, ops.None{}).Warnings, "\n") }
	move := func(from, to string) {
		if err := os.Rename(filepath.Join(r.Dir, from), filepath.Join(r.Dir, to)); err != nil {
			t.Fatal(err)
		}
	}
	if got := warnings(); got != "" {
		t.Fatalf("status warns: %s", got)
	}
	move("pillar", "away")
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	r.staysQuiet()
	mustHave(t, warnings(), filepath.Join(r.Dir, "pillar")+" has vanished")
	apitest.Refused(r.Rig, ops.Refresh, ops.RefreshRequest{}, errs.Unavailable, "--force")

	// An unmounted root is an empty directory, and the daemon may start while it is.
	r.WriteFiles("pillar", map[string]string{".keep": ""})
	r.engine.Close()
	r.Stop()
	r.Start()
	r.engine = r.Engine(r.minions...)
	r.staysQuiet()
	mustHave(t, asJSON(apitest.Do(r.Rig, ops.Diagnose, ops.None{})), "has vanished")

	move("pillar", "empty")
	move("away", "pillar")
	r.refreshes("m1")
}

func TestARootThatOnlyTheMasterSeesMayVanishToo(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), func(c *config.Config) { c.PillarRoots = nil })
	r.engine.Report(ops.Report{Roots: map[string]bool{"/tree": true}})
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	trial := r.engine.Next().Try
	r.Ask(ops.PillarRequest{Minion: "m1", Purpose: ops.PurposeTrial})
	r.engine.Report(ops.Report{Roots: map[string]bool{"/tree": false}, Compiled: map[string][]ops.Input{trial.Ticket: nil}})
	r.staysQuiet()
	r.engine.Report(ops.Report{Roots: map[string]bool{"/tree": true}})
	r.refreshes("m1")
}

func TestTheListOfMinionsWaitsForNoWrite(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), manual)
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	r.engine.Close()
	held := func() model.Digest {
		state, _ := store.MinionStates().Get(r.Store.Last(), "m1")
		return state.Held
	}
	before := held()

	// This write stands for a slow disk, or a slow etcd.
	writing, finish := make(chan struct{}), make(chan struct{})
	go func() {
		_ = r.Store.Update(t.Context(), func(*store.Tx) error {
			close(writing)
			<-finish
			return nil
		})
	}()
	<-writing
	r.Ask(ops.PillarRequest{Minion: "m1", Purpose: ops.PurposeRefresh})
	r.expectStates("current")
	close(finish)
	r.Stop()
	r.Start()
	if held() == before {
		t.Error("the refresh was not stored")
	}
}

func TestAFailedCommitLosesNoDelivery(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2), manual, func(c *config.Config) { c.Etcd = nil })
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	// A store that is closed can still be read, and refuses every write.
	if err := r.Store.Close(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		r.API.Close()
		r.API = nil
	}()
	defer r.engine.Close()
	r.Ask(ops.PillarRequest{Minion: "m1", Purpose: ops.PurposeRefresh})
	if _, err := apitest.Try(r.Rig, apitest.Master(), ops.EngineReport, ops.Report{Started: []string{"m2"}}); err == nil {
		t.Fatal("a closed store took a write")
	}
	r.expectStates("current behind")
}

func TestTheFleetChangesNoRowThatItRead(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), manual)
	r.engine.Report(ops.Report{Accepted: &[]string{"m1", "new"}})
	if err := r.Store.Update(t.Context(), func(tx *store.Tx) error {
		store.MinionStates().Put(tx, &model.MinionState{Held: 7, Values: 7, Env: "dev"}, "m1")
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	view := r.Store.Last()
	rows := func() string {
		minions, _ := store.Minions().All(view)
		states, _ := store.MinionStates().All(view)
		return asJSON(minions) + asJSON(states)
	}
	before := rows()
	r.expectStates("behind unknown")
	r.engine.Report(ops.Report{Grains: map[string]ops.Input{"new": r.Pack(value.DictOf("id", "new"))}, Started: []string{"m1"}})
	if after := rows(); after != before {
		t.Errorf("the rows of an old view were %s, and are now %s", before, after)
	}
}

func TestTheReleasedShimsRequestsFromTheMasterAreToldApart(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), manual)
	ofTheRun := r.Pack(value.DictOf("pillar", value.DictOf("from_the_run", 1)))
	r.Ask(ops.PillarRequest{Minion: "mistyped", Grains: r.Pack(value.DictOf("fqdn", "mistyped"))})
	r.Ask(ops.PillarRequest{Minion: "salt_master", Options: ofTheRun})
	r.Ask(ops.PillarRequest{Minion: "m1", Options: ofTheRun})
	if got := apitest.Do(r.Rig, ops.Render, ops.MinionRequest{Minion: "m1"}).String(); got != `{"k0": 0, "one": 1}` {
		t.Errorf("m1 renders as %s", got)
	}
	if page := apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{}); len(page.Minions) != 1 {
		t.Errorf("the minions are %s", asJSON(page))
	}
}

// failingSalt answers every hand-back as Salt does for a file that it can't render.
type failingSalt struct{ askCounter }

func (*failingSalt) Ask(context.Context, string, value.Value) (value.Value, error) {
	return value.DictOf("value", value.DictOf("error", "mapping values are not allowed here")), nil
}

func TestOneTrialJudgesAMistakeForAllItsMinions(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(3))
	r.WriteFiles("pillar", map[string]string{"all.sls": "a: 1\nb: c: d\n"})
	listed := make(chan ops.MinionPage)
	go func() {
		page, _ := apitest.Try(r.Rig, apitest.Admin(), ops.Minions, ops.MinionsRequest{})
		listed <- page
	}()
	trial := r.engine.Next().Try
	apitest.DoAs(r.Rig, api.Caller{Master: true, Peer: &failingSalt{}}, ops.Pillar, ops.PillarRequest{Minion: trial.Minion, Purpose: ops.PurposeTrial})
	r.engine.Report(ops.Report{Compiled: map[string][]ops.Input{trial.Ticket: {ops.Input("Rendering SLS 'all' failed")}}})
	<-listed
	r.expectStates("errors errors errors")
	mustHave(t, asJSON(apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{ID: "m3"})), "all.sls:2")

	r.WriteFiles("pillar", map[string]string{"all.sls": "k0: 0"})
	r.expectStates("current current current")
	r.staysQuiet()
}

func TestStatsDropAMistakeOnceItsFileIsRepaired(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	root := r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "a: b: c"})
	if err := os.Chtimes(root+"/a.sls", time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	apitest.DoAs(r, api.Caller{Master: true, Peer: &failingSalt{}}, ops.Pillar, ops.PillarRequest{Minion: "web1"})
	mustHave(t, asJSON(apitest.Do(r, ops.Stats, ops.None{}).HandBacks), "a.sls")
	r.WriteFiles("pillar", map[string]string{"a.sls": "a: b"})
	if left := apitest.Do(r, ops.Stats, ops.None{}).HandBacks; len(left) > 0 {
		t.Errorf("after the repair there is still %+v", left)
	}
}
