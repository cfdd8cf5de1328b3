//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

func TestTakingOverGitPillar(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	push := func(port int) string {
		return repo.Commit("master", gittest.Files{
			"top.sls": "base: {'*': [web]}", "web.sls": fmt.Sprintf("port: %d\necho: {{ salt['test.echo']('by Salt') }}\n", port),
		})
	}
	push(1)
	d := livetest.StartDaemon(t, nil)
	m := livetest.NewMaster(t, nil, livetest.Options{
		"git_pillar_provider": "gitpython", "git_pillar_update_interval": 3600,
		"ext_pillar": []any{livetest.Options{"git": []string{"master " + repo.URL()}}},
	})
	m.Start(t)
	m.StartMinions(t, nil, "web1")
	has := func(what, got string, wants ...string) {
		t.Helper()
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Fatalf("%s lacks %q: %s", what, want, got)
			}
		}
	}
	pillar := func() string { return fmt.Sprint(m.Reveal(t, "web1", "pillar.items")) }
	restart := func() {
		m.Stop()
		m.Reread()
		m.Start(t)
		livetest.WaitFor(t, "the minion's return", func() bool { return m.Answers(t, "web1") })
	}

	commit := push(2)
	d.Ctl(t, "setup", "--take-over", "--python", salttest.Python(t), "--salt-config", m.Etc, "--yes")
	has("git status", d.Ctl(t, "git", "status"), commit[:10])
	restart()
	has("the pillar", pillar(), "port:2", "echo:by Salt")

	// This leaves Salt's own copy behind, so only pillard can give the new value.
	commit = push(3)
	has("git fetch", d.Ctl(t, "git", "fetch"), commit[:10])
	has("the pillar", pillar(), "port:3")
	has("explain", d.Ctl(t, "explain", "web1"), commit[:10]+":web.sls:1", "by Salt")

	push(4)
	has("git_pillar.update", fmt.Sprint(m.Runner(t, "git_pillar.update")), repo.URL()+":true")
	has("the pillar", pillar(), "port:4")
	has("doctor", d.Ctl(t, "doctor", "--python", salttest.Python(t), "--salt-config", m.Etc), "ok")
	has("verify", d.Ctl(t, "verify", "--python", salttest.Python(t), "--salt-config", m.Etc), "web1")

	d.Ctl(t, "setup", "--undo", "--salt-config", m.Etc, "--yes")
	has("the pillar before a restart", pillar(), "port:4")
	if copies, _ := filepath.Glob(filepath.Join(d.Dir, "*", "git", "*.git")); len(copies) > 0 || strings.Contains(d.Ctl(t, "status"), repo.URL()) {
		t.Errorf("the daemon kept the remote: %v", copies)
	}
}
