package api_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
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

// A taskRig has the projects shop and bank, whose teams may write and run the template deploy.
type taskRig struct {
	*apitest.Rig
	engine *apitest.Engine
}

func newTaskRig(t *testing.T, configure ...func(*config.Config)) *taskRig {
	t.Parallel()
	r := &taskRig{Rig: apitest.New(t, append(configure, func(c *config.Config) { c.Refresh.Values = false })...)}
	r.Team("shop", "shop*", model.Write, model.Run)
	r.Team("bank", "bank*", model.Write, model.Run)
	apitest.Do(r.Rig, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: "runner", Rights: []model.Right{model.Run}})
	apitest.Do(r.Rig, ops.TemplateCreate, ops.TemplateRequest{Name: "deploy", State: new("app"), Projects: &[]string{"shop", "bank"}})
	r.connect()
	return r
}

func (r *taskRig) connect() { r.engine = r.Engine("shop1", "shop2", "bank1", "stray") }

func (r *taskRig) restart() {
	r.engine.Close()
	r.Stop()
	r.Start()
}

// deploy makes a request. A parameter is "key=value", with "!" first for a secret and "~" for an ephemeral one.
func deploy(minions string, params ...string) ops.RunRequest {
	req := ops.RunRequest{Template: "deploy", Minions: strings.Fields(minions)}
	for _, p := range params {
		name, text, _ := strings.Cut(strings.TrimLeft(p, "!~"), "=")
		req.Params = append(req.Params, ops.Param{Name: name, Text: ops.Input(text), Secret: p[0] == '!' || p[0] == '~', Ephemeral: p[0] == '~'})
	}
	return req
}

func saving(req ops.RunRequest) ops.RunRequest {
	req.Save = true
	return req
}

// start runs a task until the engine has been told to start it.
func (r *taskRig) start(who api.Caller, req ops.RunRequest) string {
	r.T.Helper()
	task := apitest.DoAs(r.Rig, who, ops.TaskRun, req)
	if job := r.engine.Next().Start; job == nil || job.Task != task.ID {
		r.T.Fatalf("the engine was told to start %+v, want task %s", job, task.ID)
	}
	return task.ID
}

func (r *taskRig) gets(task, minion, pillar string) {
	r.T.Helper()
	if got := r.Ask(ops.PillarRequest{Minion: minion, Task: task}); got.Pillar != pillar || got.Errors != "[]" {
		r.T.Errorf("%s got %s with errors %s; want %s", minion, got.Pillar, got.Errors, pillar)
	}
}

func (r *taskRig) getsNothing(task, minion string) {
	r.T.Helper()
	_, err := apitest.Try(r.Rig, apitest.Master(), ops.Pillar, ops.PillarRequest{Minion: minion, Task: task})
	failsWith(r.T, err, errs.NotFound, "no task with this ID is running")
}

func (r *taskRig) succeed(task string, minions ...string) {
	for _, minion := range minions {
		r.engine.Report(ops.Report{Returns: []ops.Return{{Task: task, Minion: minion, Status: model.Succeeded}}})
	}
}

func (r *taskRig) ended(task string) ops.TaskView {
	for {
		if view := apitest.Do(r.Rig, ops.TaskShow, ops.TaskRequest{ID: task, Wait: true}); !view.Open() {
			return view
		}
	}
}

func failsWith(t testing.TB, err error, code errs.Code, text string) {
	t.Helper()
	if err == nil || errs.From(err).Code != code || !strings.Contains(errs.From(err).Report(""), text) {
		t.Errorf("got the error %v; want %s with %q", err, code, text)
	}
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestParametersTakeLayersSixAndSeven(t *testing.T) {
	r := newTaskRig(t)
	shop := model.Reach{Projects: []string{"shop"}}
	for name, target := range map[string]model.Target{
		"a": model.Root(), "b": r.Varset("org", "", false, shop), "c": r.Varset("ours", "shop", false, shop),
		"d": model.OnMinion("shop1"), "e": r.Varset("first", "shop", true, shop), "f:locked": r.Varset("policy", "", true, shop),
	} {
		apitest.Do(r.Rig, ops.Set, apitest.Plain(target, name, "stored"))
	}
	team := apitest.Member("shop")
	r.start(team, saving(deploy("shop1", "a=saved", "b=saved", "c=saved", "d=saved")))
	req := deploy("shop1", "a=task", "d=task", "e=task", "f=task")
	r.gets(r.start(team, req), "shop1", `{"a": "task", "b": "saved", "c": "saved", "d": "stored", "e": "stored", "f": {"locked": "stored"}}`)
	notes := strings.Join(apitest.DoAs(r.Rig, team, ops.TaskRun, req).Notes, "\n")
	if strings.Count(notes, "loses") != 3 || !strings.Contains(notes, "d loses to a value of layer 8 (minion) on shop1") {
		t.Errorf("the notes are:\n%s", notes)
	}
}

func TestAnIDServesItsOwnMinionsUntilEachHasAResult(t *testing.T) {
	r := newTaskRig(t)
	task := r.start(apitest.Admin(), ops.RunRequest{Template: "deploy", Project: "shop", Params: deploy("", "a=1").Params})
	r.gets(task, "shop1", `{"a": "1"}`)
	r.getsNothing(task, "bank1")
	r.getsNothing(task[:len(task)-1], "shop1")
	r.Expect("shop1", "{}")
	if got := r.Ask(ops.PillarRequest{Minion: "shop2", Task: task, Env: "dev"}); got.Pillar != `{"a": "1"}` {
		t.Errorf("with a pillarenv, shop2 got %s", got.Pillar)
	}
	r.succeed(task, "shop1", "shop1", "bank1")
	r.getsNothing(task, "shop1")
	r.gets(task, "shop2", `{"a": "1"}`)
	apitest.Refused(r.Rig, ops.Set, apitest.Plain(model.InTask(task), "a", "2"), errs.Invalid, "can't be edited by hand")
	apitest.Refused(r.Rig, ops.TaskRemove, ops.TaskRemoval{Removal: ops.Removal{Name: task}}, errs.Conflict, "is running")
	apitest.Refused(r.Rig, ops.TemplateRemove, ops.Removal{Name: "deploy"}, errs.Conflict, "in use")
	r.succeed(task, "shop2")
	r.getsNothing(task, "shop2")
	if view := r.ended(task); view.Status != model.Succeeded || len(view.Results) != 2 {
		t.Errorf("the task is %s", asJSON(view))
	}
}

func TestSavedDefaultsStayInTheirProject(t *testing.T) {
	r := newTaskRig(t)
	admin := apitest.Admin()
	r.start(apitest.Member("shop"), saving(deploy("shop1", "!token=shop-secret", "~once=passing-secret")))
	r.start(admin, saving(deploy("stray", "token=stray")))
	task := r.start(admin, deploy("shop2 bank1 stray"))
	r.gets(task, "shop2", `{"token": "shop-secret"}`)
	r.gets(task, "bank1", `{}`)
	r.gets(task, "stray", `{"token": "stray"}`)

	shown := func(who api.Caller) string {
		return asJSON(apitest.DoAs(r.Rig, who, ops.TemplateShow, ops.Named{Name: "deploy"}))
	}
	if ours, theirs := shown(apitest.Member("shop")), shown(apitest.Member("bank")); !strings.Contains(ours, value.Mask) ||
		strings.Contains(ours+shown(admin), "-secret") || strings.Contains(ours, "stray") || strings.Contains(theirs, "shop") {
		t.Errorf("shop sees %s\nand bank sees %s", ours, theirs)
	}
	apitest.Refused(r.Rig, ops.TaskRun, saving(deploy("shop1", "token=plain")), errs.Conflict, "is a secret")
	apitest.Refused(r.Rig, ops.ProjectRemove, ops.Removal{Name: "shop"}, errs.Conflict, "template deploy")

	r.Team("ones", "*1")
	apitest.Do(r.Rig, ops.TemplateUpdate, ops.TemplateRequest{Name: "deploy", Projects: &[]string{"shop", "ones"}})
	both := deploy("shop1")
	apitest.Refused(r.Rig, ops.TaskRun, both, errs.Invalid, "--project")
	both.Project = "ones"
	r.gets(r.start(admin, both), "shop1", `{}`)

	apitest.DoAs(r.Rig, apitest.Member("shop"), ops.TemplateForget, ops.ForgetRequest{Name: "deploy", Project: "shop"})
	r.gets(r.start(admin, deploy("shop2")), "shop2", `{}`)
}

func TestStrongerParametersReplaceWeakerOnes(t *testing.T) {
	r := newTaskRig(t)
	r.start(apitest.Admin(), saving(deploy("shop1", "db:host=old", "db:user=kept")))
	req := saving(deploy("shop1", "db:name=weak", "db:port=strong"))
	file := ops.Param{File: "v.yaml", Format: "yaml", Text: ops.Input("\ufeffdb:\r\n  host: file\r\n  name: file\r\n  port: 1\r\n")}
	req.Params = []ops.Param{req.Params[0], file, req.Params[1]}
	r.start(apitest.Admin(), req)
	r.gets(r.start(apitest.Admin(), deploy("shop1")), "shop1", `{"db": {"host": "file", "name": "file", "port": "strong", "user": "kept"}}`)
}

func TestARunIsRefusedWhole(t *testing.T) {
	r := newTaskRig(t)
	apitest.Do(r.Rig, ops.TemplateCreate, ops.TemplateRequest{Name: "private", State: new("app")})
	apitest.Do(r.Rig, ops.TemplateCreate, ops.TemplateRequest{Name: "narrow", State: new("app"), Projects: &[]string{"shop"}, Params: &[]string{"db:port"}})
	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "n", Project: "shop"}, Schema: new("{type: integer}")})
	of := func(template string, req ops.RunRequest) ops.RunRequest {
		req.Template = template
		return req
	}
	file := func(text string) ops.RunRequest {
		return ops.RunRequest{Template: "narrow", Project: "shop", Params: []ops.Param{{File: "v.yaml", Format: "yaml", Text: ops.Input(text)}}}
	}
	for text, c := range map[string]struct {
		req  ops.RunRequest
		code errs.Code
	}{
		"on minion bank1":        {deploy("shop1 bank1"), errs.Denied},
		"on minion stray":        {deploy("stray"), errs.Denied},
		"in project bank":        {ops.RunRequest{Template: "deploy", Project: "bank"}, errs.Denied},
		"is not in project shop": {ops.RunRequest{Template: "deploy", Project: "shop", Minions: []string{"bank1"}}, errs.Invalid},
		"saving defaults":        {saving(deploy("shop1", "a=1")), errs.Denied},
		"environment variables":  {deploy("shop1", "pillard_env:LD_PRELOAD=x"), errs.Denied},
		"no template":            {of("private", deploy("shop1")), errs.NotFound},
		"is a pattern":           {deploy("shop*"), errs.Invalid},
		"needs minions":          {deploy(""), errs.Invalid},
		"_errors is reserved":    {deploy("shop1", "_errors="), errs.Invalid},
		"task is reserved":       {deploy("shop1", "pillard_task=x"), errs.Invalid},
		"is empty":               {deploy("shop1", "!a="), errs.Invalid},
		"integer":                {deploy("shop1", "a=1", "n=x"), errs.Invalid},
		"no parameter db:host":   {of("narrow", deploy("shop1", "db:host=x")), errs.Invalid},
		"no parameter db\n":      {file("db: {port: 1, host: x}"), errs.Invalid},
		"v.yaml":                 {file("db: ["), errs.Invalid},
	} {
		_, err := apitest.Try(r.Rig, apitest.Member("runner"), ops.TaskRun, c.req)
		failsWith(t, err, c.code, text)
	}
	if left := apitest.Do(r.Rig, ops.List, ops.ListRequest{}).Records; len(left)+len(apitest.Do(r.Rig, ops.TaskList, ops.TaskListRequest{}).Tasks) > 0 {
		t.Errorf("refused runs left a task, or the records %v", left)
	}
	allowed := file("db: {port: 1}")
	allowed.Params = append(allowed.Params, ops.Param{Name: "unrelated", Text: ops.Input("x"), Ambient: true})
	r.gets(r.start(apitest.Member("runner"), allowed), "shop1", `{"db": {"port": 1}}`)
	for _, state := range []string{"", "app.sls", "test=True", "a b", "*"} {
		apitest.Refused(r.Rig, ops.TemplateCreate, ops.TemplateRequest{Name: "bad", State: &state}, errs.Invalid, "can't name a state")
	}
}

func TestResultsAreMaskedBoundedAndPrivate(t *testing.T) {
	r := newTaskRig(t)
	const stored, passing = `stored "canary"`, "passing-canary"
	task := r.start(apitest.Member("shop"), deploy("shop1", "!a="+stored, "~b="+passing))
	r.Ask(ops.PillarRequest{Minion: "shop1", Task: task})
	text := ops.Input("x " + stored + " " + passing)
	steps := []ops.ReturnedStep{{ID: text, Name: text, Comment: text, Result: new(true), Changes: r.Pack(value.DictOf("diff", string(text), passing, 1))}}
	for range 100 {
		// The cut falls inside a secret.
		steps = append(steps, ops.ReturnedStep{Result: new(true), Comment: ops.Input(strings.Repeat("x", 16<<10-10) + passing + "yyyyyyyy")})
	}
	steps = append(steps, ops.ReturnedStep{ID: ops.Input("the one that failed"), Result: new(false)})
	r.engine.Report(ops.Report{Returns: []ops.Return{{Task: task, Minion: "shop1", Status: model.Failed, Messages: []ops.Input{text}, Steps: steps}}})

	shown := asJSON(apitest.DoAs(r.Rig, apitest.Member("shop"), ops.TaskShow, ops.TaskRequest{ID: task}))
	if strings.Contains(shown, "canary") || strings.Contains(shown, "passing") || len(shown) > 300<<10 {
		t.Errorf("the task shows a secret, or is %d bytes long: %.600s", len(shown), shown)
	}
	for _, want := range []string{"diff: x ******* *******", "the one that failed", "steps are left out", `"status":"failed"`} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in: %.600s", want, shown)
		}
	}

	wide := r.start(apitest.Admin(), deploy("shop1 bank1", "a=1"))
	bank := apitest.Member("bank")
	for _, id := range []string{task, wide} {
		_, err := apitest.Try(r.Rig, bank, ops.TaskShow, ops.TaskRequest{ID: id})
		failsWith(t, err, errs.NotFound, "there is no task")
	}
	seen := asJSON([]any{
		apitest.DoAs(r.Rig, bank, ops.TaskList, ops.TaskListRequest{}), apitest.DoAs(r.Rig, bank, ops.List, ops.ListRequest{}),
		apitest.DoAs(r.Rig, bank, ops.Audit, ops.AuditRequest{}),
	})
	if strings.Contains(seen, task) || strings.Contains(seen, wide) {
		t.Errorf("bank sees %s", seen)
	}
}

func TestARestartStartsNoTaskAgain(t *testing.T) {
	r := newTaskRig(t)
	task := r.start(apitest.Admin(), deploy("shop1 shop2", "!a=kept-secret"))
	r.succeed(task, "shop1")
	r.restart()
	r.connect()
	if job := r.engine.Next().Follow; job == nil || fmt.Sprint(job.Minions) != "[shop2]" || len(job.JID) != 20 {
		t.Fatalf("the engine was told to follow %+v", job)
	}
	r.gets(task, "shop2", `{"a": "kept-secret"}`)
	// The next order is for the next task.
	lost := r.start(apitest.Admin(), deploy("shop1", "~a=passing-secret"))
	r.restart()
	if got := r.Ask(ops.PillarRequest{Minion: "shop1", Task: lost}); !strings.Contains(got.Errors, "run the task again") {
		t.Errorf("without its ephemeral parameter, the task gave %+v", got)
	}
	// The minion may have fetched it before, and its fingerprint still finds it.
	r.connect()
	r.engine.Report(ops.Report{Returns: []ops.Return{{Task: lost, Minion: "shop1", Status: model.Succeeded, Messages: []ops.Input{ops.Input("passing-secret")}}}})
	view := r.ended(lost)
	if shown := asJSON(view); view.Status != model.Succeeded || strings.Contains(shown, "passing-secret") {
		t.Errorf("the task is %s", shown)
	}
	if got := r.Mask("+ passing-secret"); got != "+ *******" {
		t.Errorf("the job cache gets %q", got)
	}
}

func TestNoTaskRunsForEver(t *testing.T) {
	r := newTaskRig(t, func(c *config.Config) { c.Tasks.EngineWait = 3 * time.Second })
	req := deploy("shop1")
	req.Timeout = 2 * time.Second
	late, orphan := r.start(apitest.Admin(), req), r.start(apitest.Admin(), deploy("shop2"))
	r.engine.Close()
	apitest.Refused(r.Rig, ops.TaskRun, req, errs.Unavailable, "no Salt engine")
	for task, why := range map[string]string{late: "timeout of 2s", orphan: "engine has been away"} {
		if view := r.ended(task); view.Status != model.Failed || view.NoAnswer != 1 || !strings.Contains(asJSON(view.Results), why) {
			t.Errorf("want %q in %s", why, asJSON(view))
		}
	}
}

func TestARunWaitsForTheEngineOfAStartingMaster(t *testing.T) {
	r := newTaskRig(t)
	r.engine.Close()
	apitest.DoAs(r.Rig, apitest.Master(), ops.EngineExpect, ops.None{})
	failed := make(chan error)
	go func() {
		_, err := apitest.Try(r.Rig, apitest.Admin(), ops.TaskRun, deploy("shop1"))
		failed <- err
	}()
	time.Sleep(time.Second)
	r.connect()
	if err := <-failed; err != nil || r.engine.Next().Start == nil {
		t.Errorf("the task was not started: %v", err)
	}
}

func TestExpiryLeavesNoRows(t *testing.T) {
	r := newTaskRig(t, func(c *config.Config) { c.Tasks.Keep = time.Millisecond })
	open, done := r.start(apitest.Admin(), deploy("shop1", "a=1")), r.start(apitest.Admin(), deploy("shop1", "a=1", "!b=secret", "~c=secret"))
	r.succeed(done, "shop1")
	for len(apitest.Do(r.Rig, ops.TaskList, ops.TaskListRequest{}).Tasks) > 1 {
		time.Sleep(20 * time.Millisecond)
	}
	r.gets(open, "shop1", `{"a": "1"}`)
	apitest.Do(r.Rig, ops.TaskRemove, ops.TaskRemoval{Removal: ops.Removal{Name: open}, Force: true})
	v, _ := r.Store.View(t.Context())
	for i, stats := range []store.Stats{
		store.Records().Stats(v), store.History().Stats(v), store.Tasks().Stats(v), store.OpenTasks().Stats(v), store.TaskGrants().Stats(v), store.Results().Stats(v),
	} {
		if stats.Rows > 0 {
			t.Errorf("table %d has %d rows left", i, stats.Rows)
		}
	}
}

func TestResultsStayWithinTheirBound(t *testing.T) {
	r := newTaskRig(t, func(c *config.Config) { c.Tasks.ResultsBytes = 16 << 10 })
	var tasks []string
	for range 8 {
		task := r.start(apitest.Admin(), deploy("shop1"))
		r.engine.Report(ops.Report{Returns: []ops.Return{{Task: task, Minion: "shop1", Messages: []ops.Input{make([]byte, 1<<20)}}}})
		tasks = append(tasks, task)
	}
	// As if they had ended an hour ago.
	err := r.Store.Update(t.Context(), func(tx *store.Tx) error {
		all, err := store.Tasks().All(tx.Before)
		for _, task := range all {
			aged := *task
			aged.Ended = aged.Ended.Add(-time.Hour)
			store.Tasks().Put(tx, &aged, task.ID)
		}
		return err
	})
	for err == nil && store.Results().Stats(r.Store.Last()).Bytes > 16<<10 {
		time.Sleep(20 * time.Millisecond)
	}
	if kept := apitest.Do(r.Rig, ops.TaskList, ops.TaskListRequest{}).Tasks; err != nil || len(kept) != 3 || kept[0].ID != tasks[7] {
		t.Errorf("of %v, these are kept: %s (%v)", tasks, asJSON(kept), err)
	}
}

func TestANewProjectInheritsNoTasks(t *testing.T) {
	r := newTaskRig(t)
	r.succeed(r.start(apitest.Member("bank"), deploy("bank1")), "bank1")
	listed := func() int {
		return len(apitest.DoAs(r.Rig, apitest.Member("bank"), ops.TaskList, ops.TaskListRequest{}).Tasks)
	}
	before := listed()
	apitest.Do(r.Rig, ops.TemplateRemove, ops.Removal{Name: "deploy"})
	apitest.Do(r.Rig, ops.ProjectRemove, ops.Removal{Name: "bank"})
	if r.Team("bank", "other*"); before != 1 || listed() != 0 {
		t.Errorf("the old team saw %d tasks, and the new one sees %d", before, listed())
	}
}

func TestOfTwoMastersOneStartsEachTask(t *testing.T) {
	r := newTaskRig(t)
	// A second API over the same store is another daemon, as far as tasks go.
	other := &apitest.Rig{T: t, Store: r.Store, Config: new(*r.Config)}
	other.Config.Socket += "2"
	other.API = api.New(other.Config, other.Store, slog.New(slog.DiscardHandler), "test")
	t.Cleanup(other.API.Close)
	rigs, engines := []*apitest.Rig{r.Rig, other}, []*apitest.Engine{r.engine, other.Engine("shop1")}
	starts := map[string]int{}
	for i := range 20 {
		starts[apitest.Do(rigs[i%2], ops.TaskRun, deploy("shop1", "a=1")).ID] = 0
	}
	// Each daemon looks for queued tasks once a second.
	for seen, last := 0, time.Now(); seen < len(starts) || time.Since(last) < 1500*time.Millisecond; {
		for i, engine := range engines {
			if order, ok := engine.Within(10 * time.Millisecond); ok {
				starts[order.Start.Task]++
				seen, last = seen+1, time.Now()
				if got := rigs[1-i].Ask(ops.PillarRequest{Minion: "shop1", Task: order.Start.Task}); got.Pillar != `{"a": "1"}` {
					t.Errorf("through the other master, shop1 got %+v", got)
				}
			}
		}
	}
	for task, n := range starts {
		if n != 1 {
			t.Errorf("task %s was started %d times", task, n)
		}
	}
}

func TestParametersAreListedOnlyOnRequest(t *testing.T) {
	r := newTaskRig(t)
	r.start(apitest.Admin(), saving(deploy("shop1", "version=1")))
	for kind, want := range map[string]string{"": model.KindTemplate, model.KindTask: model.KindTask} {
		got := apitest.Do(r.Rig, ops.List, ops.ListRequest{Place: ops.Place{Target: model.Target{Kind: kind}}}).Records
		if len(got) != 1 || got[0].Target.Kind != want {
			t.Errorf("the list of kind %q is %s", kind, asJSON(got))
		}
	}
}

func TestATeamThatLosesATemplateNoLongerSeesItsSecrets(t *testing.T) {
	r, shop := newTaskRig(t), apitest.Member("shop")
	r.start(apitest.Admin(), saving(deploy("shop1", "!token=saved-secret")))
	mustHave(t, asJSON(apitest.DoAs(r.Rig, shop, ops.OldSecrets, ops.OldSecretsRequest{})), "token")
	apitest.Do(r.Rig, ops.TemplateUpdate, ops.TemplateRequest{Name: "deploy", Projects: &[]string{"bank"}})
	mustLack(t, asJSON(apitest.DoAs(r.Rig, shop, ops.OldSecrets, ops.OldSecretsRequest{})), "token")
}
