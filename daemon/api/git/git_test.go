package git_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gitpillar"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

const password = "a-deploy-token"

// served returns a daemon that serves one __env__ remote, whose root is pillar.
func served(t *testing.T, files gittest.Files) (*apitest.Rig, *gittest.Repo, ops.GitConfigureRequest) {
	r, repo := apitest.New(t), gittest.New(t)
	repo.Commit("master", files)
	remote := gitpillar.Remote{
		URL: repo.URL(), Name: "ops", Branch: "__env__", Base: "master", Root: "pillar", CacheName: "ops",
		Refspecs: []string{"+refs/heads/*:refs/remotes/origin/*"},
	}
	req := ops.GitConfigureRequest{Read: time.Now().UnixNano(), Config: remotes.Config{
		Entries: []gitpillar.Entry{{ID: "entry", Remotes: []gitpillar.Remote{remote}, CacheDir: "/cache"}},
		Access:  []remotes.Access{{URL: repo.URL(), FetchURL: repo.URL(), User: "deploy", Password: password}}, Interval: 3600,
	}}
	apitest.DoAs(r, apitest.Master(), ops.GitConfigure, req)
	apitest.Do(r, ops.GitFetch, remotes.Filter{})
	return r, repo, req
}

// refresh makes the call of a master whose minion web1 refreshes its pillar.
func refresh(r *apitest.Rig) (*value.Dict, error) {
	grains, _ := wire.Masked(value.DictOf("id", "web1"))
	raw, err := apitest.Try(r, apitest.Master(), ops.Pillar, ops.PillarRequest{
		Minion: "web1", Grains: grains, Purpose: ops.PurposeRefresh,
		Steps: []ops.Step{{Kind: ops.StepRoots}, {Kind: ops.StepGit, Entry: "entry"}, {Kind: ops.StepValues}},
	})
	if err != nil {
		return nil, err
	}
	answer, err := wire.Decode(raw, value.MaxDepth)
	return answer.(*value.Dict), err
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if text := fmt.Sprintf("%+v", got); !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
}

func mustRefresh(t *testing.T, r *apitest.Rig) string {
	t.Helper()
	answer, err := refresh(r)
	check(t, err)
	return salttest.Show(answer)
}

var site = gittest.Files{"pillar/top.sls": "{{ saltenv }}: {'*': [web]}", "pillar/web.sls": "name: web\nport: 80\n"}

func TestExplainPlanAndMinionsFollowCommits(t *testing.T) {
	r, repo, _ := served(t, site)
	contains(t, mustRefresh(t, r), `"port": 80`)
	state := func() string { return apitest.Do(r, ops.Minions, ops.MinionsRequest{}).Minions[0].State }
	explained := func() string {
		e := apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: "web1"}, Key: "port"})
		if len(e.Notes) > 0 {
			t.Errorf("notes: %v", e.Notes)
		}
		return e.Keys[0].Candidates[0].Source
	}
	contains(t, explained(), "ops@"+repo.Git("rev-parse", "master")[:10]+":pillar/web.sls:2")

	same := repo.Commit("master", gittest.Files{"README": "no pillar"})
	apitest.Do(r, ops.GitFetch, remotes.Filter{})
	contains(t, explained(), same[:10])
	contains(t, state(), ops.MinionCurrent)

	review := r.WriteFiles("review", map[string]string{"top.sls": site["pillar/top.sls"], "web.sls": "name: web\nport: 443\n"})
	plan := apitest.Do(r, ops.PlanRoots, ops.PlanRequest{Roots: map[string][]string{"": {review}}})
	if len(plan.Changed) != 1 || len(plan.Changed[0].Keys) != 1 || plan.Changed[0].Keys[0].After.V != 443 {
		t.Errorf("the plan: %+v", plan)
	}

	repo.Commit("master", gittest.Files{"pillar/web.sls": "port: 443\n"})
	apitest.Do(r, ops.GitFetch, remotes.Filter{})
	contains(t, state(), ops.MinionBehind)
	contains(t, mustRefresh(t, r), `"port": 443`)
	contains(t, state(), ops.MinionCurrent)
}

// failingSalt can't render any file that is handed back.
type failingSalt struct{}

func (failingSalt) Note(any) error { return nil }

func (failingSalt) Ask(context.Context, string, value.Value) (value.Value, error) {
	return value.DictOf("path", "/checkout", "value", value.DictOf("error", "mapping values are not allowed here")), nil
}

func TestStatsNameCommitsAndDropARepairedMistake(t *testing.T) {
	r, repo, _ := served(t, gittest.Files{"pillar/top.sls": site["pillar/top.sls"], "pillar/web.sls": "a: b: c"})
	at := "ops@" + repo.Git("rev-parse", "master")[:10]
	apitest.DoAs(r, api.Caller{Master: true, Peer: failingSalt{}}, ops.Pillar, ops.PillarRequest{
		Minion: "web1", Steps: []ops.Step{{Kind: ops.StepRoots}, {Kind: ops.StepGit, Entry: "entry"}, {Kind: ops.StepValues}},
	})
	stats := apitest.Do(r, ops.Stats, ops.None{})
	contains(t, stats.Files, at+":pillar/top.sls")
	contains(t, stats.HandBacks, at+":pillar/web.sls")
	repo.Commit("master", site)
	apitest.Do(r, ops.GitFetch, remotes.Filter{})
	if left := apitest.Do(r, ops.Stats, ops.None{}).HandBacks; len(left) > 0 {
		t.Errorf("after the repair there is still %+v", left)
	}
}

func TestAMisusedReferenceIsNamedByItsCommit(t *testing.T) {
	r, repo, _ := served(t, gittest.Files{"pillar/top.sls": site["pillar/top.sls"], "pillar/web.sls": "a: {{ salt['pillard.ref']('b') | upper }}"})
	contains(t, mustRefresh(t, r), `"ops@`+repo.Git("rev-parse", "master")[:10]+":pillar/web.sls:1: a reference")
}

func TestALinkOutOfTheRepositoryIsAnError(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside.sls")
	check(t, os.WriteFile(outside, []byte("leaked: yes"), 0o600))
	r, _, _ := served(t, gittest.Files{"pillar/top.sls": "base: {'*': [{ignore_missing: true}, web]}", "pillar/web.sls": gittest.Link(outside)})
	answer, err := refresh(r)
	shown := fmt.Sprint(salttest.Show(answer), err)
	if contains(t, shown, "leads out of the repository"); strings.Contains(shown, "leaked") {
		t.Errorf("the link was followed: %s", shown)
	}
}

func TestARemoteThatIsAwayIsReportedAndServedAfterARestart(t *testing.T) {
	r, repo, _ := served(t, site)
	check(t, os.RemoveAll(repo.Dir))
	r.Stop()
	r.Start()
	contains(t, mustRefresh(t, r), `"port": 80`)
	const cause = "does not appear to be a git repository"
	contains(t, apitest.Do(r, ops.GitFetch, remotes.Filter{}).Remotes[0].Error, cause)
	contains(t, apitest.Do(r, ops.Status, ops.None{}).Warnings, cause, " ago")
	contains(t, apitest.Do(r, ops.Diagnose, ops.None{}), cause)
	contains(t, apitest.Do(r, ops.Metrics, ops.None{}), "pillard_git_remotes_failing 1", "pillard_git_age_seconds ")
	if holders := livetest.Holders(t, password, r.Dir); len(holders) > 0 {
		t.Errorf("the password is in %v", holders)
	}
}

func TestAnEarlierReadingDoesNotReverseAnUndo(t *testing.T) {
	r, _, first := served(t, site)
	events := func() int { return len(apitest.Do(r, ops.Audit, ops.AuditRequest{Kind: model.EventChange})) }
	before := events()
	if apitest.DoAs(r, apitest.Master(), ops.GitConfigure, first); events() != before {
		t.Error("the same config was stored again")
	}
	apitest.DoAs(r, apitest.Master(), ops.GitConfigure, ops.GitConfigureRequest{Read: time.Now().UnixNano()})
	apitest.DoAs(r, apitest.Master(), ops.GitConfigure, first)
	if _, err := refresh(r); err == nil || !strings.Contains(err.Error(), "does not serve") {
		t.Errorf("after the undo: %v", err)
	}
	if failed := apitest.Do(r, ops.Status, ops.None{}).Failed; failed > 0 {
		t.Errorf("%d requests count as failed", failed)
	}
}

func TestGPGValuesInGitAreSecrets(t *testing.T) {
	const secret = "correct horse battery"
	keys := gpgtest.New(t, "future-default")
	block := func(text string) string {
		return strings.ReplaceAll("\n"+keys.Encrypt(text, "future-default"), "\n", "\n  ")
	}
	r, repo, _ := served(t, gittest.Files{"pillar/top.sls": site["pillar/top.sls"], "pillar/web.sls": "#!yaml|gpg\npassword: |" + block(secret)})
	repo.Commit("dev", gittest.Files{"pillar/web.sls": "#!yaml|gpg\npassword: |" + block("only on a branch")})
	apitest.Do(r, ops.GitFetch, remotes.Filter{})
	apitest.Do(r, ops.GPGImport, ops.GPGImportRequest{Keys: []ops.Input{ops.Input(keys.Run("", "--export-secret-keys"))}})
	contains(t, mustRefresh(t, r), secret, `"secrets": [["password"]]`)
	if shown, _ := wire.Marshal(apitest.Do(r, ops.Render, ops.MinionRequest{Minion: "web1"})); !strings.Contains(string(shown), value.Mask) {
		t.Errorf("render shows %q", shown)
	}
	data, _ := wire.Masked(value.NewList(secret, "only on a branch"))
	masked, err := wire.Decode(apitest.DoAs(r, apitest.Master(), ops.Mask, ops.Packed{Data: data}).Data, value.MaxDepth)
	if check(t, err); !value.Equal(masked, value.NewList(value.Mask, value.Mask)) {
		t.Errorf("a job's result is masked as %s", salttest.Show(masked))
	}
}

func TestHandBacksRunOnTheRequestsCommit(t *testing.T) {
	t.Parallel()
	r, repo := newRig(t, apitest.New(t)), gittest.New(t)
	repo.Commit("master", gittest.Files{
		"top.sls": "base: {'*': [py]}", "n.txt": "1", "unchanged": "as it was",
		"py.sls": "#!py\nimport os\ndef run():\n    return {'n': open(os.path.dirname(__file__) + '/n.txt').read(), 'path': __file__}\n",
	})
	opts := dict(t, fmt.Sprintf("{ext_pillar: [{git: ['master %s']}], pillar_roots: {base: []}}", repo.URL()))
	for _, n := range []string{"1", "2"} {
		repo.Commit("master", gittest.Files{"n.txt": n})
		r.configure(opts)
		r.ask("fetch", &value.Dict{})
		if pillar, bySalt := r.compare(value.DictOf("saltenv", "base")); bySalt || !strings.Contains(salttest.Show(pillar), `"n": "`+n) {
			t.Errorf("commit %s gives %s; by Salt: %v", n, salttest.Show(pillar), bySalt)
		}
	}
	if contents, _ := os.ReadDir(r.cache + "/pillard_git/files"); len(contents) != 5 {
		t.Errorf("the master holds %d contents for 4 files and one change", len(contents))
	}

	// The master's config now differs from what the daemon has, and then cannot be taken over.
	r.opts.Set("git_pillar_root", "nowhere")
	if _, bySalt := r.compare(value.DictOf("saltenv", "base")); !bySalt {
		t.Error("the daemon served an entry that has changed")
	}
	r.opts.Delete("git_pillar_root")
	r.opts.Set("pillar_source_merging_strategy", "aggregate")
	contains(t, r.configure(r.opts).Troubles(), "stays with Salt: only Salt can aggregate")
	if pillar, bySalt := r.compare(value.DictOf("saltenv", "base")); !bySalt || pillar.Len() == 0 {
		t.Errorf("an entry that stays with Salt gives %s", salttest.Show(pillar))
	}
}

// Each of these once differed from Salt.
func TestChangedGrainsAndOverrides(t *testing.T) {
	t.Parallel()
	r, repo := newRig(t, apitest.New(t, apitest.WithTree)), gittest.New(t)
	const reads = "{{ [grains.get('seen'), salt['grains.get']('seen')] | json }}"
	repo.Commit("master", gittest.Files{
		"a/top.sls": "base: {'*': [writes, reads]}", "a/reads.sls": "same_remote: " + reads,
		"a/writes.sls": "{% do grains.update({'seen': salt['grains.get']('roles')}) %}",
		"b/top.sls":    "base: {'G@seen:web': [later]}", "b/later.sls": "later_remote: " + reads,
	})
	roots := r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [own]}", "own.sls": "list: [own]"})
	git := fmt.Sprintf("{git: [{'master %s': [{name: a}, {root: a}]}, {'master %[1]s': [{name: b}, {root: b}]}]}", repo.URL())
	r.ours = value.DictOf("pillard.renders", "master")
	r.configure(dict(t, fmt.Sprintf("{ext_pillar: [%s, {other: {}}], pillar_roots: {base: [%s]}}", git, roots)))
	pillar, _ := r.compare(value.DictOf("saltenv", "base"))
	contains(t, salttest.Show(pillar), `"later_remote": [["web"], ["web"]]`)

	r.configure(dict(t, fmt.Sprintf("{ext_pillar: [%s], pillar_roots: {base: [%s]}, ext_pillar_first: true, pillar_source_merging_strategy: list}", git, roots)))
	r.compare(value.DictOf("saltenv", "base", "pillar_override", dict(t, "list: [1]")))
}
