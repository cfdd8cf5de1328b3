package web_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

func (r *rig) template() {
	apitest.Do(r.Rig, ops.TemplateCreate, ops.TemplateRequest{
		Name: "deploy", State: new("app.deploy"), Projects: &[]string{"shop"}, Description: new("Release the shop"),
	})
}

// job waits until the engine is told to start a task.
func job(engine *apitest.Engine) *ops.Job {
	for {
		if order := engine.Next(); order.Start != nil {
			return order.Start
		}
	}
}

func TestTasks(t *testing.T) {
	r := newShop(t)
	r.template()
	engine := r.Engine("web1", "web2", "web3", "db1")
	b := newBrowser(t)
	b.open(r.link(apitest.Member("shop")), "Stored values")
	b.press("Tasks", "No task has run yet")
	b.press("Run deploy")
	b.fill("Minion IDs", "web1\ndb1", "Name", "release", "Value", "1.4")
	b.toggle("Add a parameter")
	b.fill("Name", "token", "Type", "Secret", "Value", canary+"-token")
	b.toggle("Save for template")
	b.press("Run task", "db1 is not in project shop", "Enter each new secret again")
	b.holds("Minion IDs", "web1\ndb1", "Name", "token", "Type", "secret", "Value", "")
	b.look("task-form")
	b.fill("Minion IDs", "web1\nweb2", "Value", canary+"-token")
	b.press("Run task", "0 of 2 minions done", "Waiting for 2 minions", "release 1.4", "token Secret *******")

	first := job(engine)
	gets := func(job *ops.Job, texts ...string) {
		t.Helper()
		expectTexts(t, "the task's pillar", r.Ask(ops.PillarRequest{Minion: "web1", Task: job.Task}).Pillar, texts)
	}
	gets(first, `"release": "1.4"`, canary+"-token")
	step := func(id string, ok bool, comment string, changes ops.Input) ops.ReturnedStep {
		return ops.ReturnedStep{ID: ops.Input(id), Function: ops.Input("file.managed"), Result: &ok, Comment: ops.Input(comment), Changes: changes}
	}
	engine.Report(ops.Report{Returns: []ops.Return{{Task: first.Task, Minion: "web1", Status: model.Succeeded, Steps: []ops.ReturnedStep{
		step("app-config", true, "File updated", r.Pack(value.DictOf("diff", "+token = "+canary+"-token"))), step("app-unit", true, "File is in the correct state", nil),
	}}}})
	b.wait("1 of 2 minions done")
	b.toggle("web1")
	b.see("1 changed, 1 unchanged", "token = *******")
	engine.Report(ops.Report{Returns: []ops.Return{{Task: first.Task, Minion: "web2", Status: model.Failed, Steps: []ops.ReturnedStep{
		step("app-config", false, "<marquee>Parent directory not present", nil),
	}}}})
	b.wait("2 of 2 minions done")
	b.see("token = *******", "<marquee>Parent directory not present", "1 succeeded · 1 failed", "!Waiting")
	b.look("task")

	b.press("Run again", "has a saved default")
	b.toggle("The whole project")
	b.toggle("Test run")
	b.look("task-form-saved")
	b.press("Run task", "0 of 3 minions done")
	second := job(engine)
	if gets(second, `"release": "1.4"`, canary+"-token"); !second.Test {
		t.Error("the run is no test")
	}
	b.press("Tasks", "1 of 2 succeeded")
	b.look("tasks")
	b.press("Values", "Template deploy/shop", "read-only", "!Edit release", "!Delete release", "!Rotate token")

	c := r.client(apitest.Member("shop"))
	const form = "tasks/new?template=deploy"
	c.post(form, "minions", " \r\n").expect(t, http.StatusUnprocessableEntity, "No minions are named")
	c.post(form, "minions", "db1", "param", "token", "type", "", "text", canary).expect(t, http.StatusUnprocessableEntity)
	// A double click starts one task.
	once := regexp.MustCompile(`name="once" value="(.+?)"`).FindStringSubmatch(c.get(form).body)[1]
	for range 2 {
		c.post(form, "once", once, "minions", "web1", "param", "release", "type", "", "text", "1.5\r\nrc").expect(t, http.StatusOK)
	}
	if tasks := apitest.Do(r.Rig, ops.TaskList, ops.TaskListRequest{}).Tasks; len(tasks) != 3 {
		t.Errorf("there are %d tasks", len(tasks))
	}
	gets(job(engine), `"release": "1.5\nrc"`, canary+"-token")
	r.client(apitest.Member("billing")).get("tasks/show?id="+first.Task).expect(t, http.StatusNotFound)
}

func TestHealthAndAudit(t *testing.T) {
	r := newShop(t)
	for _, minion := range []string{"web1", "web2", "web3"} {
		r.Ask(ops.PillarRequest{Minion: minion, Purpose: ops.PurposeRefresh})
	}
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("web2"), "nginx:workers", "32"))
	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "backup:bucket", Project: "billing"}, Required: new(true)})
	r.meet("db1")

	b := r.browse(t)
	b.press("Health", "2 minions current 1 behind 1 with errors", "8 requests, 1 failed", "backup:bucket has no value", "web2 Behind", "nginx.sls", "Requests a minute", "!No requests")
	if text := b.text(); strings.Index(text, "db:password") > strings.Index(text, "ledger:api_key") {
		t.Errorf("the oldest secret is not first:\n%s", text)
	}
	b.look("health")
	r.client(apitest.Member("shop")).get("health").expect(t, http.StatusOK, "db:password", "web2", "!ledger", "!db1", "!.sls")
	b.press("1behind", "web2", "!web1")
	engine := r.Engine("web1", "web2", "web3", "db1")
	b.press("Health", "!is not connected")
	go func() {
		if order, ok := engine.Within(time.Minute); ok && len(order.Refresh) == 1 {
			r.Ask(ops.PillarRequest{Minion: order.Refresh[0], Purpose: ops.PurposeRefresh})
		}
	}()
	b.press("Refresh them", "Refreshed 1 minion.", "3 minions current 0 behind")
	b.press("Audit", "set db:password on set shop-production", "Delivery")
	b.look("audit")
	b.fill("Key", "ledger")
	b.press("Filter", "ledger:api_key", "!nginx")
}
