//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

func TestTakingOverGitPillar(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	push := func(port int) string {
		return repo.Commit("master", gittest.Files{
			"top.sls": "base: {'*': [web, os]}", "os.sls": "os: {{ grains.os }}",
			"web.sls": fmt.Sprintf("port: %d\necho: {{ salt['test.cross_test']('test.echo', ['by Salt']) }}\n", port),
		})[:10]
	}
	push(1)
	d := livetest.StartDaemon(t, nil)
	m := livetest.NewMaster(t, nil, livetest.Options{
		"git_pillar_update_interval": 3600,
		"ext_pillar":                 []any{livetest.Options{"git": []string{"master " + repo.URL()}}},
	})
	livetest.Write(t, m.Root, map[string]string{"etc/salt/pki/master/minions/web1": "a key", "var/cache/salt/master/proc/.keep": ""})
	has := func(what, got string, wants ...string) {
		t.Helper()
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Fatalf("%s lacks %q: %s", what, want, got)
			}
		}
	}
	pillar := func() string {
		return fmt.Sprint(m.Compile(t, "web1", livetest.Options{"grains": livetest.Options{"id": "web1", "os": "Debian"}, "clean_cache": true}, nil))
	}
	has("Salt's own pillar", fmt.Sprint(m.Compile(t, "web1", nil, livetest.Options{"minion_data_cache": false})), "port:1")

	// Salt's copy is now behind, and os.sls fails for want of cached grains. Neither may stop the take-over.
	commit := push(2)
	setup := ctl(d, nil, "--socket", d.Socket, "setup", "--take-over", "--python", salttest.Python(t), "--salt-config", m.Etc, "--yes")
	has("setup", setup, "no grains cached", "test.cross_test", "exit 0")
	has("git status", d.Ctl(t, "git", "status"), commit)
	m.Reread()
	has("git_pillar.update", fmt.Sprint(m.Runner(t, "git_pillar.update")), repo.URL()+":<nil>")

	// This leaves Salt's own copy behind, so only pillard can give the new value.
	commit = push(3)
	has("git fetch", d.Ctl(t, "git", "fetch"), commit)
	has("the pillar", pillar(), "port:3", "echo:by Salt")
	commit = push(4)
	has("git_pillar.update", fmt.Sprint(m.Runner(t, "git_pillar.update")), repo.URL()+":true")
	has("the pillar", pillar(), "port:4")

	m.Start(t)
	has("explain", d.Ctl(t, "explain", "web1"), commit+":web.sls:1", "by Salt")

	d.Ctl(t, "setup", "--undo", "--salt-config", m.Etc, "--yes")
	has("the pillar before a restart", pillar(), "port:4")
	if copies, _ := filepath.Glob(filepath.Join(d.Dir, "state", "git", "*.git")); len(copies) > 0 || strings.Contains(d.Ctl(t, "status"), repo.URL()) {
		t.Errorf("the daemon kept the remote: %v", copies)
	}
}

func TestWhatTheRootsBuildFromGitsSecretsIsSecret(t *testing.T) {
	t.Parallel()
	const secret, encoded = "from/git secret", "from/git%20secret"
	home, repo := gpgtest.New(t, curve), gittest.New(t)
	repo.Commit("master", gittest.Files{"top.sls": "base: {'*': [db]}", "db.sls": gpgFile("password", "", home.Encrypt(secret, curve))})
	s := newOldMaster(t, options{
		"ext_pillar_first": true, "gpg_keydir": home.Dir, "ext_pillar": []any{options{"git": []string{"master " + repo.URL()}}},
	})
	livetest.Write(t, s.m.Pillars, files{
		"web.sls": "role: web\ndsn: 'db://app:{{ pillar.password }}@db'\nurl: 'db://app:{{ pillar.password | urlencode }}@db'\n",
	})
	s.must("setup", "--take-over")
	s.restart()
	says(t, s.m.Compile(t, "web1", nil, nil), "dsn:db://app:"+secret, "url:db://app:"+encoded)
	says(t, cached(t, s.m, "web1"), "role:web", "dsn:*******", "url:db://app:*******@db")
	says(t, s.d.Ctl(t, "render", "web1"), "role: web", "dsn: '*******'")
	for _, form := range []string{secret, encoded} {
		same(t, livetest.Holders(t, form, s.m.Root, s.d.Dir), "null")
	}
}
