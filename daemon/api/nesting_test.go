package api_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func yamlFile(text string) ops.ImportRequest {
	return ops.ImportRequest{Place: ops.Place{Target: root}, Format: "yaml", Text: ops.Input(text)}
}

func TestImportKeepsKeysAndTheirOrder(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Import, yamlFile("rules: {allow: 1, deny: 2}"))
	apitest.Do(r, ops.Import, yamlFile("rules: {deny: 2, allow: 1}"))
	r.Expect("web1", `{"rules": {"deny": 2, "allow": 1}}`)

	apitest.Do(r, ops.Set, apitest.Plain(root, "rules:allow", "3"))
	apitest.Do(r, ops.Set, apitest.Plain(root, "rules:80", "old"))
	apitest.Do(r, ops.Import, yamlFile("rules: {'10.0.0.1:22': ssh, 80: http, allow: 4}"))
	r.Expect("web1", `{"rules": {"10.0.0.1:22": "ssh", "80": "http", "allow": 4}}`)
	mustHave(t, apitest.Do(r, ops.Export, ops.ExportRequest{}).Text, " 80: http")
	apitest.Refused(r, ops.Import, yamlFile("a: 1\non: 2"), errs.Invalid, "line 2: the key is read as a bool")
}

func TestANameInsideAnotherRecord(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Import, yamlFile("db: {password: plain}"))
	inner := ops.RecordRequest{Address: apitest.At(root, "db:password")}
	apitest.Refused(r, ops.Seal, inner, errs.NotFound, "part of the value of db")
	mustHave(t, shown(t, apitest.Do(r, ops.Set, apitest.Secret(root, "db:password", "hidden")).Notes), "db on root still has a plain value")
	apitest.Refused(r, ops.Set, apitest.Plain(root, "db:password:length", "8"), errs.Conflict, "would replace the secret db:password")
	r.Expect("web1", `{"db": {"password": "hidden"}}`)
}

func TestRotationKeepsTheKindOfValue(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Set, apitest.Plain(root, "pw", "typed-as-yaml"))
	apitest.Do(r, ops.Seal, ops.RecordRequest{Address: apitest.At(root, "pw")})
	file := yamlFile("login: [{user: a}]")
	file.Secret = true
	apitest.Do(r, ops.Import, file)
	apitest.Do(r, ops.Rotate, apitest.Secret(root, "pw", "0123 #4"))
	apitest.Do(r, ops.Rotate, apitest.Secret(root, "login", "- user: b"))
	apitest.Refused(r, ops.Rotate, apitest.Secret(model.Target{}, "pw", "for one minion"), errs.Invalid, "must name its target")
	r.Expect("web1", `{"login": [{"user": "b"}], "pw": "0123 #4"}`)
}
