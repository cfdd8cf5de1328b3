package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

func TestATasksPageReachesEveryFailure(t *testing.T) {
	r := newShop(t)
	r.template()
	var minions []string
	for i := range 30 {
		minions = append(minions, fmt.Sprint("web", i+1))
	}
	engine := r.Engine(minions...)
	saved := []ops.Param{{Name: "channel", Text: ops.Input("stable")}}
	apitest.Do(r.Rig, ops.TaskRun, ops.RunRequest{Template: "deploy", Minions: minions[:1], Params: saved, Save: true})
	job(engine)
	id := apitest.Do(r.Rig, ops.TaskRun, ops.RunRequest{Template: "deploy", Project: "shop", Params: []ops.Param{{Name: "nginx:workers", Text: ops.Input("1")}}}).ID
	job(engine)

	var steps []ops.ReturnedStep
	for i := range 250 {
		steps = append(steps, ops.ReturnedStep{ID: ops.Input(fmt.Sprint("step-", i)), Function: ops.Input("cmd.run"), Result: new(i != 240)})
	}
	steps[240].Changes = r.Pack(value.DictOf("stdout", strings.Repeat("building the shop ", 2000), "stderr", "no space left"))
	var returns []ops.Return
	for _, minion := range minions[:27] {
		returns = append(returns, ops.Return{Task: id, Minion: minion, Status: model.Succeeded})
	}
	r.Ask(ops.PillarRequest{Minion: "web29", Task: id})
	engine.Report(ops.Report{Returns: append(returns,
		ops.Return{Task: id, Minion: "web28", Status: model.Failed, Steps: steps},
		ops.Return{Task: id, Minion: "web29", Status: model.NoAnswer}, ops.Return{Task: id, Minion: "web30", Status: model.NoAnswer},
	)})

	c, page := r.client(apitest.Admin()), "tasks/show?id="+id
	first := c.get(page).expect(t, http.StatusOK, "step-240", "no space left", "and 229 more steps", "1–25 of 30", "!step-249",
		"loses to a value of layer 8 (minion) on web1", "stable", "Saved default of deploy/shop").body
	for _, order := range [][2]string{{"step-240", "step-0"}, {"web29", "had begun the state"}, {"had begun the state", "web30"}, {"web30", "never began"}, {"never began", "r-web1"}} {
		if i := strings.Index(first, order[0]); i < 0 || i > strings.Index(first, order[1]) {
			t.Errorf("%s does not come before %s", order[0], order[1])
		}
	}
	c.get(page+"&page=2").expect(t, http.StatusOK, "r-web27", "!r-web22", "r-web23")
	c.get(page+"&minion=web28").expect(t, http.StatusOK, "step-249", "!r-web29")
	c.get(page+"&failed=on").expect(t, http.StatusOK, "3 in all", "!r-web1")
	c.get("tasks?failed=on").expect(t, http.StatusOK, `"chip">web10<`, "30 in all", "1 in all")
	apitest.Do(r.Rig, ops.TemplateForget, ops.ForgetRequest{Name: "deploy", Project: "shop"})
	c.get(page).expect(t, http.StatusOK, "channel", "Changed or removed since")
}

func TestATasksFormSendsWhatWasTyped(t *testing.T) {
	r := newShop(t)
	r.template()
	engine := r.Engine("web1", "web2", "db1", "stray")
	secret := ops.Param{Name: "token", Text: ops.Input(canary), Secret: true}
	apitest.Do(r.Rig, ops.TaskRun, ops.RunRequest{Template: "deploy", Project: "shop", Save: true, Params: []ops.Param{secret, {Name: "release", Text: ops.Input("1")}}})
	job(engine)
	defaults := func() string {
		return fmt.Sprint(apitest.Do(r.Rig, ops.TemplateShow, ops.Named{Name: "deploy"}).Defaults[0].Values[0].Value)
	}

	c := r.client(apitest.Admin())
	const form = "tasks/new?template=deploy"
	c.post(form, "minions", "web1", "param", "a", "type", "", "text", "1", "param", "a", "type", "", "text", "2").
		expect(t, http.StatusUnprocessableEntity, "a is given twice")
	c.post(form, "minions", "web1", "param", "", "type", "", "text", "1").expect(t, http.StatusUnprocessableEntity, "no name")
	c.post(form, "minions", "web1", "param", "a", "type", "secret", "text", "").expect(t, http.StatusUnprocessableEntity, "is empty")
	c.post(form, "project", "", "minions", "web1", "save", "on", "param", "release", "type", "", "text", "2").
		expect(t, http.StatusUnprocessableEntity, "would replace that project")
	c.post(form, "project", "", "minions", "web1", "param", "token", "type", "", "text", canary+"-new", "param", "blank", "type", "", "text", "").
		expect(t, http.StatusOK, "*******", "blank", "empty")
	job(engine)

	b := r.browse(t)
	b.press("Tasks")
	b.press("Run deploy", "Every known minion of shop")
	b.fill("Minion IDs", "web1, web2", "Name", "note", "Value", "typed")
	b.toggle("Test run")
	b.toggle("Save for template")
	b.press("Any minions", "!Every known minion")
	b.holds("Minion IDs", "web1, web2", "Name", "note", "Value", "typed")
	b.look("task-form-any")
	b.press("Project shop", "Every known minion of shop")
	b.press("Run task", "0 of 2 minions done", "A test run saves no defaults")
	if !job(engine).Test || defaults() != `"1"` {
		t.Errorf("after a test run, the first default is %s", defaults())
	}
	b.look("task-running")
	b.press("Run again")
	b.holds("Minion IDs", "web1\nweb2", "Name", "note", "Value", "typed")
	b.press("Run task", "Test run")

	r.server.Close()
	b.wait("pillard does not answer")
	b.see("!Running", "!Queued")
	b.look("task-offline")
}
