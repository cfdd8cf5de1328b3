package reveal_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func reveal(r *apitest.Rig, name, minion string) string {
	r.T.Helper()
	return string(apitest.DoAs(r, apitest.Master(), ops.Reveal, ops.RevealRequest{Name: name, Minion: minion, Reason: "locked out"}).Value)
}

func TestReveal(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "dsn: pg://{{ salt['pillard.ref']('pw', set='dbs') }}@db\nhost: db"})
	apitest.Do(r, ops.Set, apitest.Secret(r.Varset("dbs", "", false, model.Reach{}), "pw", "hunter2"))
	login := apitest.Secret(model.OnMinion("web1"), "login", "{user: u, pin: 7}")
	login.Format = "yaml"
	apitest.Do(r, ops.Set, login)
	for name, want := range map[string]string{"dsn": "pg://hunter2@db", "pw": "hunter2", "login:pin": "7", "login": `{"user": "u", "pin": 7}`} {
		if got := reveal(r, name, "web1"); got != want {
			t.Errorf("%s is %q", name, got)
		}
	}
	// Nothing waits to be flushed, so the event would outlive a crash.
	events, _ := store.Events(model.EventChange).All(r.Store.Last())
	trail := ""
	for _, e := range events {
		trail += fmt.Sprintln(e.Who, e.What)
	}
	if !strings.Contains(trail, "salt revealed pw in set dbs of minion web1, with the reason: locked out") || strings.Contains(trail, "hunter2") {
		t.Errorf("the trail is:\n%s", trail)
	}
	for req, code := range map[ops.RevealRequest]errs.Code{
		{Name: "pw", Minion: "web1", Reason: " "}:    errs.Invalid,
		{Name: "host", Minion: "web1", Reason: "x"}:  errs.Invalid,
		{Name: "login", Minion: "web2", Reason: "x"}: errs.NotFound,
	} {
		if _, err := apitest.Try(r, apitest.Master(), ops.Reveal, req); err == nil || errs.From(err).Code != code {
			t.Errorf("%v gave %v", req, err)
		}
	}
	apitest.Refused(r, ops.Reveal, ops.RevealRequest{Name: "pw", Minion: "web1", Reason: "x"}, errs.Denied, "only root")

	// A broken file takes nothing from a stored secret.
	r.WriteFiles("pillar", map[string]string{"a.sls": "{{"})
	if got := reveal(r, "login:user", "web1"); got != "u" {
		t.Errorf("got %q", got)
	}
}
