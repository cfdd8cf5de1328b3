package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

var (
	root = model.Root()
	web1 = model.OnMinion("web1")
)

// shown returns all that a caller can get out of a result.
func shown(t *testing.T, result any) string {
	t.Helper()
	text, err := json.Marshal(result)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := wire.Marshal(result)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s %s %+v", text, packed, result)
}

func mustHave(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from: %s", want, text)
		}
	}
}

func mustLack(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, not := range unwanted {
		if strings.Contains(text, not) {
			t.Errorf("%q is in: %s", not, text)
		}
	}
}

func dry(req ops.SetRequest) ops.SetRequest {
	req.DryRun = true
	return req
}

func inEnv(env string, req ops.SetRequest) ops.SetRequest {
	req.Env = env
	return req
}

func TestStoredValuesMergeOverTheFiles(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "z: 1\ndb: {host: file, port: 1, pool: [1, 2]}\nports: {80: http}"})
	apitest.Do(r, ops.Set, apitest.Plain(root, "db", "{host: root, pool: [3], user: u}"))
	apitest.Do(r, ops.Set, apitest.Plain(root, "ports:80", "www"))
	apitest.Do(r, ops.Set, apitest.Plain(web1, "db:host", "minion"))
	apitest.Do(r, ops.Set, apitest.Secret(web1, "db:password", "pw"))
	r.Expect("web1", `{"z": 1, "db": {"host": "minion", "port": 1, "pool": [3], "user": "u", "password": "pw"}, "ports": {"80": "www"}}`)
	r.Expect("web2", `{"z": 1, "db": {"host": "root", "port": 1, "pool": [3], "user": "u"}, "ports": {"80": "www"}}`)
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}).Secrets; got != `[["db", "password"]]` {
		t.Errorf("the secret paths are %s", got)
	}
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a, missing]}"})
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}); !strings.Contains(got.Pillar, `"z": 1, "db": {"host": "minion"`) || !strings.Contains(got.Errors, "missing") {
		t.Errorf("a failed pillar is %+v", got)
	}
}

func TestEnvironments(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Set, inEnv("*", apitest.Plain(root, "a", "{x: any, y: any, z: any}")))
	apitest.Do(r, ops.Set, apitest.Plain(root, "a:x", "base"))
	apitest.Do(r, ops.Set, inEnv("dev", apitest.Plain(root, "a", "{y: dev, z: dev}")))
	apitest.Do(r, ops.Set, inEnv("*", apitest.Plain(web1, "a:z", "minion")))
	for env, want := range map[string]string{"": `"base", "y": "any"`, "base": `"base", "y": "any"`, "dev": `"any", "y": "dev"`, "base\x00a:x": `"any", "y": "any"`} {
		if got := r.Ask(ops.PillarRequest{Minion: "web1", Env: env}).Pillar; got != `{"a": {"x": `+want+`, "z": "minion"}}` {
			t.Errorf("in %q: %s", env, got)
		}
	}
}

func TestASecretReachesOnlyTheMaster(t *testing.T) {
	r := apitest.New(t)
	r.Expect("web1", "{}")
	structured := apitest.Secret(web1, "keys", `{"canary-key": "canary-value"}`)
	structured.Format = "json"
	at := apitest.At(web1, "pw")
	minion := ops.MinionRequest{Minion: "web1"}
	results := []any{
		apitest.Do(r, ops.Set, dry(structured)),
		apitest.Do(r, ops.Set, structured),
		apitest.Do(r, ops.Set, apitest.Plain(web1, "pw", "canary-plain")).Summary,
		apitest.Do(r, ops.Set, apitest.Plain(web1, "pw", "canary-older")).Summary,
		apitest.Do(r, ops.Seal, ops.RecordRequest{Address: at}),
		apitest.Do(r, ops.Rotate, apitest.Secret(web1, "pw", "canary-new")),
		apitest.Do(r, ops.Set, apitest.Plain(web1, "keys:public", "1")),
		apitest.Do(r, ops.Remove, ops.RecordRequest{Address: at, Write: ops.Write{DryRun: true}}),
	}
	r.Expect("web1", `{"keys": {"canary-key": "canary-value", "public": 1}, "pw": "canary-new"}`)
	results = append(results,
		apitest.Do(r, ops.Get, at), apitest.Do(r, ops.History, at), apitest.Do(r, ops.List, ops.ListRequest{}),
		apitest.Do(r, ops.Export, ops.ExportRequest{Place: at.Place}), apitest.Do(r, ops.Audit, ops.AuditRequest{}),
		apitest.Do(r, ops.Render, minion), apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: minion}),
		apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: minion, Key: "keys:canary-key"}),
	)
	mustLack(t, shown(t, results), "canary")
	mustHave(t, shown(t, results), value.Mask)
	mustLack(t, fmt.Sprintf("%v %#v", structured, structured), "canary", "0x63")

	apitest.Refused(r, ops.Set, apitest.Plain(web1, "pw", "x"), errs.Conflict, "pillarctl rotate pw --minion web1")
	apitest.Refused(r, ops.Set, apitest.Secret(web1, "pw", "x"), errs.Conflict, "can't be edited")
	apitest.Refused(r, ops.Rollback, ops.RollbackRequest{RecordRequest: ops.RecordRequest{Address: at}, To: 1}, errs.Conflict, "can't be edited")
	apitest.Refused(r, ops.Import, ops.ImportRequest{Place: at.Place, Format: "yaml", Text: ops.Input("pw: x")}, errs.Conflict, "can't be edited")
	apitest.Refused(r, ops.Set, apitest.Secret(model.Target{}, "new", "x"), errs.Invalid, "must name its target")
	apitest.Refused(r, ops.Set, apitest.Secret(root, "new", ""), errs.Invalid, "is empty")
}

func TestRotationIsNeverSilent(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Set, apitest.Secret(web1, "pw", "same"))
	r.Ask(ops.PillarRequest{Minion: "web1"})
	right, wrong := apitest.Do(r, ops.Rotate, dry(apitest.Secret(web1, "pw", "same"))), apitest.Do(r, ops.Rotate, dry(apitest.Secret(web1, "pw", "guess")))
	if a, b := fmt.Sprint(right.Notes, len(right.Plan.Changed)), fmt.Sprint(wrong.Notes, len(wrong.Plan.Changed)); a != b {
		t.Errorf("a dry run tells a right guess from a wrong one: %s, %s", a, b)
	}
	if change := apitest.Do(r, ops.Rotate, apitest.Secret(web1, "pw", "same")); change.Version != 2 || !strings.Contains(fmt.Sprint(change.Notes), "the same") {
		t.Errorf("got %+v", change)
	}
	apitest.Do(r, ops.Set, apitest.Plain(web1, "plain", "1"))
	apitest.Refused(r, ops.Rotate, apitest.Secret(web1, "plain", "x"), errs.Invalid, "not a secret")
	apitest.Refused(r, ops.Rotate, apitest.Secret(web1, "pww", "x"), errs.NotFound, "did you mean pw?")
}

func TestHistoryRollbackAndExpectedVersions(t *testing.T) {
	r := apitest.New(t, func(c *config.Config) { c.Limits.History = 3 })
	record := ops.RecordRequest{Address: apitest.At(root, "a")}
	for n := 1; n <= 6; n++ {
		req := apitest.Plain(root, "a", fmt.Sprint(n*10))
		req.IfVersion = new(n - 1)
		apitest.Do(r, ops.Set, req)
		apitest.Refused(r, ops.Set, req, errs.Conflict, fmt.Sprintf("is at version %d", n))
	}
	if again := apitest.Do(r, ops.Set, apitest.Plain(root, "a", "60")); again.Changed || again.Version != 6 {
		t.Errorf("the same value again gave %+v", again)
	}
	apitest.Refused(r, ops.Rollback, ops.RollbackRequest{RecordRequest: record, To: 2}, errs.NotFound, "no such version")
	apitest.Do(r, ops.Rollback, ops.RollbackRequest{RecordRequest: record, To: 3})
	r.Expect("web1", `{"a": 30}`)
	apitest.Do(r, ops.Remove, record)
	r.Expect("web1", `{}`)
	r.Stop()
	r.Start()
	apitest.Do(r, ops.Rollback, ops.RollbackRequest{RecordRequest: record})
	var versions []string
	for _, v := range apitest.Do(r, ops.History, record.Address) {
		versions = append(versions, fmt.Sprint(v.Version, "=", v.Value))
	}
	if got := strings.Join(versions, " "); got != "9=30 8=null 7=30 6=60 5=50" {
		t.Error(got)
	}
}

func TestBadWritesAreRefusedByCause(t *testing.T) {
	r := apitest.New(t)
	for want, req := range map[string]ops.SetRequest{
		"empty part":           apitest.Plain(root, "a::b", "1"),
		"name is empty":        apitest.Plain(root, "", "1"),
		"can't be shown":       apitest.Plain(root, "a\x1b[2J", "1"),
		"with a space":         apitest.Plain(root, "a ", "1"),
		"_errors is reserved":  apitest.Plain(root, "_errors", "1"),
		"is a pattern":         apitest.Plain(model.OnMinion("web*"), "a", "1"),
		"must be a string":     apitest.Plain(root, "pillard_env:A", "1"),
		"can't name an":        apitest.Plain(root, "pillard_env:A:B", "x"),
		"a: line ":             apitest.Plain(root, "a", "{"),
		"can't be edited by h": apitest.Plain(model.Target{Kind: model.KindTask, ID: "x"}, "a", "1"),
	} {
		apitest.Refused(r, ops.Set, req, errs.Invalid, want)
	}
	apitest.Refused(r, ops.Set, apitest.Secret(root, "a", strings.Repeat("x", 4<<20+1)), errs.TooLarge, "value_bytes")
	apitest.Refused(r, ops.Set, apitest.Plain(root, strings.Repeat("a:", 200)+"a", "1"), errs.TooLarge, "depth")
	r.Expect("web1", "{}")
	apitest.Do(r, ops.Set, apitest.Secret(root, "a", strings.Repeat("x", 4<<20)))
}

func TestImportIsWholeAndExportReadsBack(t *testing.T) {
	r := apitest.New(t)
	file := func(format, text string) ops.ImportRequest {
		return ops.ImportRequest{Format: format, Text: ops.Input(text)}
	}
	apitest.Do(r, ops.Set, apitest.Plain(root, "db:host", "old"))
	apitest.Refused(r, ops.Import, file("yaml", "a: 1\n_errors: 2"), errs.Invalid, "nothing was imported")
	r.Expect("web1", `{"db": {"host": "old"}}`)
	apitest.Do(r, ops.Import, file("yaml", "\ufeff# note\r\n\r\ndb: {host: new, port: 5}\r\nmode: '0644'\r\n"))
	apitest.Do(r, ops.Import, file("tfvars", "zones = [\"a\", \"b\"]\n"))
	apitest.Do(r, ops.Import, file("env", "export LANG=C\nN=1\n"))
	const want = `{"db": {"host": "new", "port": 5}, "mode": "0644", "pillard_env": {"LANG": "C", "N": "1"}, "zones": ["a", "b"]}`
	r.Expect("web1", want)
	for _, format := range []string{"yaml", "json", "tfvars"} {
		back := file(format, apitest.Do(r, ops.Export, ops.ExportRequest{Format: format}).Text)
		if apitest.Do(r, ops.Import, back).Changed {
			t.Errorf("an export as %s changed its own source", format)
		}
		back.Env = format
		apitest.Do(r, ops.Import, back)
		if got := r.Ask(ops.PillarRequest{Minion: "web1", Env: format}).Pillar; got != want {
			t.Errorf("through %s: %s", format, got)
		}
	}
}

func TestImportLimits(t *testing.T) {
	r := apitest.New(t, func(c *config.Config) { c.Limits.ImportBytes, c.Limits.ImportValues = 20, 2 })
	for text, limit := range map[string]string{"{a: 1, b: 2, c: 3}": "import_values", "a: " + strings.Repeat("x", 18): "import_bytes"} {
		apitest.Refused(r, ops.Import, ops.ImportRequest{Format: "yaml", Text: ops.Input(text)}, errs.TooLarge, limit)
	}
	r.Expect("web1", "{}")
	apitest.Do(r, ops.Import, ops.ImportRequest{Format: "yaml", Text: ops.Input("{a: 1, b: 2}")})
}

func TestListPagesThroughAFilter(t *testing.T) {
	r := apitest.New(t)
	for _, id := range []string{"a", "b", "c"} {
		for _, env := range []string{"base", "dev", "prod"} {
			apitest.Do(r, ops.Import, ops.ImportRequest{Place: ops.Place{Target: model.OnMinion(id), Env: env}, Format: "yaml", Text: ops.Input("{Key1: 1, key2: 2, other: 3}")})
		}
	}
	var got []string
	req := ops.ListRequest{Place: ops.Place{Env: "dev"}, Search: "KEY", Limit: 4}
	for more := true; more; more = req.From != nil {
		page := apitest.Do(r, ops.List, req)
		for _, record := range page.Records {
			got = append(got, record.Target.ID+record.Env+record.Name)
		}
		got, req.From = append(got, "|"), page.Next
	}
	if text := strings.Join(got, " "); text != "adevKey1 adevkey2 bdevKey1 bdevkey2 | cdevKey1 cdevkey2 |" {
		t.Error(text)
	}
}

func TestADamagedRecordFailsOnlyItsMinions(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Set, apitest.Plain(root, "a", "1"))
	apitest.Do(r, ops.Set, apitest.Secret(web1, "pw", "x"))
	r.Stop()
	damage(t, r.Config.StateDir+"/"+store.FileName, "\x00web1\x00base\x00pw\x00")
	r.Start()
	r.Expect("web2", `{"a": 1}`)
	if r.Config.Etcd != nil { // which heals the replica
		r.Expect("web1", `{"a": 1, "pw": "x"}`)
		return
	}
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}); got.Pillar != `{"a": 1}` || !strings.Contains(got.Errors, "web1/base/pw") {
		t.Errorf("got %+v", got)
	}
	apitest.Do(r, ops.Remove, ops.RecordRequest{Address: apitest.At(web1, "pw")})
	r.Expect("web1", `{"a": 1}`)
}

// damage flips a bit in the row whose key ends with suffix. bbolt puts a value right after its key.
func damage(t *testing.T, path, suffix string) {
	data, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(data, []byte(suffix)) {
		t.Fatalf("no such row: %v", err)
	}
	for _, rest := range bytes.SplitAfter(data, []byte(suffix))[1:] {
		rest[30] ^= 1
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
