package pillar_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// tree is an sls.Tree with one environment.
type tree struct{ files fstest.MapFS }

func (*tree) Envs() []sls.Env     { return []sls.Env{{Name: "base", Paths: []string{"/pillar"}}} }
func (t *tree) Open(string) fs.FS { return t.files }
func (*tree) Generation() uint64  { return 1 }

func snapshot(namesAndTexts ...string) pillar.Snapshot {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return pillar.SnapshotOf(&tree{files})
}

func record(target model.Target, name string, v value.Value) *model.Record {
	return &model.Record{Address: model.Address{Target: target, Env: model.BaseEnv, Name: name}, Value: model.Held{V: v}}
}

func reference(target model.Target, name string) *model.Record {
	r := record(target, name, value.Conceal(nil))
	r.Ref = "vault://v/" + name
	return r
}

func stored(t *testing.T, records ...*model.Record) *resolve.Index {
	t.Helper()
	view, err := store.InMemory(func(tx *store.Tx) {
		store.Declarations().Put(tx, &model.Declaration{Name: "port", Default: &model.Held{V: 80}}, "", "port")
		for _, r := range records {
			store.Records().Put(tx, r, r.Key()...)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return resolve.NewIndex(view, nil)
}

func inClear(v value.Value) string {
	packed, _, _ := wire.Revealed(v)
	v, _ = wire.Decode(packed, value.MaxDepth)
	return pyjson.Line(v)
}

// render returns the pillar of web1 as JSON, and its errors.
func render(t *testing.T, files pillar.Snapshot, values *resolve.Index, req pillar.Request) (text, errors string) {
	t.Helper()
	req.Minion = "web1"
	res, err := pillar.New(config.Default().Limits).Render(t.Context(), files, values, req)
	if err != nil {
		return "", err.Error()
	}
	outcome := res.Merge()
	if explained, _ := res.Explain(""); inClear(explained.Pillar) != inClear(outcome.Pillar) {
		t.Errorf("Explain gives %s, and Merge %s", pyjson.Line(explained.Pillar), pyjson.Line(outcome.Pillar))
	}
	return inClear(outcome.Pillar), strings.Join(outcome.Errors, "; ")
}

func TestStepsChooseWhatIsAdded(t *testing.T) {
	files, values := snapshot("top.sls", "base: {'*': [a]}", "a.sls", "a: file\nb: file"), stored(t, record(model.Root(), "b", "stored"))
	soFar, _ := wire.Masked(value.DictOf("b", "so far"))
	for _, c := range []struct{ steps, want, refusal string }{
		{"", `{"a": "file", "b": "stored", "port": 80}`, ""},
		{"roots values", `{"a": "file", "b": "stored", "port": 80}`, ""},
		{"roots", `{"a": "file", "b": "file"}`, ""},
		{"values", `{"b": "stored", "port": 80}`, ""},
		{"values roots", "", "out of order"},
		{"roots roots", "", "out of order"},
		{"other", "", "unknown"},
	} {
		var req pillar.Request
		for kind := range strings.FieldsSeq(c.steps) {
			req.Steps = append(req.Steps, ops.Step{Kind: kind})
		}
		if c.steps == "values" {
			req.Pillar = soFar
		}
		if got, errors := render(t, files, values, req); got != c.want || !strings.Contains(errors, c.refusal) || c.refusal == "" && errors != "" {
			t.Errorf("the steps %q gave %s with errors %q", c.steps, got, errors)
		}
	}
}

func TestTheMastersOptionsApplyWithoutAMaster(t *testing.T) {
	files := snapshot("first.sls", "base: {'N@webs': [a, b]}", "a.sls", "l: [1]", "b.sls", "l: [2]")
	options, err := wire.Masked(value.DictOf("release", value.NewList(3006, 0), "state_top", "first.sls", "pillar_merge_lists", true, "nodegroups", value.DictOf("webs", "web*")))
	master := model.Master{Options: options}
	if got, errors := render(t, files, nil, pillar.Request{Master: master}); got != `{"l": [1, 2]}` || errors != "" || err != nil {
		t.Errorf("got %s with errors %q, %v", got, errors, err)
	}
}

func TestAFileWithErrorsCostsItsOwnKeysAndTheDefaults(t *testing.T) {
	files := snapshot("top.sls", "base: {'*': [a, missing]}", "a.sls", "schedule: {job: 1}")
	got, errors := render(t, files, stored(t, record(model.Root(), "b", value.Conceal("secret"))), pillar.Request{})
	if got != `{"schedule": {"job": 1}, "b": "secret"}` || !strings.Contains(errors, "'missing'") {
		t.Errorf("got %s with errors %q", got, errors)
	}
}

func TestAValueThatCannotBeFetchedCostsItsOwnKey(t *testing.T) {
	root, web1 := model.Root(), model.OnMinion("web1")
	files := snapshot("top.sls", "base: {'*': [a]}", "a.sls", "db: {password: old, host: h}\nport: 1")
	for _, c := range []struct {
		want    string
		records []*model.Record
	}{
		{`{"db": {"host": "h"}, "port": 1}`, []*model.Record{reference(root, "db:password")}},
		{`{"db": {"host": "h"}, "port": 1}`, []*model.Record{record(root, "db:password", "lower"), reference(web1, "db:password")}},
		{`{"db": {"password": "old", "host": "h"}}`, []*model.Record{reference(root, "port")}},
		{`{"port": 1}`, []*model.Record{reference(root, "db")}},
		{`{"db": {"user": "u"}, "port": 1}`, []*model.Record{reference(root, "db"), record(web1, "db:user", "u")}},
		{`{"db": {"password": "old", "host": "h"}, "port": 1, "new": {}}`, []*model.Record{reference(root, "new:key")}},
		{`{"db": {"host": "h", "user": "u"}, "port": 1}`, []*model.Record{
			record(root, "db", value.Conceal(value.DictOf("user", "u", "password", "lower"))), reference(web1, "db:password"),
		}},
	} {
		down := func(*model.Record) (value.Value, error) { return nil, errors.New("the source is down") }
		if got, errors := render(t, files, stored(t, c.records...), pillar.Request{Fetch: down}); got != c.want || errors != "the source is down" {
			t.Errorf("got %s with errors %q, want %s", got, errors, c.want)
		}
	}
}
