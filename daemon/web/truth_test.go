package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// back presses the browser's Back button.
func (b *browser) back(text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](`window.left = true; history.back(); true`))
	b.await(`!window.left`)
	b.wait(text)
}

func TestReviewsShowTheTruth(t *testing.T) {
	r := newShop(t)
	spare := r.Varset("spare", "", false, model.Reach{})
	var keys []string
	for i := range 30 {
		keys = append(keys, fmt.Sprintf("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI%s user%d", strings.Repeat("x7Kq", 11), i))
	}
	list := strings.Join(keys, "\n")
	apitest.Do(r.Rig, ops.Set, plainString("ssh:keys", list))
	b := r.browse(t)

	b.press("Edit ssh:keys")
	theirs := plainString("ssh:keys", list+"\nssh-ed25519 AAAA first-tab")
	theirs.Description = new("Who may log in")
	apitest.Do(r.Rig, ops.Set, theirs)
	mine := list + "\nssh-ed25519 BBBB second-tab"
	b.fill("Value", mine)
	b.press("Review change", "What admin changed", "AAAA first-tab", "Who may log in")
	b.look("overtaken")
	b.press("Review change", "AAAA first-tab", "BBBB second-tab", "description Who may log in Not set", "!user3 ")
	b.look("review-lines")
	b.back("Edit ssh:keys")
	b.holds("Value", mine)

	b.press("Sets")
	b.press("spare")
	b.press("Delete set", "No known minion will change")
	apitest.Do(r.Rig, ops.Set, apitest.Secret(spare, "api:token", canary))
	apitest.Do(r.Rig, ops.VarsetAttach, ops.AttachRequest{Name: "spare", Reach: model.Reach{Minions: []string{"web1"}}})
	b.press("Delete", "Nothing was saved", "1 minion will change", "It holds api:token (secret)")
	b.look("review-again")
	r.delivered("web1", `"token": "`+canary+`"`)
	b.press("Cancel")
	b.fill("Attach to", "Minions", "Add a known minion", "web2")
	b.keys("\r")
	b.look("set-attach")
	b.press("Attach", "1 minion will change")
	b.back("Delete set")
	b.holds("Minion IDs", "web2")

	b.press("Projects")
	b.press("billing", "db1 List its 1 known minion")
	b.fill("Team", "billing")
	b.toggle("Run tasks")
	b.press("Add rights", "rights of billing read write read run write")
	b.look("review-rights")
	b.press("Save", "billing Read Run Write No such group", "gives nobody rights yet")
	b.look("project-teams")
	b.press("Take write from billing", "It loses the right write")
	b.press("Save", "billing Read Run No")
}

func TestPagesSayHowThingsAreNow(t *testing.T) {
	r := newShop(t)
	c := r.client(apitest.Admin())
	generated := apitest.Secret(model.Root(), "pw", "")
	generated.Generate = true
	apitest.Do(r.Rig, ops.Set, generated)
	c.get("?q=pw").expect(t, http.StatusOK, "Generated")
	apitest.Do(r.Rig, ops.Rotate, apitest.Secret(model.Root(), "pw", canary))
	c.get("?q=pw").expect(t, http.StatusOK, "Secret", "!Generated")

	r.Varset("one", "shop", false, model.Reach{Minions: []string{"web1"}})
	apitest.Do(r.Rig, ops.ProjectUpdate, ops.ProjectRequest{Name: "shop", Match: []string{"web[23]", "wbe*"}})
	c.get("sets").expect(t, http.StatusOK, "1 left the project")
	c.get("sets/show?set=one").expect(t, http.StatusOK, "Left the project")
	c.get("projects/show?project=shop").expect(t, http.StatusOK, "2 known minions", "No known minion matches wbe*.")
	c.post("declarations/edit", "name", "port", "schema", "typ: integer", "written", "0001-01-01T00:00:00Z").
		expect(t, http.StatusUnprocessableEntity, "Did you mean type?")
	c.post("values/new", "kind", "minion", "id", "web1, web2", "name", "a").expect(t, http.StatusUnprocessableEntity, "is a list")

	r.WriteFiles("pillar", map[string]string{"top.sls": "base: [\n"})
	c.get("minions/show?id=cache1").expect(t, http.StatusOK, "top.sls")
	apitest.Do(r.Rig, ops.Remove, generated.RecordRequest)
	apitest.Do(r.Rig, ops.Remove, apitest.Plain(model.Root(), "ntp:servers", "").RecordRequest)
	c.get("minions/show?id=cache1").expect(t, http.StatusOK, "top.sls", "!pillar is empty")
}

func TestAMinionThatIsBehindCanBeRefreshed(t *testing.T) {
	r := newShop(t)
	r.Ask(ops.PillarRequest{Minion: "web2", Purpose: ops.PurposeRefresh})
	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("web2"), "nginx:workers", "32"))
	engine := r.Engine("web1", "web2", "web3", "db1")
	b := r.browse(t)
	b.press("Minions")
	b.press("web2", "This minion is behind")
	b.look("minion-behind")
	go func() {
		if order, ok := engine.Within(time.Minute); ok && len(order.Refresh) == 1 {
			r.Ask(ops.PillarRequest{Minion: order.Refresh[0], Purpose: ops.PurposeRefresh})
		}
	}()
	b.press("Refresh", "Refreshed 1 minion", "web2 Current", "!is behind")

	apitest.Do(r.Rig, ops.Declare, ops.DeclareRequest{UndeclareRequest: ops.UndeclareRequest{Name: "lacking"}, Required: new(true)})
	r.client(apitest.Admin()).post("health").expect(t, http.StatusOK, `alert bad" role="status"><strong>No minion was refreshed`)
}

var (
	anyLink  = regexp.MustCompile(`<a [^>]*href="([^"#]*)"`)
	anyPress = regexp.MustCompile(`<button[^>]* formaction="([^"]*)"|<button[^>]* name="do" value="(delete)"`)
)

// Every link that a team is shown must open, and no button that leads to a review may be refused.
func TestATeamIsOfferedNothingThatIsRefused(t *testing.T) {
	r := newShop(t)
	r.template()
	engine := r.Engine("web1", "web2", "web3", "db1")
	defer engine.Close()
	apitest.Do(r.Rig, ops.TaskRun, ops.RunRequest{Template: "deploy", Project: "shop", Save: true, Params: []ops.Param{{Name: "a", Text: ops.Input("1")}}})
	apitest.Do(r.Rig, ops.Set, apitest.Plain(r.Varset("everyones", "", false, model.Reach{All: true}), "motd", "hello"))
	apitest.Do(r.Rig, ops.Set, apitest.Plain(r.Varset("jobs", "shop", false, model.Reach{Minions: []string{"web1", "web9"}}), "schedule:a", "{}"))
	apitest.Do(r.Rig, ops.ProjectUpdate, ops.ProjectRequest{Name: "shop", Match: []string{"web[123]"}})
	apitest.Do(r.Rig, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: "guests", Rights: []model.Right{model.Read}})
	for _, who := range []api.Caller{apitest.Member("shop"), apitest.Member("guests")} {
		c := r.client(who)
		base, _ := url.Parse(c.base)
		seen := map[string]bool{}
		for queue := []string{"./", "minions?q=other"}; len(queue) > 0; queue = queue[1:] {
			u, err := base.Parse(html.UnescapeString(queue[0]))
			must(t, err)
			query := u.Query()
			query.Del("back")
			query.Del("end")
			if u.RawQuery = query.Encode(); seen[u.String()] {
				continue
			}
			seen[u.String()] = true
			page := c.get(u.String()).expect(t, http.StatusOK, "!may not")
			for _, found := range anyLink.FindAllStringSubmatch(page.body, -1) {
				queue = append(queue, found[1])
			}
			for _, found := range anyPress.FindAllStringSubmatch(page.body, -1) {
				to, do := u.String(), found[2]
				if do == "" {
					to, do = c.base+html.UnescapeString(found[1]), "detach"
				}
				c.post(to, "do", do).expect(t, http.StatusOK, "until you confirm")
			}
		}
		if len(seen) < 20 {
			t.Errorf("%s reached only %d pages", who.Name, len(seen))
		}
	}
	guest := r.client(apitest.Member("guests"))
	for _, page := range []string{"values/new", "values/edit?kind=set&id=shop-production&name=db:host", "sets/edit", "projects/edit", "declarations/edit"} {
		guest.get(page).expect(t, http.StatusForbidden, "!Review change")
	}
	guest.get("minions?project=billing").expect(t, http.StatusForbidden, "project billing", "!only admins")
}

func TestTheAuditTrailFindsThings(t *testing.T) {
	r := newShop(t)
	c := r.client(apitest.Admin())
	apitest.Do(r.Rig, ops.VarsetAttach, ops.AttachRequest{Name: "shop-production", Reach: model.Reach{Minions: []string{"web7"}}})
	apitest.Do(r.Rig, ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: "billing-production"}, Force: true})
	for query, texts := range map[string][]string{
		"name=HTTPS_PROXY":                {"set pillard_env:HTTPS_PROXY", "!db:host"},
		"name=api_k&events=change":        {"removed set billing-production", "<small>ledger:api_key"},
		"minion=web7":                     {"attached set shop-production", "!sent secrets"},
		"minion=web2&set=shop-production": {"sent secrets to minion web2", "db:password (set shop-production)", "!to minion web1"},
		"project=billing":                 {"created project billing", "!created project shop"},
		"until=2020-01-01T00:00":          {"No event matches"},
		"since=2020-01-01T00:00":          {"created project shop"},
	} {
		c.get("audit?"+query).expect(t, http.StatusOK, texts...)
	}
	c.get("audit?since=soon").expect(t, http.StatusUnprocessableEntity, "is not a time")

	apitest.Do(r.Rig, ops.ProjectRemove, ops.Removal{Name: "billing"})
	r.Team("billing", "new*")
	r.client(apitest.Member("billing")).get("audit").expect(t, http.StatusOK, "matching new*", "!ledger", "!db*")
}

func TestAListKeepsItsPlace(t *testing.T) {
	r := newRig(t)
	var values strings.Builder
	for i := range 101 {
		fmt.Fprintf(&values, "key%03d: 1\n", i)
	}
	apitest.Do(r.Rig, ops.Import, ops.ImportRequest{Format: "yaml", Text: ops.Input(values.String() + "other: 1\n")})
	b := r.browse(t)
	b.see("1–50 of 102", "!Previous page")
	b.fill("Search", "key")
	b.press("Filter")
	b.press("Next page", "51–100 of 101")
	b.press("Edit key077")
	b.press("Review change")
	b.press("Save", "51–100 of 101")
	b.press("Next page")
	b.press("Delete key100")
	b.press("Delete", "Removed key100", "51–100 of 100")
	b.press("Previous page", "key000")
	b.toggle("Deleted")
	b.press("Filter", "key100 Deleted", "1 in all")
	b.look("values-deleted")
	b.press("History of key100")
	b.press("Roll back to version 1")
	b.press("Roll back", "Restored version 1")
	b.press("Audit")
	b.toggle("and 94 more")
	b.see("key099")
	b.look("audit-more")
}
