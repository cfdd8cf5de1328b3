package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pillard/saltbridge/livetest"
)

type (
	files   = map[string]string
	options = livetest.Options
)

// same compares got, as JSON with sorted keys, with want.
func same(t *testing.T, got any, want string) {
	t.Helper()
	if text, err := json.Marshal(got); err != nil || string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func says(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%q is not in: %v", want, got)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestMinionsOfARealMaster(t *testing.T) {
	const secret = "s3cret-of-web1-Zq8"
	roots := livetest.Write(t, t.TempDir(), files{
		"top.sls":    "base:\n  '*': [common]\n",
		"common.sls": "db:\n  host: from-file\n  user: from-file\n  name: {{ grains['id'] }}-db\n",
	})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	d.Ctl(t, "set", "db:user", "from-root", "--root")
	d.Ctl(t, "set", "db:port", "5432", "--root", "--yaml")
	d.Ctl(t, "set", "db:port", "6432", "--minion", "web1", "--yaml")
	d.Ctl(t, "set", "role", "web", "--minion", "web1")
	d.Pipe(t, secret+"\n", "set", "db:password", "--minion", "web1", "--secret")

	m := livetest.NewMaster(t, d, options{"pillard.retry": 3})
	written := filepath.Join(t.TempDir(), "written")
	livetest.Write(t, m.States, files{
		"top.sls":   "base:\n  '*': [write]\n",
		"write.sls": written + ":\n  file.managed:\n    - contents: {{ salt['pillar.get']('db:password', 'a default') }}\n",
	})
	m.Start(t)
	m.StartMinions(t, options{"grains": options{"site": "north"}, "mine_functions": options{"grains.get": []string{"id"}}}, "web1", "db1")

	t.Run("each gets its merged, decrypted pillar", func(t *testing.T) {
		same(t, m.Reveal(t, "web1", "pillar.items"),
			`{"db":{"host":"from-file","name":"web1-db","password":"`+secret+`","port":6432,"user":"from-root"},"role":"web"}`)
		same(t, m.Reveal(t, "db1", "pillar.items"), `{"db":{"host":"from-file","name":"db1-db","port":5432,"user":"from-root"}}`)
	})

	targeting := func(t *testing.T) {
		t.Helper()
		same(t, m.Matches(t, "pillar", "role:web"), `["web1"]`)
		same(t, m.Matches(t, "pillar", "db:password:s3cret*"), `[]`)
		same(t, m.Matches(t, "grain", "site:north"), `["db1","web1"]`)
		same(t, m.Matches(t, "compound", "G@site:north and not I@role:web"), `["db1"]`)
	}
	t.Run("targeting and the mine work", func(t *testing.T) {
		targeting(t)
		same(t, m.Publish(t, "pillar", "role:web", "test.ping"), `{"web1":true}`)
		m.Publish(t, "grain", "site:north", "mine.update")
		same(t, m.Call(t, "db1", "mine.get", "*", "grains.get"), `{"db1":"db1","web1":"web1"}`)
	})

	t.Run("no file holds the secret", func(t *testing.T) {
		same(t, livetest.Holders(t, secret, d.Dir, m.Root, m.Etc), "null")
		if len(livetest.Holders(t, "web1-db", m.Root)) < 2 {
			t.Error("the search should find a plain value in the minion data cache and in the job cache")
		}
	})

	t.Run("with the daemon down", func(t *testing.T) {
		d.Stop()
		defer d.Start(t)
		says(t, m.Call(t, "web1", "state.apply"), "Pillar failed to render", "systemctl start pillard")
		if exists(written) {
			t.Error("a state ran")
		}
		// The minion still holds the secret, and nothing can mask it now.
		says(t, m.Call(t, "web1", "cmd.run", "echo "+secret), secret)
		m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True")
		targeting(t)
		same(t, livetest.Holders(t, secret, m.Root), "null")
		says(t, m.Runner(t, "jobs.list_jobs"), "cmd.run", "withheld")
	})

	t.Run("with the daemon back", func(t *testing.T) {
		m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True")
		says(t, m.Call(t, "web1", "state.apply"), "result:true")
		if text, _ := os.ReadFile(written); string(text) != secret+"\n" {
			t.Errorf("the state wrote %q", text)
		}
	})

	t.Run("a job keeps its load and its masked result", func(t *testing.T) {
		m.Call(t, "web1", "test.arg", "is "+secret+"!")
		for jid := range m.Runner(t, "jobs.list_jobs", "search_function=test.arg").(map[string]any) {
			job := m.Runner(t, "jobs.list_job", "jid='"+jid+"'").(map[string]any)
			same(t, []any{job["Target"], job["Arguments"]}, `["web1",["is *******!"]]`)
			says(t, job["Result"], "args:[is *******!]")
			return
		}
		t.Error("the job is not listed")
	})
}

func TestARestartIsRiddenOut(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	d.Ctl(t, "set", "a", "1", "--root")
	m := livetest.NewMaster(t, d, options{"pillard.retry": 60})
	same(t, m.Compile(t, "web1", nil, nil), `{"a":"1"}`)
	for _, stop := range []func(){d.Stop, d.Kill} {
		stop()
		answer := make(chan any)
		go func() {
			defer close(answer)
			answer <- m.Compile(t, "web1", nil, nil)
		}()
		select {
		case early := <-answer:
			t.Fatalf("answered without a daemon: %v", early)
		case <-time.After(500 * time.Millisecond):
		}
		d.Start(t)
		same(t, <-answer, `{"a":"1"}`)
	}
}
