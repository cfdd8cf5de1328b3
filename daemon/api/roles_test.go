package api_test

import (
	"slices"
	"strings"
	"testing"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/saltbridge/errs"
)

// A permit says which roles get past the gate with one request.
type permit struct {
	op, roles string
	dryRun    bool
	try       func(*apitest.Rig, api.Caller) error
}

func only[Req, Res any](roles string, op ops.Op[Req, Res], req Req) permit {
	write, isWrite := any(req).(ops.Writer)
	return permit{string(op), roles, isWrite && write.Options().DryRun, func(r *apitest.Rig, who api.Caller) error {
		_, err := apitest.Try(r, who, op, req)
		return err
	}}
}

// The roles: reader, writer and runner have that right in the project shop, and
// rival has every right in the project bank.
const (
	admins  = "admin"
	writers = "admin writer"
	readers = "admin reader writer runner"
	teams   = "admin reader writer runner rival"
)

const notForTokens = "reveal token.create login.link login.list login.end backup leaks secrets.forget plan inspect"

func permits() []permit {
	table := []permit{
		only("master", ops.PillarRoots, ops.PillarRequest{}),
		only("master", ops.Pillar, ops.PillarRequest{Minion: "shop1"}),
		only(teams+" master", ops.Status, ops.None{}),
		only(admins, ops.TokenCreate, ops.TokenRequest{}),
		only(admins, ops.TokenList, ops.None{}),
		only(admins, ops.TokenRemove, ops.Removal{}),
		only(teams, ops.ExportAll, ops.None{}),
		only(teams, ops.Apply, ops.ApplyRequest{}),
		only(readers, ops.Apply, ops.ApplyRequest{Text: ops.Input("sets: {ours: {project: shop}}")}),
		only(admins, ops.Apply, ops.ApplyRequest{Text: ops.Input("root: {values: {applied: 1}}")}),
		only(teams, ops.Stats, ops.None{}),
		only(admins, ops.Metrics, ops.None{}),
		only(admins, ops.Backup, ops.None{}),
		only(admins, ops.Check, ops.None{}),
		only(admins, ops.Reload, ops.None{}),
		only(admins, ops.Health, ops.None{}),
		only(admins, ops.Diagnose, ops.None{}),
		only(admins, ops.RemoveDamaged, ops.Write{}),
		only(admins, ops.Inspect, ops.InspectRequest{}),
		only(admins, ops.KeyRotate, ops.None{}),
		only(teams, ops.Audit, ops.AuditRequest{}),
		only(teams, ops.List, ops.ListRequest{}),
		only(teams, ops.LoginLink, ops.None{}),
		only(teams, ops.LoginList, ops.None{}),
		only(teams, ops.LoginEnd, ops.LoginEndRequest{}),
		only(teams, ops.Rights, ops.RightsRequest{}),
		only(teams, ops.MinionIDs, ops.MinionIDsRequest{}),
		only(teams, ops.OldSecrets, ops.OldSecretsRequest{}),
		only(teams, ops.VarsetFind, ops.FindRequest{}),
		only(readers, ops.VarsetGet, ops.Named{Name: "ours"}),
		only(admins, ops.VarsetGet, ops.Named{Name: "everyones"}),
		only(admins, ops.GPGImport, ops.GPGImportRequest{}),
		only(admins, ops.GPGList, ops.None{}),
		only("master", ops.GitConfigure, ops.GitConfigureRequest{}),
		only(admins+" master", ops.GitFetch, remotes.Filter{}),
		only(admins, ops.GitStatus, ops.None{}),
		only(admins, ops.GPGRemove, ops.Removal{}),
		only(admins, ops.Leaks, ops.LeaksRequest{}),
		only("master", ops.Mask, ops.Packed{}),
		only("master", ops.Reveal, ops.RevealRequest{}),
		only(admins, ops.References, ops.None{}),
		only("master", ops.Learn, ops.LearnRequest{}),
		only(admins, ops.ForgetSecrets, ops.ForgetSecretsRequest{}),

		only(admins, ops.Adopt, ops.AdoptRequest{}),
		only(teams, ops.Query, ops.QueryRequest{Key: "a"}),
		only(teams, ops.Where, ops.WhereRequest{Name: "a"}),
		only(readers, ops.Changes, ops.ChangesRequest{Minion: "shop1"}),
		only(admins, ops.Changes, ops.ChangesRequest{Minion: "stray"}),
		only(readers, ops.Render, ops.MinionRequest{Minion: "shop1"}),
		only(admins, ops.Render, ops.MinionRequest{Minion: "stray"}),
		only(admins, ops.Render, ops.MinionRequest{Minion: "shop1", Grains: new("{}")}),
		only(readers, ops.Explain, ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: "shop1"}}),
		only(admins, ops.Explain, ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: "shop1", Grains: new("{}")}}),
		only(admins, ops.PlanRoots, ops.PlanRequest{}),

		only(admins, ops.ProjectCreate, ops.ProjectRequest{Name: "new"}),
		only(admins, ops.ProjectUpdate, ops.ProjectRequest{Name: "shop"}),
		only(admins, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: "nobody"}),
		only(admins, ops.ProjectRemove, ops.Removal{Name: "shop"}),
		only(teams, ops.ProjectList, ops.None{}),

		only(writers, ops.VarsetCreate, ops.VarsetRequest{Name: "new", Project: "shop"}),
		only(admins, ops.VarsetCreate, ops.VarsetRequest{Name: "new"}),
		only(teams, ops.VarsetList, ops.None{}),

		only(admins, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "a", Project: "shop"}}),
		only(admins, ops.Undeclare, ops.UndeclareRequest{Name: "a", Project: "shop"}),
		only(teams, ops.Declarations, ops.None{}),

		only(admins, ops.TemplateCreate, ops.TemplateRequest{Name: "deploy", State: new("app"), Projects: &[]string{"shop"}}),
		only(admins, ops.TemplateUpdate, ops.TemplateRequest{Name: "deploy"}),
		only(admins, ops.TemplateRemove, ops.Removal{Name: "missing"}),
		only(writers, ops.TemplateForget, ops.ForgetRequest{Name: "deploy", Project: "shop"}),
		only(admins, ops.TemplateForget, ops.ForgetRequest{Name: "deploy"}),
		only(teams, ops.TemplateList, ops.None{}),
		only(teams, ops.TemplateShow, ops.Named{}),
		// To the rival, the template does not exist.
		only("admin runner rival", ops.TaskRun, ops.RunRequest{Template: "deploy", Minions: []string{"shop1"}}),
		only("admin rival", ops.TaskRun, ops.RunRequest{Template: "deploy", Minions: []string{"stray"}}),
		only(teams, ops.TaskList, ops.TaskListRequest{}),
		only(teams, ops.TaskShow, ops.TaskRequest{}),
		only(admins, ops.TaskRemove, ops.TaskRemoval{}),
		only(teams, ops.Minions, ops.MinionsRequest{}),
		only(readers, ops.Minions, ops.MinionsRequest{Project: "shop"}),
		only(admins, ops.MinionsExport, ops.None{}),
		only(admins, ops.Refresh, ops.RefreshRequest{}),
		only("master", ops.EngineServe, ops.None{}),
		only("master", ops.EngineReport, ops.Report{}),
		only("master", ops.EngineLend, ops.RenderSession{}),
		only("master", ops.EngineExpect, ops.None{}),
	}
	for set, roles := range map[string]string{"ours": writers, "everyones": admins, "missing": admins} {
		attach := ops.AttachRequest{Name: set, Reach: model.Reach{Minions: []string{"shop1"}}}
		table = append(table,
			only(roles, ops.VarsetUpdate, ops.VarsetRequest{Name: set}),
			only(roles, ops.VarsetAttach, attach),
			only(roles, ops.VarsetDetach, attach),
			only(roles, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: set, Write: ops.Write{DryRun: true}}}),
		)
	}
	for target, ours := range map[model.Target]bool{
		model.OnMinion("shop1"): true, model.InSet("ours"): true,
		model.Root(): false, model.InSet("everyones"): false, model.OnMinion("stray"): false,
	} {
		see, change := admins, admins
		if ours {
			see, change = readers, writers
		}
		set, at := apitest.Plain(target, "a", "1"), apitest.At(target, "a")
		dry := set
		dry.DryRun = true
		table = append(table,
			only(change, ops.Set, set),
			only(change, ops.Set, dry),
			only(change, ops.Rotate, set),
			only(change, ops.Seal, set.RecordRequest),
			only(change, ops.Remove, set.RecordRequest),
			only(change, ops.Rollback, ops.RollbackRequest{RecordRequest: set.RecordRequest}),
			only(change, ops.Import, ops.ImportRequest{Place: at.Place}),
			only(see, ops.Get, at),
			only(see, ops.History, at),
			only(see, ops.List, ops.ListRequest{Place: at.Place}),
			only(see, ops.Export, ops.ExportRequest{Place: at.Place}),
		)
	}
	return table
}

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "shop*")
	r.Team("bank", "bank*", model.Write, model.Run)
	for group, right := range map[string]model.Right{"reader": model.Read, "writer": model.Write, "runner": model.Run} {
		apitest.Do(r, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: group, Rights: []model.Right{right}})
	}
	r.Varset("ours", "shop", false, model.Reach{})
	r.Varset("everyones", "", false, model.Reach{All: true})
	callers := map[string]api.Caller{
		"admin": apitest.Admin(), "master": apitest.Master(), "stranger": apitest.Member("stranger"), "rival": apitest.Member("bank"),
		"reader": apitest.Member("reader"), "writer": apitest.Member("writer"), "runner": apitest.Member("runner"),
	}
	var untested []string
	reads := map[string]bool{}
	for _, op := range r.API.Gate.Operations() {
		reads[op.Name] = op.Kind == gate.KindRead
		untested = append(untested, op.Name)
	}
	for _, p := range permits() {
		untested = slices.DeleteFunc(untested, func(op string) bool { return op == p.op })
		for role, who := range callers {
			check := func(allowed bool) {
				err := p.try(r, who)
				if refused := err != nil && errs.From(err).Code == errs.Denied; refused == allowed {
					t.Errorf("%s is for %q, but %s (token %t, read-only %t) got: %v", p.op, p.roles, role, who.Token, who.ReadOnly, err)
				}
			}
			allowed := slices.Contains(strings.Fields(p.roles), role)
			if check(allowed); role == "master" {
				continue
			}
			// A token has its role's rights, less some operations.
			who.Token, allowed = true, allowed && !slices.Contains(strings.Fields(notForTokens), p.op)
			check(allowed)
			who.ReadOnly = true
			check(allowed && (reads[p.op] || p.dryRun))
		}
	}
	if len(untested) > 0 {
		t.Errorf("the table of roles lacks these operations: %v", untested)
	}
}
