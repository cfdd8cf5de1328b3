package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

const (
	dsnFile  = `dsn: postgres://shop:{{ salt['pillard.ref']('db:password', set='dbs', urlencode=True) }}@{{ salt['pillard.ref']('db:host') }}/shop`
	hardWord = `p@ss "word" #1`
	wantDSN  = "postgres://shop:p%40ss%20%22word%22%20%231@db1/shop"
)

// referringDaemon serves a tree whose file app has a DSN, from a stored password and the host in the file db.
func referringDaemon(t *testing.T) (d *livetest.Daemon, roots string) {
	roots = livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [app, db]}", "app.sls": dsnFile, "db.sls": "db: {host: db1}"})
	d = livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	d.Ctl(t, "varset", "create", "dbs")
	d.Pipe(t, hardWord, "set", "db:password", "--set", "dbs", "--secret")
	return d, roots
}

func TestReferencesOnEachPath(t *testing.T) {
	t.Parallel()
	d, roots := referringDaemon(t)
	m := livetest.NewMaster(t, d, nil)
	ours, other, own := options{"pillard": options{}}, options{"cmd_yaml": "echo 'other: 1'"}, options{"base": []string{roots}}
	load := options{"grains": options{"id": "web1"}}
	for name, app := range map[string]string{
		"in Go":                dsnFile,
		"with a call":          "{% do salt['cmd.run']('true') %}" + dsnFile,
		"a file handed back":   "#!jinja|yamlex\n" + dsnFile,
		"the tree handed back": "{% do pillar.update(x=1) %}{% do pillar.pop('x') %}{% do grains.pop('id') %}" + dsnFile,
	} {
		livetest.Write(t, roots, files{"app.sls": app})
		for path, opts := range map[string]options{
			"one call":                nil,
			"plain":                   {"pillard.fast": false},
			"two calls":               {"ext_pillar": []options{{"pillard": "roots"}, other, ours}},
			"Salt renders":            {"pillard.renders": "master", "pillard.fast": false, "pillar_roots": own},
			"Salt renders afterwards": {"pillard.renders": false, "pillar_roots": own, "ext_pillar_first": true},
		} {
			if got := m.Compile(t, "web1", load, opts); got["dsn"] != wantDSN || got["_errors"] != nil {
				t.Errorf("%s, %s: got %v", name, path, got)
			}
			livetest.Write(t, roots, files{"db.sls": "db: {}"})
			got := m.Compile(t, "web1", load, opts)
			if place := fmt.Sprintf("app.sls:%d: the reference to db:host", 1+strings.Count(app, "\n")); got["dsn"] != nil || !strings.Contains(fmt.Sprint(got["_errors"]), place) {
				t.Errorf("%s, %s, without the host: got %v", name, path, got)
			}
			livetest.Write(t, roots, files{"db.sls": "db: {host: db1}"})
		}
	}
	livetest.Write(t, m.Root, files{"etc/salt/pki/master/minions/web1": "a key"})
	livetest.Write(t, roots, files{"app.sls": dsnFile})
	d.Ctl(t, "verify", "--salt-config", m.Etc, "--python", salttest.Python(t))
	says(t, d.Ctl(t, "setup", "--undo", "--salt-config", m.Etc, "--yes", "--output", "json"), "can't render salt['pillard.ref']", filepath.Join(roots, "app.sls"))
}

func TestReferencesOffline(t *testing.T) {
	t.Parallel()
	d, roots := referringDaemon(t)
	sent(t, d, "web1")
	fleet := filepath.Join(t.TempDir(), "fleet")
	d.Ctl(t, "minions", "export", fleet)
	d.Stop()
	livetest.Write(t, roots, files{"db.sls": "db: {host: db1}\nat: {{ salt['pillard.ref']('db:host') }}:5432"})
	for _, more := range [][]string{nil, {"--fleet", fleet}} {
		says(t, d.Ctl(t, append([]string{"render", "web1", "--roots", roots, "--output", "json"}, more...)...), `"dsn": "*******"`, `"at": "db1:5432"`)
	}
	livetest.Write(t, roots, files{"db.sls": "db: {}"})
	if out, err := d.Try("", "lint", roots, "--fleet", fleet); err == nil || !strings.Contains(out, "app.sls:1") || !strings.Contains(out, "the reference to db:host") {
		t.Errorf("lint gave %s, %v", out, err)
	}
}

func TestAdoptingAGPGSecret(t *testing.T) {
	t.Parallel()
	home := gpgtest.New(t, "future-default")
	d, roots := referringDaemon(t)
	d.Ctl(t, "gpg", "import", "--homedir", home.Dir)
	const rest = "  # The port is the usual one.\r\n  port: 5432\r\n"
	message := strings.ReplaceAll(strings.TrimSpace(home.Encrypt(hardWord, "future-default")), "\n", "\r\n    ")
	livetest.Write(t, roots, files{"db.sls": "#!yaml|gpg\r\ndb:\r\n  host: db1\r\n  admin: |\r\n    " + message + "\r\n" + rest})
	path, before := filepath.Join(roots, "db.sls"), sent(t, d, "web1")
	if err := os.Chmod(path, 0o640); err != nil {
		t.Fatal(err)
	}

	says(t, d.Ctl(t, "adopt", path), "db:admin", "GPG")
	says(t, d.Ctl(t, "adopt", path, "--key", "db:admin", "--set", "dbs", "--output", "json"), "same pillar as before (1 compared)", "git history", "pillarctl rotate db:admin --set dbs")
	text, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	if string(text) != "#!jinja|yaml|gpg\r\ndb:\r\n  host: db1\r\n  admin: {{ salt['pillard.ref']('db:admin', set='dbs') }}\r\n"+rest || info.Mode() != 0o640 {
		t.Errorf("the file has the mode %v, and holds %q", info.Mode(), text)
	}
	if after := sent(t, d, "web1"); after != before {
		t.Errorf("the pillar was %s, and is %s", before, after)
	}
	if got := d.Ctl(t, "reveal", "db:admin", "--minion", "web1", "--reason", "a test"); got != hardWord+"\n" {
		t.Errorf("reveal printed %q", got)
	}
	says(t, d.Ctl(t, "audit"), "revealed db:admin of minion web1, with the reason: a test")
	says(t, d.Ctl(t, "explain", "web1", "dsn"), "refers to db:password in set dbs, from db:password on set dbs", "refers to db:host, from "+path+":3")
}
