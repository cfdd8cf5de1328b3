package api_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// reviewed makes a dry run, and returns its edits as text and the write that requires its effect.
func reviewed[Req any, P interface {
	*Req
	SetOptions(ops.Write)
}](r *apitest.Rig, op ops.Op[Req, ops.Change], req Req) (edits string, confirm func() error) {
	P(&req).SetOptions(ops.Write{DryRun: true})
	stored := apitest.Do(r, op, req).Stored
	P(&req).SetOptions(ops.Write{IfEffect: stored.Effect})
	return fmt.Sprint(stored.Edits), func() error {
		_, err := apitest.Try(r, apitest.Admin(), op, req)
		return err
	}
}

func TestAWriteKeepsToTheEffectOfItsDryRun(t *testing.T) {
	set := model.InSet("s")
	remove := ops.VarsetRemoval{Removal: ops.Removal{Name: "s"}, Force: true}
	attach := ops.AttachRequest{Name: "s", Reach: model.Reach{Minions: []string{"future"}}}
	declare := ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "port"}, Description: new("changed")}
	type step func(*apitest.Rig)
	type review func(*apitest.Rig) (string, func() error)
	removal := func(r *apitest.Rig) (string, func() error) { return reviewed(r, ops.VarsetRemove, remove) }
	writing := func(r *apitest.Rig) (string, func() error) { return reviewed(r, ops.Set, apitest.Plain(set, "a", "1")) }
	addSecret := func(r *apitest.Rig) { apitest.Do(r, ops.Set, apitest.Secret(set, "pw", "hidden")) }
	for name, c := range map[string]struct {
		review    review
		meanwhile step
	}{
		"a set gains a secret": {removal, addSecret},
		"a set is made anew": {removal, func(r *apitest.Rig) {
			apitest.Do(r, ops.VarsetRemove, remove)
			r.Varset("s", "", false, model.Reach{})
		}},
		"an attached set gains a secret": {func(r *apitest.Rig) (string, func() error) { return reviewed(r, ops.VarsetAttach, attach) }, addSecret},
		"a value's set is attached":      {writing, func(r *apitest.Rig) { apitest.Do(r, ops.VarsetAttach, attach) }},
		"a minion appears": {
			func(r *apitest.Rig) (string, func() error) {
				return reviewed(r, ops.Set, apitest.Plain(model.Root(), "a", "1"))
			},
			func(r *apitest.Rig) { r.Ask(ops.PillarRequest{Minion: "web1"}) },
		},
		"a declaration is changed": {
			func(r *apitest.Rig) (string, func() error) {
				return reviewed(r, ops.Undeclare, declare.UndeclareRequest)
			},
			func(r *apitest.Rig) { apitest.Do(r, ops.Declare, declare) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := apitest.New(t)
			r.Varset("s", "", false, model.Reach{})
			apitest.Do(r, ops.Declare, ops.DeclareRequest{UndeclareRequest: declare.UndeclareRequest})
			_, confirm := c.review(r)
			c.meanwhile(r)
			events := len(apitest.Do(r, ops.Audit, ops.AuditRequest{Kind: model.EventChange}))
			if err := confirm(); err == nil || errs.From(err).Code != errs.Conflict || len(apitest.Do(r, ops.Audit, ops.AuditRequest{Kind: model.EventChange})) != events {
				t.Fatalf("the stale review gave %v", err)
			}
			_, confirm = c.review(r)
			apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("elsewhere"), "b", "2"))
			if err := confirm(); err != nil {
				t.Errorf("an unrelated write spoils the review: %v", err)
			}
		})
	}
}

func TestADryRunSaysWhatWouldBeStored(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "web*", model.Write)
	r.Ask(ops.PillarRequest{Minion: "db1"})
	set := r.Varset("s", "", false, model.Reach{})
	first := apitest.Plain(set, "a", "hidden")
	for _, description := range []string{"first", "second"} {
		first.Description = &description
		apitest.Do(r, ops.Set, first)
	}
	check := func(want string) func(string, func() error) {
		return func(got string, _ func() error) {
			t.Helper()
			if !strings.Contains(got, want) {
				t.Errorf("the edits are %s; want %s", got, want)
			}
		}
	}
	check(`b on set s create [{value <nil> ""}] nothing`)(reviewed(r, ops.Set, apitest.Plain(set, "b", "''")))
	check(`change [{description "second" "first"}]`)(reviewed(r, ops.Rollback, ops.RollbackRequest{RecordRequest: first.RecordRequest}))
	check(`[{value "*******" "*******"} {secret <nil> "yes"}]`)(reviewed(r, ops.Seal, first.RecordRequest))
	check(`{rights of shop "read write" "run"}`)(reviewed(r, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: "shop", Rights: []model.Right{model.Run}}))
	check(`{known minions "none" "db1"}`)(reviewed(r, ops.ProjectUpdate, ops.ProjectRequest{Name: "shop", Match: []string{"db?"}}))
	apitest.Do(r, ops.Set, apitest.Secret(set, "pw", "hidden"))
	check(`[a pw (secret)]`)(reviewed(r, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "s"}, Force: true}))
}

func TestATeamCannotUndoOrSpreadAnAdminsSchedule(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "web*", model.Write)
	set := r.Varset("s", "shop", false, model.Reach{Minions: []string{"web1"}})
	job, nested := apitest.Plain(set, "schedule:backup", "{function: test.ping}"), apitest.Plain(model.OnMinion("web1"), "master", "{beacons: {}}")
	apitest.Do(r, ops.Set, job)
	apitest.Do(r, ops.Set, nested)
	for i, p := range []permit{
		only("", ops.Remove, job.RecordRequest), only("", ops.Remove, nested.RecordRequest), only("", ops.Set, apitest.Plain(nested.Target, "master", "1")),
		only("", ops.VarsetAttach, ops.AttachRequest{Name: "s", Reach: model.Reach{Minions: []string{"web2"}}}),
		only("", ops.VarsetDetach, ops.AttachRequest{Name: "s", Reach: model.Reach{Minions: []string{"web1"}}}),
		only("", ops.VarsetUpdate, ops.VarsetRequest{Name: "s", Priority: new(true)}),
		only("", ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "s"}, Force: true}),
	} {
		if err := p.try(r, apitest.Member("shop")); err == nil || errs.From(err).Code != errs.Denied {
			t.Errorf("request %d, %s, gave %v", i, p.op, err)
		}
	}
	apitest.DoAs(r, apitest.Member("shop"), ops.VarsetUpdate, ops.VarsetRequest{Name: "s", Description: new("ours")})
	apitest.DoAs(r, apitest.Member("shop"), ops.Set, apitest.Plain(set, "a", "1"))
}
