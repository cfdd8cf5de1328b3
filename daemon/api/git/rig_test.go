package git_test

import (
	"context"
	_ "embed"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/daemon/server"
	"pillard/saltbridge/python"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

//go:embed testdata/salt.py
var saltScript string

// The other external pillar shows what it was given.
const otherPillar = `
def ext_pillar(minion_id, pillar):
    return {"other": [list(pillar), __grains__.get("seen")], "shared": {"by": "other"}}
`

// A rig is a daemon, and real Salt with the real shim.
type rig struct {
	*apitest.Rig
	oracle *salttest.Oracle
	// cache is the master's cachedir.
	cache string
	// opts are the master's, and ours are added when pillard is in use.
	opts, ours *value.Dict
}

func newRig(t *testing.T, daemon *apitest.Rig) *rig {
	salttest.Python(t)
	socket, scratch := filepath.Join(t.TempDir(), "s"), t.TempDir()
	modules := daemon.WriteFiles("modules", map[string]string{"pillar/other.py": otherPillar})
	check(t, os.CopyFS(modules, python.Modules))
	listener, err := server.Listen(socket)
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		(&server.Server{API: daemon.API, Config: daemon.Config, Log: slog.New(slog.DiscardHandler)}).Serve(ctx, listener)
	}()
	t.Cleanup(func() { stop(); <-done })
	return &rig{Rig: daemon, oracle: salttest.Start(t, saltScript, modules, scratch, socket), cache: scratch + "/var/cache/salt/master", ours: &value.Dict{}}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dict(t testing.TB, text string) *value.Dict {
	t.Helper()
	v, err := yaml.Load(text, salttest.Budget())
	check(t, err)
	return v.(*value.Dict)
}

func (r *rig) ask(do string, request *value.Dict) value.Value {
	r.T.Helper()
	answer, err := r.oracle.Ask(value.DictOf("do", do, "opts", r.opts, "ours", r.ours, "request", request))
	check(r.T, err)
	return answer
}

// configure gives the master other options, and has the daemon fetch its remotes.
func (r *rig) configure(opts *value.Dict) remotes.Status {
	r.T.Helper()
	r.opts = opts
	r.ask("configure", &value.Dict{})
	return apitest.Do(r.Rig, ops.GitFetch, remotes.Filter{})
}

// compare fails the test unless Salt alone and pillard give the same. It returns the pillar, and whether Salt's git_pillar ran for pillard too.
func (r *rig) compare(request *value.Dict) (pillar *value.Dict, bySalt bool) {
	r.T.Helper()
	answer, _ := value.Items(r.ask("compare", request))
	want, got := answer[0].(*value.Dict), answer[1].(*value.Dict)
	if !salttest.Same(want, got) && (want.Find("_errors") < 0 || got.Find("_errors") < 0) {
		r.T.Errorf("options %s, %s\nrequest %s\n   Salt: %s\npillard: %s",
			salttest.Show(r.opts), salttest.Show(r.ours), salttest.Show(request), salttest.Show(want), salttest.Show(got))
	}
	return got, answer[2] != 0
}
