package references_test

import (
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

type files = map[string]string

// withFile gives web1 the file db.sls, and returns the request that adopts its key pw.
func withFile(t *testing.T, text string, others files) (*apitest.Rig, ops.AdoptRequest) {
	r := apitest.New(t, apitest.WithTree)
	dir := r.WriteFiles("pillar", files{"top.sls": "base: {'web*': [db, other]}", "db.sls": text, "other.sls": ""})
	r.WriteFiles("pillar", others)
	apitest.DoAs(r, apitest.Master(), ops.EngineReport, ops.Report{Accepted: &[]string{"mail1", "web1"}})
	return r, ops.AdoptRequest{Path: filepath.Join(dir, "db.sls"), Text: ops.Input(text), Key: "pw", Set: "dbs"}
}

func TestAdopt(t *testing.T) {
	r, req := withFile(t, "# the database\npw: &pw 'a\"#b'  # rotated in May\ncopy: *pw\nport: 5432\n", nil)
	before := r.Ask(ops.PillarRequest{Minion: "web1"})
	req.DryRun = true
	if apitest.Do(r, ops.Adopt, req); len(apitest.Do(r, ops.VarsetList, ops.None{})) > 0 {
		t.Error("a dry run made a set")
	}
	req.DryRun = false
	want := "# the database\npw: &pw {{ salt['pillard.ref']('pw', set='dbs') }}  # rotated in May\ncopy: *pw\nport: 5432\n"
	// The second time is as after a crash before the file was written.
	for range 2 {
		res := apitest.Do(r, ops.Adopt, req)
		if notes := strings.Join(res.Notes, ";"); string(res.Text) != want || !strings.Contains(notes, "same pillar as before (2 compared)") || !strings.Contains(notes, "git history") {
			t.Fatalf("got %q, %q", []byte(res.Text), notes)
		}
		r.Expect("web1", before.Pillar)
	}
	r.WriteFiles("pillar", files{"db.sls": want})
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}); got.Pillar != before.Pillar || got.Secrets != `[["pw"], ["copy"]]` {
		t.Errorf("got %+v", got)
	}
	req.Text = ops.Input("pw: another")
	apitest.Refused(r, ops.Adopt, req, errs.Conflict, "is not this secret")
}

func TestAdoptChangesNothingUnlessItIsProved(t *testing.T) {
	for want, c := range map[string]struct {
		text, other string
		code        errs.Code
	}{
		"web1 would get the error":   {"pw: x", "{% import_yaml 'db.sls' as db %}n: {{ db.pw | length }}", errs.Conflict},
		"would get another value at": {"{% load_yaml as d %}\npw: 1\n{% endload %}\npw: '{{ d.pw }}'", "", errs.Conflict},
		"only Salt can compile":      {"pw: x\nup: {{ salt['cmd.run']('uptime') }}", "", errs.Unavailable},
		"on the lines 2, 4":          {"{% if 1 %}\npw: x\n{% else %}\npw: y\n{% endif %}", "", errs.Invalid},
		"no single value":            {"pw: {{ 'x' }}", "", errs.NotFound},
		"gpg import":                 {"#!yaml|gpg\npw: |\n  -----BEGIN PGP MESSAGE-----\n  -----END PGP MESSAGE-----", "", errs.Failed},
	} {
		r, req := withFile(t, c.text, files{"other.sls": c.other})
		if apitest.Refused(r, ops.Adopt, req, c.code, want); len(apitest.Do(r, ops.VarsetList, ops.None{})) > 0 {
			t.Errorf("%s: a set was made", want)
		}
	}
	r, req := withFile(t, "pw: x", files{"other.sls": "up: {{ salt['cmd.run']('uptime') }}"})
	r.Varset("dbs", "", false, model.Reach{All: true})
	req.Force = true
	apitest.Refused(r, ops.Adopt, req, errs.Conflict, "mail1 would get another value at pw")
	// Another file's need of Salt is no obstacle.
	req.Force, req.Set = false, "loose"
	apitest.Do(r, ops.Adopt, req)
}

func TestImportMakesEachLeafASecret(t *testing.T) {
	r := apitest.New(t)
	web1 := model.OnMinion("web1")
	text := "db: {main: {password: one, user: shop}, hosts: [a, b]}\nodd: {80: x, empty: '', pw: y}"
	apitest.Do(r, ops.Import, ops.ImportRequest{Place: ops.Place{Target: web1}, Format: "yaml", Text: ops.Input(text), Secret: true})
	apitest.Do(r, ops.Rotate, apitest.Secret(web1, "db:main:password", "two"))
	got := r.Ask(ops.PillarRequest{Minion: "web1"})
	if got.Pillar != `{"db": {"hosts": ["a", "b"], "main": {"password": "two", "user": "shop"}}, "odd": {"80": "x", "empty": "", "pw": "y"}}` ||
		got.Secrets != `[["db", "hosts"], ["db", "main", "password"], ["db", "main", "user"], ["odd"], ["odd", "pw"]]` {
		t.Errorf("got %+v", got)
	}
}
