//go:build long

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/livetest"
)

func TestThePipelineOfTheManualRuns(t *testing.T) {
	t.Parallel()
	gittest.Need(t, "curl")
	gittest.Need(t, "jq")
	address, page := livetest.FreeAddress(t), readPage(t, "automation.md")
	r := newReader(t, t.TempDir(), options{"web": options{"listen": address}})
	r.follow(t, page)
	m := livetest.NewMaster(t, r.d, nil)
	livetest.Write(t, m.States, files{"app/deploy.sls": "deploy {{ pillar.version }}: test.succeed_with_changes"})
	m.Start(t)
	m.StartMinions(t, nil, "shop1")

	script := "set -e\nsed -i s/db1/db2/ store.yaml\nexport no_proxy='*' PILLARD_TOKEN=$(pillarctl token create ci --team shop-devs)\n"
	for _, found := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		script += strings.ReplaceAll(found[1], "https://salt.example.com:8443", "http://"+address)
	}
	out, code := r.run(t, script)
	if code != 0 {
		t.Fatalf("the pipeline exits with %d:\n%s", code, out)
	}
	says(t, out, "applied the file, with 1 change", "deploy 1.4", "the store already matches the file", `"author":"token:ci"`)
}

func TestTheGitPageOfTheManualRuns(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	const top = "base: {'*': [web]}"
	repo.Commit("master", files{"pillar/top.sls": top, "pillar/web.sls": "port: 80"})
	r := newReader(t, livetest.Write(t, t.TempDir(), files{"srv/review/pillar/top.sls": top, "srv/review/pillar/web.sls": "port: 8080"}), nil)
	r.addMaster(t, options{"git_pillar_root": "pillar", "ext_pillar": []any{options{"git": []string{"master " + repo.URL()}}}})
	r.shownAs = []string{repo.URL(), "git@git.example.com:ops/pillar.git"}
	r.run(t, "systemctl restart salt-master")
	if r.follow(t, readPage(t, "git.md")) == 0 {
		t.Error("the page has no transcript")
	}
}
