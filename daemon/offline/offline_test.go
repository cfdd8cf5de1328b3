package offline_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/offline"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](d *value.Dict, name string) T {
	v, _ := d.Get(name)
	typed, _ := v.(T)
	return typed
}

// export returns the fleet file of a daemon.
func export(t testing.TB, r *apitest.Rig) []byte {
	t.Helper()
	// This stores the minions that have asked.
	apitest.Do(r, ops.Minions, ops.MinionsRequest{Limit: 1})
	apitest.Do(r, ops.Audit, ops.AuditRequest{Limit: 1})
	view := r.Store.Last()
	master, err := pillar.StoredMaster(view)
	check(t, err)
	var text bytes.Buffer
	exporter := offline.Exporter{Mask: func([]byte) ([]byte, error) { return nil, nil }}
	check(t, exporter.Export(&text, view, master, r.Config.PillarRoots))
	return text.Bytes()
}

func open(t testing.TB, fleetFile []byte, dir string) *offline.Site {
	t.Helper()
	fleet, err := offline.ReadFleet(fleetFile)
	check(t, err)
	site, err := offline.Open(fleet, map[string][]string{"": {dir}})
	check(t, err)
	return site
}

// A master is the cases of one tree that have the same options.
type master struct {
	opts  *value.Dict
	cases []*value.Dict
}

func mastersOf(t testing.TB, dir string) (all []master) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "cases.json"))
	check(t, err)
	cases, err := pyjson.Load(string(text), salttest.Budget())
	check(t, err)
	for _, item := range cases.(*value.List).Items {
		c := item.(*value.Dict)
		if last := len(all) - 1; last >= 0 && salttest.Same(all[last].opts, get[*value.Dict](c, "opts")) {
			all[last].cases = append(all[last].cases, c)
		} else {
			all = append(all, master{get[*value.Dict](c, "opts"), []*value.Dict{c}})
		}
	}
	return all
}

// start gives a daemon the master's roots, below dir.
func (m master) start(t testing.TB, dir string) *apitest.Rig {
	return apitest.New(t, func(c *config.Config) {
		for name, paths := range cmp.Or(get[*value.Dict](m.opts, "pillar_roots"), value.DictOf("base", value.NewList("pillar"))).All() {
			env := sls.Env{Name: name.(string)}
			for _, path := range paths.(*value.List).Items {
				env.Paths = append(env.Paths, filepath.Join(dir, path.(string)))
			}
			c.PillarRoots = append(c.PillarRoots, env)
		}
	})
}

// ask makes the request of a case, as the shim would, and returns the minion's ID.
func (m master) ask(r *apitest.Rig, c *value.Dict) string {
	id, env := get[string](c, "minion_id"), get[string](c, "pillarenv")
	options, grains := m.opts.Clone(), get[*value.Dict](c, "grains").Clone()
	options.Delete("pillar_roots")
	options.Set("release", value.NewList(3008, 4))
	options.Set("has_pillar_data", true)
	options.Set("timelib", true)
	options.Set("pillarenv", env)
	grains.Set("id", id)
	_, _ = api.Call(r.T.Context(), r.API, apitest.Master(), ops.Pillar, ops.PillarRequest{Minion: id, Env: env, Purpose: ops.PurposeRefresh, Grains: r.Pack(grains), Options: r.Pack(options)})
	return id
}

func asJSON(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	check(t, err)
	return string(text)
}

// storeValues gives a minion a value in every kind of layer.
func storeValues(r *apitest.Rig, id string) {
	r.Team("all", "*")
	set := r.Varset("shared", "all", true, model.Reach{Projects: []string{"all"}})
	apitest.Do(r, ops.Set, apitest.Plain(model.Root(), "stored:odd", "{80: 1.0, b: !!binary aGk=}"))
	apitest.Do(r, ops.Set, apitest.Plain(set, "stored:list", `[1, "x", null, {"value": 2}]`))
	apitest.Do(r, ops.Set, apitest.Secret(model.OnMinion(id), "stored:password", "hunter2-hunter2"))
}

// The checkout is a copy in another place, as it is in CI.
func TestOfflineAnswersAreTheDaemons(t *testing.T) {
	compared := 0
	for _, dir := range salttest.Trees(t) {
		checkout := t.TempDir()
		check(t, os.CopyFS(checkout, os.DirFS(dir)))
		for _, m := range mastersOf(t, dir) {
			r := m.start(t, dir)
			storeValues(r, get[string](m.cases[0], "minion_id"))
			roots := map[string][]string{}
			for _, env := range r.Config.PillarRoots {
				for _, path := range env.Paths {
					roots[env.Name] = append(roots[env.Name], checkout+strings.TrimPrefix(path, dir))
				}
			}
			for _, c := range m.cases {
				req := ops.MinionRequest{Minion: m.ask(r, c)}
				want, wantErr := apitest.Try(r, apitest.Admin(), ops.Render, req)
				text := export(t, r)
				fleet, err := offline.ReadFleet(text)
				check(t, err)
				site, err := offline.Open(fleet, roots)
				check(t, err)
				subject, _, err := site.Subject(t.Context(), req, true)
				check(t, err)
				got, gotErr := subject.Pillar()
				if (gotErr != nil) != (wantErr != nil) || asJSON(t, got) != asJSON(t, want) || bytes.Contains(text, []byte("hunter2")) {
					t.Errorf("%s, %s:\noffline: %v %v\n daemon: %v %v", dir, req.Minion, got, gotErr, want, wantErr)
				}
				if wantErr != nil {
					continue
				}
				explained, err := subject.Explanation("", nil)
				check(t, err)
				daemons := apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: req})
				if got, want := strings.ReplaceAll(asJSON(t, explained), checkout, dir), asJSON(t, daemons); got != want {
					t.Errorf("%s, %s:\noffline: %s\n daemon: %s", dir, req.Minion, got, want)
				}
				compared++
			}
			r.Stop()
		}
	}
	if t.Log("compared", compared); compared < len(salttest.Trees(t)) {
		t.Errorf("only %d minions had a pillar to compare", compared)
	}
}

func TestAFleetFileIsReadAsPeopleSaveIt(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	dir := r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'G@os:Débian': [a]}", "a.sls": "a: 1"})
	r.Ask(ops.PillarRequest{Minion: "web1", Grains: r.Pack(value.DictOf("os", "Débian"))})
	clean := string(export(t, r))
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean), strings.ReplaceAll(clean, `,"`, `, "`)} {
		subject, _, err := open(t, []byte(text), dir).Subject(t.Context(), ops.MinionRequest{Minion: "web1"}, false)
		check(t, err)
		if got, err := subject.Pillar(); got.String() != `{"a": 1}` {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "no header", "a: 1": "line 1", clean[:strings.LastIndex(clean, "{")]: "cut short", clean[:len(clean)-20]: "line 2",
		strings.Replace(clean, `"format":1`, `"format":2`, 1): "format 2",
	} {
		if _, err := offline.ReadFleet([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", text, err, want)
		}
	}
}

func FuzzReadFleet(f *testing.F) {
	f.Add(`{"pillard_fleet":{"format":1,"roots":[{"env":"base","paths":["/r"]}]},"value":{}}
{"minion":"a","value":{"id":"a"}}
{"project":{"name":"p","match":["a*"]}}
{"declaration":{"name":"d","default":{}},"value":1}
{"record":{"target":{"kind":"root"},"env":"base","name":"k"},"msgpack":"AQ=="}
{"end":true}`)
	f.Fuzz(func(t *testing.T, text string) {
		fleet, err := offline.ReadFleet([]byte(text))
		if err != nil {
			return
		}
		for _, m := range fleet.Minions {
			if fleet.Index.Stack(resolve.Scope{Minion: m.ID}).Resolve(resolve.Input{Base: &sls.Result{Pillar: &value.Dict{}}}).Pillar == nil {
				t.Fatalf("%s has no pillar", m.ID)
			}
		}
	})
}
