package web_test

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/daemon/tokens"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gitpillar"
)

func TestGitRemotesAndTokens(t *testing.T) {
	r, repo := newShop(t), gittest.New(t)
	repo.Commit("master", gittest.Files{"top.sls": "base: {}"})
	b := r.browse(t)
	b.press("Git", "No git remotes")
	remote := gitpillar.Remote{URL: repo.URL(), Name: "ops", Branch: "master", Base: "master", CacheName: "ops", Refspecs: []string{"+refs/heads/*:refs/remotes/origin/*"}}
	apitest.DoAs(r.Rig, apitest.Master(), ops.GitConfigure, ops.GitConfigureRequest{Read: time.Now().UnixNano(), Config: remotes.Config{
		Entries: []gitpillar.Entry{{ID: "entry", Remotes: []gitpillar.Remote{remote}, CacheDir: "/cache"}},
		Access:  []remotes.Access{{URL: repo.URL(), FetchURL: repo.URL(), User: "deploy", Password: canary}}, Interval: 3600,
	}})
	apitest.Do(r.Rig, ops.GitFetch, remotes.Filter{})
	b.press("Git", repo.URL())
	commit := repo.Commit("master", gittest.Files{"top.sls": "base: {'*': []}"})
	b.press("Fetch now", "Fetched 1 remote, 1 with new commits", commit[:12])
	must(t, os.RemoveAll(repo.Dir))
	b.press("Fetch now", "could not be fetched", "Failing", commit[:12])
	b.look("git")

	b.press("Tokens", "No tokens yet")
	b.fill("Name", "ci", "Team", "shop", "Days", "30")
	b.toggle("Read-only")
	b.press("Create token", "Created token ci", "team shop, read-only")
	b.look("tokens")
	b.focus("input", "Copy it now")
	token := run(b, chromedp.Evaluate[string](`document.activeElement.value`))
	if who, err := tokens.Caller(t.Context(), r.API.Gate, token); err != nil || who.Admin || !slices.Equal(who.Groups, []string{"shop"}) {
		t.Errorf("the token acts for %+v: %v", who, err)
	}
	r.client(apitest.Admin()).get("tokens").expect(t, http.StatusOK, "ci", "!"+token)
	r.client(apitest.Member("shop")).get("tokens").expect(t, http.StatusForbidden)
	b.press("Delete ci", "token ci", "team shop, read-only")
	b.press("Delete", "No tokens yet")
}

func TestASecretForEachMinion(t *testing.T) {
	r := newShop(t)
	b := r.browse(t)
	b.press("Add value")
	b.toggle("Secret")
	b.toggle("Generated")
	b.toggle("One for each minion")
	b.fill("Name", "key", "Target", "Set", "Set name", "shop-production")
	b.look("per-minion-form")
	b.press("Review change", "per minion")
	b.press("Save", "Per minion")
	b.look("per-minion")
	c := r.client(apitest.Admin())
	const page = "values/edit?kind=set&id=shop-production&name=key"
	c.get(page).expect(t, http.StatusOK, `value="generate" checked`, "!Typed or uploaded")
	c.save(page, "version", "1", "source", "generate")
	if got := apitest.Do(r.Rig, ops.Get, apitest.At(model.InSet("shop-production"), "key")); !got.PerMinion || got.Version != 2 {
		t.Errorf("the secret is %+v", got)
	}
}

func TestAMinionsPageFollowsReferences(t *testing.T) {
	r := newShop(t)
	r.WriteFiles("pillar", map[string]string{
		"top.sls": "base: {'*': [app]}",
		"app.sls": "dsn: postgres://shop:{{ salt['pillard.ref']('db:password', set='shop-production') }}@{{ salt['pillard.ref']('db:host') }}/shop\n",
	})
	b := r.browse(t)
	b.press("Minions")
	b.press("web1", "dsn")
	b.toggle("dsn")
	b.see("Uses db:password, from db:password on set shop-production", "Uses db:host")
	b.look("minion-references")
	b.press("Sets")
	b.press("shop-production")
	b.press("Delete set", "is referred to in", "app.sls:1", "!--force")
	b.look("set-referred")
}

func TestQueryWhereAndChanges(t *testing.T) {
	r := newShop(t)
	r.Ask(ops.PillarRequest{Minion: "web2", Purpose: ops.PurposeRefresh})
	b := r.browse(t)
	b.press("Query", "Name a key")
	b.fill("Key", "nginx:workers")
	b.press("Show", "4 int 2 web2 web3", "16 int 1 web1", "Not set 1 db1")
	b.look("query")
	b.press("See what sets it", "nginx.sls:2", "nginx:workers on minion web1", "3 minions")
	b.look("where")
	b.fill("Key or file", "postgres.sls")
	b.press("Show", "goes to 1 minion db1")

	apitest.Do(r.Rig, ops.Set, apitest.Plain(model.OnMinion("web2"), "nginx:workers", "32"))
	r.Ask(ops.PillarRequest{Minion: "web2", Purpose: ops.PurposeRefresh})
	apitest.Do(r.Rig, ops.Changes, ops.ChangesRequest{Minion: "web2"})
	apitest.Do(r.Rig, ops.Rotate, apitest.Secret(model.InSet("shop-production"), "db:password", canary+"-new"))
	b.press("Minions")
	b.press("web2")
	b.press("Its changes", "Pending", "db:password", "nginx:workers on minion web2")
	b.look("changes")

	team := r.client(apitest.Member("billing"))
	team.get("query?key=db:host").expect(t, http.StatusOK, "db1", "!web1", "!db1.example.com")
	team.get("query/where?name=ntp").expect(t, http.StatusOK, "ntp:servers", "!values/history")
	team.get("minions/changes?id=web2").expect(t, http.StatusForbidden)
}
