package api_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg/gpgtest"
)

func TestImportNeverStoresCiphertextAsASecret(t *testing.T) {
	home, r := gpgtest.New(t, "future-default"), apitest.New(t)
	r.Team("web", "web*", model.Read, model.Write)
	body := "db:\n  port: 5432\n  password: |\n    " + strings.ReplaceAll(home.Encrypt("hunter2", "future-default"), "\n", "\n    ")
	file := func(first string, secret bool) ops.ImportRequest {
		return ops.ImportRequest{Place: ops.Place{Target: model.OnMinion("web1")}, Format: "sls", Text: ops.Input(first + body), Secret: secret}
	}
	const gpg = "#!yaml|gpg\n"
	apitest.Refused(r, ops.Import, file(gpg, true), errs.Invalid, "no GPG keys are imported")
	apitest.Do(r, ops.GPGImport, ops.GPGImportRequest{Keys: []ops.Input{ops.Input(home.Run("", "--export-secret-keys"))}})
	apitest.Refused(r, ops.Import, file(gpg, false), errs.Invalid, "only as secrets")
	apitest.Refused(r, ops.Import, file("", true), errs.Invalid, "its ciphertext")
	if _, err := apitest.Try(r, apitest.Member("web"), ops.Import, file(gpg, true)); err == nil || errs.From(err).Code != errs.Denied {
		t.Errorf("a team's import gave %v", err)
	}
	r.Expect("web1", `{}`)
	apitest.Do(r, ops.Import, file(gpg, true))
	if got := r.Ask(ops.PillarRequest{Minion: "web1"}).Pillar; !strings.Contains(got, `"password": "hunter2"`) || !strings.Contains(got, `"port": 5432`) {
		t.Errorf("got %s", got)
	}
	if shown := fmt.Sprint(apitest.Do(r, ops.List, ops.ListRequest{})); strings.Contains(shown, "hunter2") {
		t.Errorf("the plaintext is no secret: %s", shown)
	}
}

func TestATargetThatWouldReachNothingIsRefused(t *testing.T) {
	r := apitest.New(t)
	project := func(glob string) ops.ProjectRequest { return ops.ProjectRequest{Name: "p", Match: []string{glob}} }
	for text, want := range map[string]string{
		"G@role:db": "compound", "I|@a|b": "compound", "web* and not web1": "compound", "not db*": "compound",
		"web* db*": "not a list", "web[12],db*": "not a list", "(web|db)*": "not a list",
	} {
		apitest.Refused(r, ops.ProjectCreate, project(text), errs.Invalid, want)
	}
	for text, want := range map[string]string{"web1, db1": "a list", "web1 db1": "a list", "L@web1": "a pattern", "web[12]": "a pattern"} {
		apitest.Refused(r, ops.Set, apitest.Plain(model.OnMinion(text), "a", "1"), errs.Invalid, want)
	}
	apitest.Do(r, ops.ProjectCreate, project("*"))
	for _, id := range []string{"odd one", "me@host"} {
		r.Ask(ops.PillarRequest{Minion: id})
	}
	apitest.Do(r, ops.Status, ops.None{}) // This stores the minions that have asked.
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("odd one"), "a", "1"))
	r.Expect("odd one", `{"a": 1}`)
	for glob, want := range map[string]string{"odd[ ]one": "[]", "me@*": "[]", "^odd.*$": "[no known minion matches ^odd.*$]"} {
		if got := fmt.Sprint(apitest.Do(r, ops.ProjectUpdate, project(glob)).Notes); got != want {
			t.Errorf("%s gave the notes %s", glob, got)
		}
	}
}

func TestAWriteToAnUnusedEnvironmentSaysSo(t *testing.T) {
	r := apitest.New(t)
	r.Team("web", "web*", model.Read)
	set := r.Varset("s", "", false, model.Reach{Projects: []string{"web"}})
	r.Ask(ops.PillarRequest{Minion: "web1", Env: "prod"})
	r.Ask(ops.PillarRequest{Minion: "web10"})
	r.Ask(ops.PillarRequest{Minion: "db1", Env: "dev"})
	apitest.Do(r, ops.Status, ops.None{}) // This stores the minions that have asked.
	for i, c := range []struct {
		target    model.Target
		env, uses string
	}{
		{model.OnMinion("web1"), "", "prod"}, {model.OnMinion("web1"), "prod", ""}, {model.OnMinion("web1"), "*", ""},
		{model.OnMinion("new"), "any", ""},
		{set, "dev", "base"}, {set, "prod", ""},
		{model.Root(), "prdo", "base"}, {model.Root(), "dev", ""},
	} {
		req := apitest.Plain(c.target, fmt.Sprint("key", i), "1")
		req.Env = c.env
		notes := strings.Join(apitest.Do(r, ops.Set, req).Notes, "\n")
		if (notes == "") != (c.uses == "") || c.uses != "" && !strings.Contains(notes, "they use "+c.uses) {
			t.Errorf("%s in %q gave the notes %q", c.target, c.env, notes)
		}
	}
}
