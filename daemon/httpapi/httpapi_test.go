package httpapi_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/httpapi"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/livetest"
)

type client struct {
	t       *testing.T
	handler http.Handler
	token   string
}

func newClient(t *testing.T, r *apitest.Rig, req ops.TokenRequest) client {
	return client{t, httpapi.New(r.API.Gate, r.Config), apitest.Do(r, ops.TokenCreate, req).Text}
}

// expect makes a request, such as "POST set", and returns the response's body.
func (c client) expect(request, body string, status int, says string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, res := httptest.NewRequest(method, ops.APIPath+path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+c.token)
	c.handler.ServeHTTP(res, req)
	if got := res.Body.String(); res.Code != status || !strings.Contains(got, says) || strings.Contains(got, "hunter2") {
		c.t.Errorf("%s %.80s gave %d %.300s, want %d and %s", request, body, res.Code, got, status, says)
	}
	return res.Body.String()
}

func TestOperationsAsJSON(t *testing.T) {
	r := apitest.New(t, func(c *config.Config) { c.Limits.FrameBytes = 4096 })
	c := newClient(t, r, ops.TokenRequest{Name: "ci", Admin: true})
	const target = `"target": {"kind": "minion", "id": "web1"}`
	c.expect("POST set", `{"name": "pw", "text": "hunter2", "secret": true, `+target+`}`, 200, `"changed":true`)
	r.Expect("web1", `{"pw": "hunter2"}`)
	c.expect("POST get", `{"name": "pw", `+target+`}`, 200, `"value":"*******"`)
	c.expect("POST audit", "", 200, `"who":"token:ci"`)
	c.expect("POST varset/create", `{"name": "s"}`, 200, "created set s")

	c.expect("POST varset/create", `{"name": "s"}`, 409, `"code":"conflict"`)
	c.expect("POST get", `{"name": "none"}`, 404, `"code":"not_found"`)
	c.expect("POST set", `{"nam": "a"}`, 400, `unknown field \"nam\"`)
	c.expect("POST set", `{"name": "a", "secret": "hunter2"}`, 400, `\"secret\" has the wrong type`)
	for _, body := range []string{`{"text": hunter2}`, `{"name": "a"} {}`, "{\"name\": \"a\", \"text\": \"\xff\"}"} {
		c.expect("POST set", body, 400, "not one JSON object")
	}
	c.expect("POST set", strings.Repeat(" ", 4097), 413, "limit")
	c.expect("GET set", "", 405, "only POST")
	c.expect("POST nothing", "", 404, "no such path")
	for _, path := range []string{"pillar", "reveal", "token/create", "login/link", "backup"} {
		c.expect("POST "+path, "{}", 403, "no token may use")
	}
}

func TestTheDocumentHasWhatTokensMayUse(t *testing.T) {
	r := apitest.New(t)
	var doc struct{ Paths map[string]any }
	body := newClient(t, r, ops.TokenRequest{Name: "ci", Team: "none"}).expect("GET openapi.json", "", 200, `"dry_run"`)
	if err := json.Unmarshal([]byte(body), &doc); err != nil {
		t.Fatal(err)
	}
	for _, op := range r.API.Gate.Operations() {
		if _, listed := doc.Paths[ops.Route(op.Name)]; listed != op.ForTokens() {
			t.Errorf("%s: listed %t", op.Name, listed)
		}
	}
}

func TestATokensLife(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "shop*", model.Write)
	c := newClient(t, r, ops.TokenRequest{Name: "ci", Team: "shop", ReadOnly: true})
	const set = `{"name": "a", "text": "1", "target": {"kind": "minion", "id": "shop1"}`
	c.expect("POST set", set+`, "dry_run": true}`, 200, `"plan"`)
	c.expect("POST set", set+`}`, 403, "read-only")
	newClient(t, r, ops.TokenRequest{Name: "review", Admin: true, ReadOnly: true}).
		expect("POST declare", `{"name": "pw", "schema": "{pattern: ^h}", "dry_run": true}`, 403, "test guesses")
	newClient(t, r, ops.TokenRequest{Name: "brief", Admin: true, TTL: time.Nanosecond}).expect("POST status", "", 401, "expired")
	apitest.Refused(r, ops.TokenCreate, ops.TokenRequest{Name: "ci", Admin: true}, errs.Conflict, "exists")
	apitest.Refused(r, ops.TokenCreate, ops.TokenRequest{Name: "both", Admin: true, Team: "shop"}, errs.Invalid, "either")

	r.Stop()
	r.Start()
	c.handler = httpapi.New(r.API.Gate, r.Config)
	c.expect("POST status", "", 200, "token:ci")
	if holders := livetest.Holders(t, c.token, r.Dir); len(holders) > 0 {
		t.Errorf("the token is in %v", holders)
	}
	apitest.Do(r, ops.TokenRemove, ops.Removal{Name: "ci"})
	c.expect("POST status", "", 401, "not known")
}

func TestFailuresAreBoundedAndShutNoOneOut(t *testing.T) {
	r := apitest.New(t)
	good := newClient(t, r, ops.TokenRequest{Name: "ci", Admin: true})
	refused := 0
	for range 100 {
		req, res := httptest.NewRequest(http.MethodGet, ops.APIPath+"openapi.json", nil), httptest.NewRecorder()
		req.AddCookie(&http.Cookie{Name: "token", Value: good.token})
		if good.handler.ServeHTTP(res, req); res.Code == http.StatusUnauthorized {
			refused++
		} else if res.Code != http.StatusTooManyRequests {
			t.Fatal(res.Code)
		}
	}
	if refused < 10 || refused > 20 {
		t.Errorf("%d of 100 failures were let through", refused)
	}
	good.expect("POST audit", `{"kind": "refusal"}`, 200, "has no token")
}
