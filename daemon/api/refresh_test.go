package api_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// A fleetRig has minions that hold current pillar.
type fleetRig struct {
	*apitest.Rig
	engine  *apitest.Engine
	minions []string
}

func newFleetRig(t testing.TB, minions []string, configure ...func(*config.Config)) *fleetRig {
	r := &fleetRig{minions: minions}
	r.Rig = apitest.New(t, append([]func(*config.Config){apitest.WithTree, func(c *config.Config) { c.Refresh.Pause = 0 }}, configure...)...)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [all], m1: [one]}", "all.sls": "k0: 0", "one.sls": "one: 1"})
	r.engine = r.Engine(minions...)
	for _, id := range minions {
		r.Ask(ops.PillarRequest{Minion: id})
	}
	r.engine.Report(ops.Report{Started: minions})
	return r
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("m", i+1))
	}
	return ids
}

func manual(c *config.Config) { c.Refresh.Values = false }

// obey does what the engine and the minions would, until n have refreshed, and returns the batches.
func (r *fleetRig) obey(n int) (batches [][]string) {
	r.T.Helper()
	for n > 0 {
		order := r.engine.Next()
		if order.Try != nil {
			r.Ask(ops.PillarRequest{Minion: order.Try.Minion, Purpose: ops.PurposeTrial})
			r.engine.Report(ops.Report{Compiled: map[string][]ops.Input{order.Try.Ticket: nil}})
			continue
		}
		for _, id := range order.Refresh {
			r.Ask(ops.PillarRequest{Minion: id, Purpose: ops.PurposeRefresh})
		}
		batches, n = append(batches, order.Refresh), n-len(order.Refresh)
	}
	return batches
}

func (r *fleetRig) refreshes(want ...string) {
	r.T.Helper()
	if got := slices.Concat(r.obey(len(want))...); !slices.Equal(got, want) {
		r.T.Fatalf("%v were refreshed, want %v", got, want)
	}
}

func (r *fleetRig) staysQuiet() {
	r.T.Helper()
	if order, ok := r.engine.Within(time.Second); ok {
		r.T.Fatalf("the engine got the order %+v", order)
	}
}

func (r *fleetRig) expectStates(want string) {
	r.T.Helper()
	var got []string
	for _, m := range apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{}).Minions {
		got = append(got, m.State)
	}
	if strings.Join(got, " ") != want {
		r.T.Fatalf("the minions are %v, want %s", got, want)
	}
}

func TestJustTheMinionsWhoseResultChangedAreRefreshed(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(4))
	targets := []model.Target{
		model.Root(), model.OnMinion("m1"), model.OnMinion("m2"),
		r.Varset("some", "", false, model.Reach{Minions: []string{"m2", "m3"}}), r.Varset("first", "", true, model.Reach{Minions: []string{"m1", "m4"}}),
	}
	pillars := func() (all []string) {
		for _, id := range r.minions {
			all = append(all, r.Ask(ops.PillarRequest{Minion: id, OneOff: true}).Pillar)
		}
		return all
	}
	dice := rand.New(rand.NewPCG(6, 7))
	for range 25 {
		before := pillars()
		set := apitest.Plain(targets[dice.IntN(len(targets))], fmt.Sprint("k", dice.IntN(2)), fmt.Sprint(dice.IntN(3)))
		if _, err := apitest.Try(r.Rig, apitest.Admin(), ops.Get, set.Address); err == nil && dice.IntN(3) == 0 {
			apitest.Do(r.Rig, ops.Remove, set.RecordRequest)
		} else {
			apitest.Do(r.Rig, ops.Set, set)
		}
		var changed []string
		for i, after := range pillars() {
			if after != before[i] {
				changed = append(changed, r.minions[i])
			}
		}
		r.refreshes(changed...)
		r.expectStates("current current current current")
	}
	r.staysQuiet()
}

func TestRefreshesComeInPacedBatches(t *testing.T) {
	t.Parallel()
	const pause = 600 * time.Millisecond
	r := newFleetRig(t, numbered(5), func(c *config.Config) { c.Refresh.Batch, c.Refresh.Pause = 2, pause })
	start := time.Now()
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	if got := fmt.Sprint(r.obey(5)); got != "[[m1 m2] [m3 m4] [m5]]" || time.Since(start) < 2*pause {
		t.Errorf("the batches were %s, within %s", got, time.Since(start))
	}
}

func TestAMinionWithErrorsIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2))
	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "one"}, Required: new(true)})
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	r.refreshes("m1")
	r.staysQuiet()
	r.expectStates("current errors")
	apitest.Do(r.Rig, ops.Undeclare, ops.UndeclareRequest{Name: "one"})
	r.refreshes("m2")
}

func TestWhereSaltRendersTheFilesItIsAskedFirst(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2), func(c *config.Config) { c.PillarRoots = nil })
	apitest.Do(r.Rig, ops.Set, apitest.Secret(model.OnMinion("m1"), "a", "the-canary"))
	trial := r.engine.Next().Try
	r.Ask(ops.PillarRequest{Minion: trial.Minion, Purpose: ops.PurposeTrial})
	r.engine.Report(ops.Report{Compiled: map[string][]ops.Input{trial.Ticket: {ops.Input("Rendering SLS 'x' failed at the-canary")}}})
	r.staysQuiet()
	r.expectStates("errors current")
	if shown := asJSON(apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{})); !strings.Contains(shown, "'x' failed at *******") {
		t.Errorf("the minions are %s", shown)
	}
	apitest.Do(r.Rig, ops.Rotate, apitest.Secret(model.OnMinion("m1"), "a", "another"))
	r.refreshes("m1")
	r.expectStates("current current")
}

func TestAnotherExtPillarIsTriedFirst(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1))
	r.engine.Close()
	r.engine = r.EngineOf(ops.Report{Others: true}, r.minions...)
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.Root(), "a", "1"))
	if order := r.engine.Next(); order.Try == nil {
		t.Errorf("the engine got the order %+v", order)
	}
}

func TestAnEphemeralSecretRefreshesByItsVersion(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2))
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("m2"), "a", "own"))
	r.refreshes("m2")
	secret := apitest.Secret(model.Root(), "a", "first")
	secret.Ephemeral = true
	apitest.Do(r.Rig, ops.Set, secret)
	r.refreshes("m1")
	secret.Text = ops.Input("second")
	apitest.Do(r.Rig, ops.Rotate, secret)
	r.refreshes("m1")
	r.staysQuiet()
}

func TestADueRefreshOutlivesARestart(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(3))
	r.engine.Close()
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("m2"), "a", "1"))
	// As pillar.items does.
	r.Ask(ops.PillarRequest{Minion: "m2"})
	r.Stop()
	r.Start()
	r.expectStates("current behind current")
	r.engine = r.Engine(r.minions...)
	r.refreshes("m2")
	// It started while the daemon was down, so it holds errors.
	r.engine.Report(ops.Report{Started: []string{"m3"}})
	r.refreshes("m3")
	r.expectStates("current current current")
}

func TestEditsToFilesRefreshOnlyBySetting(t *testing.T) {
	t.Parallel()
	off, on := newFleetRig(t, numbered(2)), newFleetRig(t, numbered(2), func(c *config.Config) { c.Refresh.Files = true })
	for _, r := range []*fleetRig{off, on} {
		r.WriteFiles("pillar", map[string]string{"one.sls": "one: 2"})
	}
	on.refreshes("m1")
	on.staysQuiet()
	off.staysQuiet()
	off.expectStates("behind current")
	if got := asJSON(apitest.Do(off.Rig, ops.Refresh, ops.RefreshRequest{Write: ops.Write{DryRun: true}})); !strings.HasPrefix(got, `{"refreshed":["m1"]`) {
		t.Errorf("a dry run gave %s", got)
	}
	off.staysQuiet()
}

func TestTheEngineNamesTheMinionsAndTheirGrains(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(2), manual)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'N@debs': [all]}", "all.sls": "os: {{ grains.os }}"})
	if lacking := r.engine.Report(ops.Report{Accepted: &[]string{"m2", "new"}}).Lacking; !slices.Equal(lacking, []string{"new"}) {
		t.Errorf("the daemon lacks the grains of %v", lacking)
	}
	grains := r.Pack(value.DictOf("id", "new", "os", "Debian"))
	r.engine.Report(ops.Report{Options: r.Pack(value.DictOf("nodegroups", value.DictOf("debs", "G@os:Debian"))), Grains: map[string]ops.Input{"new": grains, "m2": grains}})
	for id, want := range map[string]string{"new": `{"os": "Debian"}`, "m2": "{}"} {
		if got := apitest.Do(r.Rig, ops.Render, ops.MinionRequest{Minion: id}).String(); got != want {
			t.Errorf("%s renders as %s, want %s", id, got, want)
		}
	}
	r.expectStates("behind unknown")

	second := apitest.Master()
	second.Peer = &askCounter{}
	_, err := apitest.Try(r.Rig, second, ops.EngineServe, ops.None{})
	failsWith(t, err, errs.Conflict, "another master's engine")
}

type askCounter struct{ asks int }

func (*askCounter) Note(any) error { return nil }

func (a *askCounter) Ask(context.Context, string, value.Value) (value.Value, error) {
	a.asks++
	return nil, errors.New("Salt was asked")
}

func TestOnlyAnAdminsLookAtAKnownMinionIsHandedBack(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), manual)
	r.Team("team", "m*", model.Write)
	r.WriteFiles("pillar", map[string]string{"all.sls": "#!py\n"})
	for _, req := range []ops.MinionRequest{{Minion: "m1", Grains: new("{}")}, {Minion: "unknown"}} {
		apitest.Refused(r.Rig, ops.Render, req, errs.Unavailable, "without Salt")
	}
	_, err := apitest.Try(r.Rig, apitest.Member("team"), ops.Render, ops.MinionRequest{Minion: "m1"})
	failsWith(t, err, errs.Unavailable, "without Salt")
	dry := apitest.Plain(model.Root(), "a", "1")
	dry.DryRun = true
	apitest.Do(r.Rig, ops.Set, dry)
	apitest.Do(r.Rig, ops.PlanRoots, ops.PlanRequest{Roots: map[string][]string{"": {r.WriteFiles("other", map[string]string{"top.sls": "#!py\n"})}}})
	r.expectStates("unknown")
	r.staysQuiet()

	failed := make(chan error)
	go func() {
		_, err := apitest.Try(r.Rig, apitest.Admin(), ops.Render, ops.MinionRequest{Minion: "m1"})
		failed <- err
	}()
	salt := &askCounter{}
	apitest.DoAs(r.Rig, api.Caller{Master: true, Peer: salt}, ops.EngineLend, ops.RenderSession{Ticket: r.engine.Next().Lend.Ticket})
	if err := <-failed; salt.asks != 1 || !strings.Contains(fmt.Sprint(err), "Salt was asked") {
		t.Errorf("Salt was asked %d times, and render gave: %v", salt.asks, err)
	}
}

func TestMinionsComeInPagesOfWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(12), manual)
	r.Team("teens", "m1?")
	for _, id := range []string{"m2", "m11", "m12"} {
		apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion(id), "a", "1"))
	}
	pages := func(who api.Caller, req ops.MinionsRequest) (text string) {
		for req.Limit = 2; ; text += "| " {
			page := apitest.DoAs(r.Rig, who, ops.Minions, req)
			for _, m := range page.Minions {
				text += m.ID + " "
			}
			if req.From = page.Next; req.From == "" {
				return text + fmt.Sprint(page.Counts[ops.MinionCurrent], "+", page.Counts[ops.MinionBehind])
			}
		}
	}
	for want, got := range map[string]string{
		"m11 m12 | m2 9+3":     pages(apitest.Admin(), ops.MinionsRequest{States: []string{"behind", "errors"}}),
		"m12 m2 9+3":           pages(apitest.Admin(), ops.MinionsRequest{Search: "2"}),
		"m10 m11 | m12 1+2":    pages(apitest.Member("teens"), ops.MinionsRequest{}),
		"m1 m10 | m11 m12 9+3": pages(apitest.Admin(), ops.MinionsRequest{Search: "M1", States: []string{"behind", "current"}}),
	} {
		if got != want {
			t.Errorf("got the pages %q, want %q", got, want)
		}
	}
}

func BenchmarkMinions(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		r := newFleetRig(b, numbered(n), manual)
		page := func() { apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{Limit: 50}) }
		b.Run(fmt.Sprint("a page of ", n), func(b *testing.B) {
			page()
			for b.Loop() {
				page()
			}
		})
		b.Run(fmt.Sprint("a write, then a page of ", n), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("m2"), "a", fmt.Sprint(i)))
				page()
			}
		})
	}
}

func TestAMinionIsRefreshedAfterAFileBeginsToReferToASet(t *testing.T) {
	t.Parallel()
	r := newFleetRig(t, numbered(1), func(c *config.Config) { c.Refresh.Files = true })
	r.engine.Close()
	r.engine = r.EngineOf(ops.Report{Others: true}, r.minions...)
	apitest.Do(r.Rig, ops.Set, apitest.Secret(r.Varset("dbs", "", false, model.Reach{}), "pw", "first"))
	r.WriteFiles("pillar", map[string]string{"one.sls": "one: {{ salt['pillard.ref']('pw', set='dbs') }}"})
	r.refreshes("m1")
	r.expectStates("current")
}
