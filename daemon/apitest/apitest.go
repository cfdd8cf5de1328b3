// Package apitest runs the API in a test's own process, on a real store.
package apitest

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Rig is one API, with all its files under Dir.
type Rig struct {
	T      testing.TB
	Dir    string
	Config *config.Config
	Store  *store.Store
	API    *api.API
}

// Admin returns a caller that is an admin and nothing else.
func Admin() api.Caller { return api.Caller{Name: "admin", Admin: true} }

// Master returns a caller that is the master and nothing else.
func Master() api.Caller { return api.Caller{Name: "salt", Master: true} }

// Member returns a caller that is in one group, and named after it.
func Member(group string) api.Caller { return api.Caller{Name: group, Groups: []string{group}} }

// WithTree gives the config one pillar root, which WriteFiles fills.
func WithTree(c *config.Config) {
	c.PillarRoots = config.Roots{sls.Env{Name: model.BaseEnv, Paths: []string{filepath.Join(filepath.Dir(c.StateDir), "pillar")}}}
}

// New starts an API that is closed when the test ends. In the second round of etcdtest.BothModes it has etcd.
func New(t testing.TB, configure ...func(*config.Config)) *Rig {
	t.Helper()
	r := &Rig{T: t, Dir: t.TempDir(), Config: config.Default()}
	r.Config.StateDir, r.Config.KeyFile = filepath.Join(r.Dir, "state"), filepath.Join(r.Dir, "kek")
	r.Config.Etcd = etcdtest.Config(t)
	for _, change := range configure {
		change(r.Config)
	}
	r.Start()
	t.Cleanup(r.Stop)
	return r
}

// Start opens the store and the API, after Stop.
func (r *Rig) Start() {
	r.T.Helper()
	var err error
	log := slog.New(slog.NewTextHandler(r.T.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	if r.Store, err = store.Join(r.T.Context(), r.Config, log, "test"); err != nil {
		r.T.Fatal(err)
	}
	r.API = api.New(r.Config, r.Store, log, "test")
}

// Stop closes the API and the store, if they are open.
func (r *Rig) Stop() {
	if r.API == nil {
		return
	}
	r.API.Close()
	if err := r.Store.Close(); err != nil {
		r.T.Error(err)
	}
	r.API = nil
}

// WriteFiles writes files into a directory under Dir, and returns the directory. WithTree's is "pillar".
func (r *Rig) WriteFiles(directory string, files map[string]string) string {
	r.T.Helper()
	for name, text := range files {
		path := filepath.Join(r.Dir, directory, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			r.T.Fatal(err)
		}
	}
	return filepath.Join(r.Dir, directory)
}

// Try runs an operation as a caller.
func Try[Req, Res any](r *Rig, who api.Caller, op ops.Op[Req, Res], req Req) (Res, error) {
	return api.Call(r.T.Context(), r.API, who, op, req)
}

// DoAs is Try for an operation that must succeed.
func DoAs[Req, Res any](r *Rig, who api.Caller, op ops.Op[Req, Res], req Req) Res {
	r.T.Helper()
	res, err := Try(r, who, op, req)
	if err != nil {
		r.T.Fatalf("%s as %s: %v", op, who.Name, err)
	}
	return res
}

// Do is DoAs for an admin.
func Do[Req, Res any](r *Rig, op ops.Op[Req, Res], req Req) Res {
	r.T.Helper()
	return DoAs(r, Admin(), op, req)
}

// Refused fails the test unless an admin's operation gives an error with a code and a text.
func Refused[Req, Res any](r *Rig, op ops.Op[Req, Res], req Req, code errs.Code, text string) {
	r.T.Helper()
	_, err := Try(r, Admin(), op, req)
	if err == nil {
		r.T.Fatalf("%s succeeded; want the error %q", op, text)
	}
	if got := errs.From(err); got.Code != code || !strings.Contains(got.Report(""), text) {
		r.T.Fatalf("%s gave %s%s; want %s with %q", op, got.Code, got.Report(""), code, text)
	}
}

// At returns the address of a record in the base environment.
func At(target model.Target, name string) ops.Address {
	return ops.Address{Name: name, Place: ops.Place{Target: target}}
}

// Plain returns the request that sets a value, written as YAML.
func Plain(target model.Target, name, yaml string) ops.SetRequest {
	return ops.SetRequest{RecordRequest: ops.RecordRequest{Address: At(target, name)}, Text: ops.Input(yaml), Format: "yaml"}
}

// Secret returns the request that sets or rotates a secret string.
func Secret(target model.Target, name, text string) ops.SetRequest {
	return ops.SetRequest{RecordRequest: ops.RecordRequest{Address: At(target, name)}, Text: ops.Input(text), Secret: true}
}

// An Answer is what the shim gets, each part as one line of JSON.
type Answer struct{ Pillar, Secrets, Errors string }

// Ask makes the master's request. Grains default to the minion's ID alone.
func (r *Rig) Ask(req ops.PillarRequest) Answer {
	r.T.Helper()
	if req.Grains == nil {
		req.Grains = r.Pack(value.DictOf("id", req.Minion))
	}
	v, err := wire.Decode(DoAs(r, Master(), ops.Pillar, req), value.MaxDepth)
	if err != nil {
		r.T.Fatal(err)
	}
	part := func(key string) string {
		item, _ := v.(*value.Dict).Get(key)
		return pyjson.Line(item)
	}
	return Answer{part("pillar"), part("secrets"), part("errors")}
}

// Pack returns a value as the shim sends it.
func (r *Rig) Pack(v value.Value) ops.Input {
	r.T.Helper()
	data, err := wire.Masked(v)
	if err != nil {
		r.T.Fatal(err)
	}
	return data
}

// Mask returns a job's text as the master would cache it.
func (r *Rig) Mask(text string) string {
	r.T.Helper()
	masked := DoAs(r, Master(), ops.Mask, ops.Packed{Data: r.Pack(text)}).Data
	if len(masked) > 0 {
		if err := wire.Unmarshal(wire.Raw(masked), &text); err != nil {
			r.T.Fatal(err)
		}
	}
	return text
}

// Expect fails the test unless the master gets this pillar, as one line of JSON, for a minion.
func (r *Rig) Expect(minion, pillar string) {
	r.T.Helper()
	if got := r.Ask(ops.PillarRequest{Minion: minion}); got.Pillar != pillar || got.Errors != "[]" {
		r.T.Fatalf("%s got %s with errors %s; want %s", minion, got.Pillar, got.Errors, pillar)
	}
}

// Team makes a project of one glob, and gives a group of the same name rights in it.
func (r *Rig) Team(project, glob string, rights ...model.Right) {
	r.T.Helper()
	Do(r, ops.ProjectCreate, ops.ProjectRequest{Name: project, Match: []string{glob}})
	Do(r, ops.ProjectGrant, ops.GrantRequest{Project: project, Group: project, Rights: append(rights, model.Read)})
}

// Varset makes a set, and attaches it unless reach is empty.
func (r *Rig) Varset(name, owner string, priority bool, reach model.Reach) model.Target {
	r.T.Helper()
	Do(r, ops.VarsetCreate, ops.VarsetRequest{Name: name, Project: owner, Priority: &priority})
	if !reach.Empty() {
		Do(r, ops.VarsetAttach, ops.AttachRequest{Name: name, Reach: reach})
	}
	return model.InSet(name)
}
