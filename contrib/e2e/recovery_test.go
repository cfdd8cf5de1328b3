//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/ops"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// TestNoFailureTakesAPillarAway runs one master and its minions through each kind of failure.
func TestNoFailureTakesAPillarAway(t *testing.T) {
	const good = "b: 2\n"
	roots := livetest.Write(t, filepath.Join(t.TempDir(), "tree"), files{
		"top.sls": "base:\n  '*': [a, b]\n",
		"a.sls":   "a: 1\ndb: {password: from-the-file, host: h}\nrole: {{ grains.get('role', 'none') }}\n",
		"b.sls":   good,
	})
	source := livetest.Write(t, t.TempDir(), files{"pw": "from-the-source"})
	d := livetest.StartDaemon(t, options{
		"pillar_roots": options{"base": []string{roots}}, "refresh": options{"pause": "0s"},
		"sources": options{"local": options{"type": "file", "dir": source}},
	})
	m := livetest.NewMaster(t, d, nil)
	d.Pipe(t, "the-secret", "set", "token", "--root", "--secret")
	m.Start(t)
	m.StartMinions(t, nil, "web1")

	holds := func(t *testing.T, id string) string { return fmt.Sprint(m.Reveal(t, id, "pillar.raw")) }
	get := func(t *testing.T, id, key string) string { return fmt.Sprint(m.Reveal(t, id, "pillar.get", key)) }
	minions := func(t *testing.T) string { return d.Ctl(t, "minions", "--output", "json") }
	allCurrent := func(t *testing.T, count int) {
		livetest.WaitFor(t, "all minions to be current", func() bool { return strings.Count(minions(t), `"state": "current"`) == count })
	}
	refresh := func(t *testing.T) { m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True") }
	allCurrent(t, 1)

	t.Run("a runner and an orchestration are no minion", func(t *testing.T) {
		says(t, fmt.Sprint(m.Runner(t, "pillar.show_pillar", "web1", "role=db")), "role:db")
		m.Runner(t, "pillar.show_pillar", "mistyped")
		livetest.Write(t, m.States, files{"orch.sls": "show:\n  salt.runner:\n    - name: pillar.show_pillar\n    - minion: web1\n"})
		m.Runner(t, "state.orchestrate", "orch", "pillar={from_the_run: private}")
		explained := d.Ctl(t, "explain", "web1")
		if strings.Contains(explained, "from_the_run") || !strings.Contains(d.Ctl(t, "render", "web1"), "role: none") {
			t.Errorf("web1 is explained as:\n%s", explained)
		}
		if listed := minions(t); strings.Count(listed, `"id"`) != 1 {
			t.Errorf("the minions are %s", listed)
		}
		if sent := d.Ctl(t, "audit", "--kind", "delivery"); strings.Contains(sent, "mistyped") || strings.Contains(sent, "_master") {
			t.Errorf("the deliveries are:\n%s", sent)
		}
	})

	t.Run("Salt judges a mistake before any minion asks", func(t *testing.T) {
		for text, place := range map[string]string{"b: 2\nc: d: e\n": "b.sls:2", "b: 2\n\n{% if %}\n": "b.sls:3", "b: {{ nothing.here }}\n": "b.sls:1"} {
			livetest.Write(t, roots, files{"b.sls": text})
			livetest.WaitFor(t, "the error at "+place, func() bool {
				listed := minions(t)
				return strings.Contains(listed, `"state": "`+ops.MinionErrors) && strings.Contains(listed, place)
			})
		}
		found, _ := d.Try("", "doctor", "--salt-config", m.Etc, "--python", salttest.Python(t))
		says(t, found, "b.sls:")
		livetest.Write(t, roots, files{"b.sls": good})
		says(t, minions(t), `"state": "current"`)
	})

	t.Run("a mistake costs only its file", func(t *testing.T) {
		livetest.Write(t, roots, files{"b.sls": "b: c: d\n"})
		refresh(t)
		says(t, holds(t, "web1"), "_errors", "db:", "token:")
		livetest.Write(t, m.States, files{"nothing.sls": "nothing: test.nop\n"})
		says(t, fmt.Sprint(m.Call(t, "web1", "state.apply", "nothing")), "Pillar failed to render")
		livetest.Write(t, roots, files{"b.sls": good})
		livetest.WaitFor(t, "web1 to recover", func() bool { return get(t, "web1", "b") == "2" })
	})

	t.Run("a reference costs only its key", func(t *testing.T) {
		d.Ctl(t, "set", "db:password", "--root", "--secret", "--ref", "file://local/missing")
		refresh(t)
		if got := get(t, "web1", "db"); got != "map[host:h]" || get(t, "web1", "token") != "the-secret" {
			t.Errorf("db is %s in %s", got, holds(t, "web1"))
		}
		says(t, holds(t, "web1"), "_errors")
		d.Ctl(t, "rotate", "db:password", "--root", "--ref", "file://local/pw")
		livetest.WaitFor(t, "web1 to recover", func() bool { return get(t, "web1", "db:password") == "from-the-source" })
	})

	t.Run("a root that has vanished reaches no minion", func(t *testing.T) {
		if err := os.Rename(roots, roots+".away"); err != nil {
			t.Fatal(err)
		}
		d.Ctl(t, "set", "new", "value", "--root")
		says(t, d.Ctl(t, "status", "--output", "json"), roots+" has vanished")
		if _, err := d.Try("", "refresh"); err == nil || get(t, "web1", "a") != "1" {
			t.Errorf("refresh gave %v, and web1 holds %s", err, holds(t, "web1"))
		}
		if err := os.Rename(roots+".away", roots); err != nil {
			t.Fatal(err)
		}
		livetest.WaitFor(t, "the refresh", func() bool { return get(t, "web1", "new") == "value" })
	})

	t.Run("an outage", func(t *testing.T) {
		d.Stop()
		refresh(t)
		if get(t, "web1", "a") != "1" {
			t.Errorf("web1 holds %s", holds(t, "web1"))
		}
		m.StartMinions(t, nil, "web2")
		says(t, holds(t, "web2"), "_errors")

		d.Start(t)
		livetest.WaitFor(t, "web2 to recover", func() bool { return m.Answers(t, "web2") && get(t, "web2", "a") == "1" })
		allCurrent(t, 2)
	})
}

func TestAMinionThatStartsWhileEtcdIsAwayRecovers(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	d := livetest.StartDaemon(t, options{"etcd": options{"endpoints": []string{etcd.URL}, "timeout": "2s"}, "refresh": options{"pause": "0s"}})
	d.Ctl(t, "set", "motd", "hello")
	m := livetest.NewMaster(t, d, nil)
	m.Start(t)
	etcd.Kill()
	m.StartMinions(t, nil, "web1")
	says(t, m.Reveal(t, "web1", "pillar.raw"), "_errors")
	etcd.Restart(t)
	livetest.WaitFor(t, "web1 to recover", func() bool { return m.Reveal(t, "web1", "pillar.get", "motd") == "hello" })
}
