//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/ops"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

func TestARealMinionGetsADSNAndASecretOfItsOwn(t *testing.T) {
	t.Parallel()
	d, _ := referringDaemon(t)
	d.Ctl(t, "varset", "create", "backup")
	d.Ctl(t, "varset", "attach", "backup", "--all")
	d.Ctl(t, "set", "key", "--set", "backup", "--secret", "--generate", "--per-minion")
	m := livetest.NewMaster(t, d, nil)
	m.Start(t)
	m.StartMinions(t, nil, "web1")
	holds := func(key string) any { return m.Reveal(t, "web1", "pillar.get", key) }
	revealed := func(id string) string {
		return strings.TrimSpace(d.Ctl(t, "reveal", "key", "--minion", id, "--reason", "a test"))
	}
	first := revealed("web1")
	if holds("dsn") != wantDSN || holds("key") != first {
		t.Fatalf("the minion holds %v and %v", holds("dsn"), holds("key"))
	}
	if leaks := livetest.Holders(t, "p%40ss", m.Root); len(leaks) > 0 {
		t.Errorf("the password is in %v", leaks)
	}

	// The set is attached to no one, and its minion is refreshed all the same.
	d.Pipe(t, "second", "rotate", "db:password", "--set", "dbs")
	livetest.WaitFor(t, "the new password", func() bool { return holds("dsn") == "postgres://shop:second@db1/shop" })
	d.Ctl(t, "rotate", "key", "--set", "backup", "--minion", "web1")
	second := revealed("web1")
	livetest.WaitFor(t, "the minion's new key", func() bool { return second != first && holds("key") == second })

	// Another key is put under the ID while the master is down.
	m.Stop()
	pki := filepath.Join(m.Root, "etc/salt/pki/master")
	other, err := os.ReadFile(filepath.Join(pki, "master.pub"))
	if err != nil {
		t.Fatal(err)
	}
	livetest.Write(t, pki, files{"minions/web1": string(other), "minions/old1": string(other)})
	m.Start(t)
	livetest.WaitFor(t, "another secret for the ID", func() bool { return revealed("web1") != second })

	// No machine has this key, so nothing is accepted again after it is deleted.
	d.Pipe(t, "by its ID", "set", "own", "--minion", "old1", "--secret")
	before := revealed("old1")
	m.Eval(t, "__import__('salt.key').key.get_key(opts).delete_key('old1')")
	livetest.WaitFor(t, "doctor to list what is left", func() bool {
		var found []ops.Finding
		ask(t, d, string(ops.Diagnose), ops.None{}, &found)
		return strings.Contains(fmt.Sprint(found), "the secret own is left for the deleted minion old1")
	})
	if revealed("old1") == before {
		t.Error("the ID's next host would get the deleted minion's secret")
	}
}

func TestReferencesInGit(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	tree := gittest.Files{"top.sls": "base: {'*': [app, db]}", "app.sls": "#!jinja|yamlex\n" + dsnFile, "db.sls": "db: {host: db1}\ntoken: in-git\n"}
	repo.Commit("master", gittest.Files{"top.sls": "base: {'*': [db]}", "db.sls": tree["db.sls"]})
	d := livetest.StartDaemon(t, nil)
	d.Ctl(t, "varset", "create", "dbs")
	d.Pipe(t, hardWord, "set", "db:password", "--set", "dbs", "--secret")
	m := livetest.NewMaster(t, nil, options{"ext_pillar": []any{options{"git": []string{"master " + repo.URL()}}}})
	m.Start(t)
	m.StartMinions(t, nil, "web1")
	m.Runner(t, "git_pillar.update")
	d.Ctl(t, "setup", "--take-over", "--python", salttest.Python(t), "--salt-config", m.Etc, "--yes")
	m.Reread()

	// The secret is adopted in a working copy, and the proof runs on the commit.
	copied := filepath.Join(livetest.Write(t, t.TempDir(), files{"db.sls": tree["db.sls"]}), "db.sls")
	m.Compile(t, "web1", nil, nil)
	says(t, d.Ctl(t, "adopt", copied, "--key", "token", "--set", "dbs", "--output", "json"), "same pillar as before (1 compared)", `--set dbs"`)
	edited, err := os.ReadFile(copied)
	if err != nil {
		t.Fatal(err)
	}
	tree["db.sls"] = string(edited)
	repo.Commit("master", tree)
	d.Ctl(t, "git", "fetch")
	m.Runner(t, "git_pillar.update")
	for name, opts := range map[string]options{"by pillard": nil, "by Salt": {"pillard.git": false}} {
		if got := m.Compile(t, "web1", nil, opts); got["dsn"] != wantDSN || got["token"] != "in-git" {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if _, err := d.Try("", "rm", "token", "--set", "dbs"); err == nil || !strings.Contains(err.Error(), ":db.sls:2") {
		t.Errorf("rm gave %v", err)
	}

	// What the minion got from an earlier commit no longer counts.
	m.Compile(t, "web1", nil, nil)
	tree["db.sls"] = "db: {host: db1}"
	repo.Commit("master", tree)
	d.Ctl(t, "git", "fetch")
	d.Ctl(t, "rm", "token", "--set", "dbs")
}
