package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// newShop returns a small fleet with some of everything.
func newShop(t *testing.T) *rig {
	r := newRig(t, apitest.WithTree, func(c *config.Config) { c.Refresh.Values = false })
	r.WriteFiles("pillar", map[string]string{
		"top.sls":    "base:\n  '*': [common]\n  'web*': [nginx]\n  'db*': [postgres]\n",
		"common.sls": "timezone: UTC\ndb:\n  host: localhost\n  port: 5432\nusers:\n  deploy:\n    shell: /bin/bash\n    groups: [www-data, adm]\n",
		"nginx.sls":  "nginx:\n  workers: 2\n  server_name: {{ grains.id }}\n", "postgres.sls": "postgres:\n  version: 17\n",
	})
	r.Team("shop", "web*", model.Write, model.Run)
	r.Team("billing", "db*", model.Write)
	shop := r.Varset("shop-production", "shop", false, model.Reach{Projects: []string{"shop"}})
	billing := r.Varset("billing-production", "billing", true, model.Reach{Projects: []string{"billing"}})
	for _, v := range []struct {
		req         ops.SetRequest
		description string
	}{
		{apitest.Plain(model.Root(), "ntp:servers", "[0.pool.ntp.org, 1.pool.ntp.org]"), ""},
		{apitest.Plain(shop, "db:host", "db1.example.com"), "The primary database"},
		{apitest.Secret(shop, "db:password", canary+"-db"), ""},
		{apitest.Plain(shop, "nginx:workers", "4"), ""},
		{apitest.Plain(shop, "pillard_env:HTTPS_PROXY", "http://proxy.example.com:3128"), ""},
		{apitest.Plain(model.OnMinion("web1"), "nginx:workers", "16"), "It has more cores"},
		{apitest.Secret(billing, "ledger:api_key", canary+"-ledger"), "For the payment gateway"},
	} {
		v.req.Description = &v.description
		apitest.Do(r.Rig, ops.Set, v.req)
	}
	r.meet("web1", "web2", "web3", "db1")
	apitest.Do(r.Rig, ops.Minions, ops.MinionsRequest{}) // This stores them now, and not within two seconds.
	return r
}

func (r *rig) browse(t *testing.T) *browser {
	b := newBrowser(t)
	b.open(r.link(apitest.Admin()), "Stored values")
	return b
}

// stored fails unless a record has a value, written as JSON.
func (r *rig) stored(target model.Target, name, want string) {
	r.T.Helper()
	if got := apitest.Do(r.Rig, ops.Get, apitest.At(target, name)).Value.String(); got != want {
		r.T.Fatalf("%s is %.200s; want %.200s", name, got, want)
	}
}

// delivered fails unless the master gets a text in a minion's pillar.
func (r *rig) delivered(minion, text string) {
	r.T.Helper()
	if got := r.Ask(ops.PillarRequest{Minion: minion}); !strings.Contains(got.Pillar, text) {
		r.T.Fatalf("%s got %v; want %s in it", minion, got, text)
	}
}

func TestEmptyScreens(t *testing.T) {
	r := newRig(t)
	b := newBrowser(t)
	link := r.link(apitest.Admin())
	b.open(link, "No values yet")
	if strings.Contains(b.location(), link[strings.Index(link, "#")+1:]) {
		t.Error("the link's token is still in the address")
	}
	b.look("empty-values")

	// The first stop of the keyboard skips the navigation, without leaving the page.
	b.keys(kb.Tab + kb.Enter + kb.Tab)
	if got := run(b, chromedp.Evaluate[string](`document.activeElement.innerText`)); got != "Add value" {
		t.Errorf("after the skip link comes %q", got)
	}
	for _, screen := range [][2]string{
		{"Minions", "No minions yet"}, {"Sets", "No sets yet"}, {"Projects", "No projects yet"}, {"Declarations", "No declarations yet"},
		{"Tasks", "No templates yet"}, {"Health", "No requests in the last hour"}, {"Audit", "logged in to the web interface"}, {"admin", "This browser"},
	} {
		b.press(screen[0], screen[1])
		b.look("empty-" + strings.ToLower(screen[0]))
	}
	before := b.location()
	b.press("Sign out", "pillarctl ui")
	b.look("login")
	b.open(before, "pillarctl ui")
	b.open(link, "This link has been used")
}

func TestValues(t *testing.T) {
	r := newShop(t)
	b := r.browse(t)
	shop := model.InSet("shop-production")
	b.see("db1.example.com", "db:password Secret *******", "!Edit db:password", "!History of db:password")
	b.look("values")

	b.fill("Search", "WORK")
	b.press("Filter", "nginx:workers", "Minion web1", "!db:host")
	b.fill("Target", "Set", "Its name", "shop-production")
	b.press("Filter", "nginx:workers", "!Minion web1")
	b.fill("Environment", "staging")
	b.press("Filter", "No value matches")
	b.press("Clear", "db:host")

	b.press("Add value")
	b.fill("Name", "app:limits", "Target", "Set", "Set name", "shop-production", "Value", "cpu: [2\nram: 4", "Format", "YAML", "Description", "Per process")
	b.press("Review change", "line 2")
	b.holds("Name", "app:limits", "Set name", "shop-production", "Value", "cpu: [2\nram: 4", "Format", "yaml", "Description", "Per process")
	b.look("value-error")
	b.fill("Value", "cpu: 2\nram: 4")
	b.press("Review change", "3 minions will change", "web1 web2 web3", "1 unchanged", "!db1")
	b.press("Back to the form")
	b.holds("Value", "cpu: 2\nram: 4", "Description", "Per process")
	b.press("Review change")
	b.press("Save", "Set app:limits on set shop-production")
	r.delivered("web2", `"limits": {"cpu": 2, "ram": 4}`)

	// web1 has its own value, so this change passes it by.
	b.press("Edit nginx:workers")
	b.fill("Value", "8")
	b.press("Review change", "2 minions will change", "web2 web3", "4 int 8 int")
	b.look("review")
	r.stored(shop, "nginx:workers", "4")
	b.press("Save", "version 2")

	b.press("Edit nginx:workers")
	apitest.DoAs(r.Rig, apitest.Member("shop"), ops.Set, apitest.Plain(shop, "nginx:workers", "6"))
	b.fill("Value", "12")
	b.press("Review change", "Nothing was saved", "!version 2 was expected", "shop changed this", "value 8 int 6 int")
	b.holds("Value", "12")
	b.press("Review change")
	b.press("Save", "version 4")

	b.press("History of nginx:workers", "Version 4 Current", "Version 1")
	b.look("history")
	b.press("Roll back to version 1", "2 minions will change")
	b.press("Roll back", "Restored version 1")
	r.stored(shop, "nginx:workers", "4")

	b.press("Values")
	b.press("Delete db:host", "3 minions will change", "db1.example.com localhost")
	b.press("Delete", "Removed db:host")
	b.press("See its history", "Deleted")
	b.press("Roll back to version 1")
	b.press("Roll back")
	r.stored(shop, "db:host", `"db1.example.com"`)

	// A browser sends each line break as CRLF.
	b.press("Values")
	b.press("Add value")
	b.fill("Name", "motd", "Target", "All minions", "Value", "\n one\n\ntwo \n")
	b.press("Review change", "4 minions will change")
	b.press("Save")
	b.press("Edit motd")
	b.fill("Description", "Shown at login")
	b.press("Review change", "No known minion will change")
	b.press("Save", "Shown at login")
	r.stored(model.Root(), "motd", `"\n one\n\ntwo \n"`)
}

func TestSecrets(t *testing.T) {
	r := newShop(t)
	b := r.browse(t)
	b.press("Add value")
	b.toggle("Secret")
	b.fill("Name", "tls::key", "Target", "Minion", "Minion ID", "web2", "Value", canary+"-1\nline 2\n", "Description", "For nginx")
	b.press("Review change", "has an empty part", "Enter the secret again")
	b.holds("Name", "tls::key", "Minion ID", "web2", "Value", "", "Description", "For nginx")
	b.look("secret-error")
	b.fill("Name", "tls:key", "Value", canary+"-1\nline 2\n")
	b.press("Review change", "1 minion will change", "*******")
	b.press("Back to the form", "Enter the secret again")
	b.fill("Value", canary+"-2\nline 2\n")
	b.press("Review change")
	b.press("Save", "tls:key Secret")
	r.delivered("web2", `"`+canary+`-2\nline 2\n"`)

	file := filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(file, []byte(canary+"-3\r\nkept\n"), 0o600))
	b.press("Rotate tls:key", "!Write-only")
	b.look("rotate")
	run(b, chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	b.press("Review change", "1 minion will change")
	b.press("Save", "Rotated tls:key")
	r.delivered("web2", `"`+canary+`-3\r\nkept\n"`)

	b.press("Rotate tls:key")
	b.toggle("Generated")
	b.fill("Length", "40")
	b.toggle("Ephemeral")
	b.fill("Lifetime", "2h")
	b.press("Review change")
	b.press("Save", "Secret Generated Ephemeral")
	if got := apitest.Do(r.Rig, ops.Get, apitest.At(model.OnMinion("web2"), "tls:key")); got.Recipe.Length != 40 || got.Expires == nil {
		t.Errorf("the secret is %+v", got.SecretState)
	}
	b.press("Delete tls:key", "can't be brought back")
	b.press("Delete", "Removed tls:key", "!See its history")
}

func TestMinion(t *testing.T) {
	r := newShop(t)
	b := r.browse(t)
	b.press("Minions", "db1", "web3")
	b.look("minions")
	b.fill("Search", "EB1")
	b.press("Filter", "!web3")
	b.press("web1", "timezone UTC", "common.sls:1", "password *******", "Set shop-production", "!Overridden")
	b.toggle("workers")
	b.see("8minion Wins 16 int nginx:workers on Minion web1", "5project's set Overridden 4", "2SLS files Overridden 2 int")
	if text := b.text(); strings.Index(text, "Wins") > strings.Index(text, "Overridden") {
		t.Errorf("the winner is not on top:\n%s", text)
	}
	b.look("minion")
	b.fill("Key", "ngnx")
	b.press("Show", "Did you mean nginx?")
	b.fill("Key", "nginx")
	b.press("Show", "server_name web1", "!timezone")
}

func TestSetsProjectsAndDeclarations(t *testing.T) {
	r := newShop(t)
	r.meet("cache1", "cache2")
	b := r.browse(t)
	b.press("Projects")
	b.press("Create project")
	b.fill("Name", "the cache", "Minion IDs", "cache*\n\n  redis*  \n", "Description", "Redis and Varnish")
	b.press("Review change", "can't name a project")
	b.look("project-form")
	b.fill("Name", "cache")
	b.press("Review change")
	b.press("Save", "matching cache* redis*")
	b.fill("Team", "platform")
	b.toggle("Write values")
	b.press("Add rights")
	b.press("Save", "platform Read Write")

	b.press("Declare key")
	b.toggle("Required")
	b.fill("Key", "redis:memory", "JSON Schema", "type: integer")
	b.press("Review change", "2 will get errors", "cache1 cache2")
	b.look("review-errors")
	b.press("Back to the form")
	b.toggle("Has a default")
	b.fill("Default", "512", "Format", "YAML")
	b.look("declaration-form")
	b.press("Review change", "2 minions will change", "!get errors")
	b.press("Save", "redis:memory Required Project cache 512 int")
	b.look("declarations")
	b.press("Edit redis:memory")
	b.press("Review change", "No known minion will change")

	b.press("Sets")
	b.press("Create set")
	b.fill("Name", "cache-large", "Owner", "Project cache")
	b.look("set-form")
	b.press("Create set", "Owner: Project cache", "Nothing yet")
	b.look("empty-set")
	b.press("Add value")
	b.fill("Name", "redis:memory", "Value", "4096", "Format", "YAML")
	b.press("Review change", "reaches no minion until it is attached.", "!pillarctl")
	b.press("Save")
	b.press("cache-large")
	b.fill("Attach to", "Minions", "Minion IDs", "web1")
	b.press("Attach", "can't be attached to minion web1")
	b.holds("Minion IDs", "web1")
	b.fill("Attach to", "A project")
	b.press("Attach", "2 minions will change", "512 int 4096 int")
	b.press("Attach", "Attached set cache-large to project cache")
	r.delivered("cache2", `"memory": 4096`)
	b.press("Edit set")
	b.toggle("Priority")
	b.press("Review change")
	b.press("Save", "cache-large Priority")
	b.look("set")
	b.press("Sets", "cache-large Priority Project cache")
	b.look("sets")
	b.press("Projects", "platform")
	b.look("projects")
	b.press("cache", "cache-large", "redis:memory")
	b.look("project")
	b.press("Delete project", "is used by set cache-large")
	b.press("Remove platform", "No team has rights here")

	b.press("cache-large")
	b.press("Detach from cache", "2 minions will change")
	b.press("Detach", "Nothing yet")
	b.press("Delete set", "for good")
	b.press("Delete", "Removed set cache-large")
	b.press("Declarations")
	b.press("Delete redis:memory")
	b.press("Delete", "No declarations yet")
	b.press("Projects")
	b.press("cache")
	b.press("Delete project")
	b.press("Delete", "Removed project cache")
}

func TestMarkupStaysText(t *testing.T) {
	const (
		markup = `"'></textarea></code><marquee>x</marquee><img src=x onerror=alert(1)>{{.}}&amp;#/../%2e`
		minion = "web" + markup
	)
	r := newShop(t)
	r.meet(minion)
	b := r.browse(t)
	b.press("Add value")
	long := strings.Repeat("W", 300)
	b.fill("Name", markup+":", "Target", "Minion", "Minion ID", minion, "Value", markup+long, "Description", markup+long)
	b.press("Review change", "has an empty part")
	b.holds("Minion ID", minion, "Value", markup+long, "Description", markup+long)
	b.fill("Name", markup)
	b.press("Review change", "Add "+markup, minion)
	b.look("markup-review")
	b.press("Save", "Minion "+minion)
	b.look("markup-values")
	b.press("Edit "+markup, minion)
	b.holds("Value", markup+long)
	b.press("Cancel")
	b.press("History of "+markup, markup+long)
	b.press(minion, markup)
	b.toggle(markup)
	b.look("markup-minion")
	b.press("Minions", minion)
	b.press("Audit", fmt.Sprintf("set %s on minion %s", markup, minion))
	b.look("markup-audit")
	b.press("Projects")
	b.press("shop")
	b.fill("Team", markup)
	b.press("Add rights")
	b.press("Save", markup+" Read")
	b.press("Remove "+markup, "Took all rights")
	b.press("Values")
	b.fill("Search", markup)
	b.press("Filter", minion, "!db:host")
	b.press("Delete " + markup)
	b.press("Delete", "Removed "+markup)
}
