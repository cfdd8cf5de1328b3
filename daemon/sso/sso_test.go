package sso

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pillard/daemon/config"
)

func TestIdentify(t *testing.T) {
	base := config.OIDC{
		AdminGroups: []string{"ops"}, Teams: map[string][]string{"devs": {"shop"}},
		Admins: []string{"kim@example.com"}, People: map[string][]string{"Dev@example.com": {"billing"}, "subject-7": {"cache"}},
	}
	for name, c := range map[string]struct{ nameClaim, groupsClaim, subject, token, userinfo, want, problem string }{
		"groups in the token":  {token: `{"groups": ["devs", "x"]}`, want: "openid:s false [shop]"},
		"groups at userinfo":   {userinfo: `{"groups": "ops", "email": "a@example.com"}`, want: "openid:a@example.com true []"},
		"groups in both":       {token: `{"groups": []}`, userinfo: `{"groups": ["devs", "ops"]}`, want: "openid:s true [shop]"},
		"a nested claim":       {groupsClaim: "realm_access.roles", token: `{"realm_access": {"roles": ["devs"]}}`, want: "openid:s false [shop]"},
		"a claim named by URL": {groupsClaim: "https://example.com/g", token: `{"https://example.com/g": ["devs"]}`, want: "openid:s false [shop]"},
		"no claim":             {want: "openid:s false []", problem: `no "groups" claim`},
		"Entra's overage":      {token: `{"_claim_names": {"groups": "src1"}}`, want: "openid:s false []", problem: "more than 200"},
		"Entra's flag":         {token: `{"hasgroups": true}`, want: "openid:s false []", problem: "more than 200"},
		"a named admin":        {token: `{"email": "KIM@example.com", "email_verified": true, "groups": []}`, want: "openid:KIM@example.com true []"},
		"a look-alike":         {token: `{"email": "\u212aim@example.com", "email_verified": true, "groups": []}`, want: "openid:\u212aim@example.com false []"},
		"a named member":       {userinfo: `{"email": "dev@example.com", "email_verified": "true", "groups": []}`, want: "openid:dev@example.com false [billing]"},
		"a named subject":      {subject: "subject-7", token: `{"groups": []}`, want: "openid:subject-7 false [cache]"},
		"an unverified name":   {token: `{"email": "kim@example.com", "email_verified": false, "groups": []}`, want: "openid:s false []"},
		"a doubtful name":      {token: `{"email": "kim@example.com"}`, userinfo: `{"email_verified": true}`, want: "openid:kim@example.com false []", problem: "verified"},
		"a chosen claim":       {nameClaim: "upn", token: `{"upn": "kim@example.com", "groups": []}`, want: "openid:kim@example.com true []"},
	} {
		var token, userinfo claims
		_, _ = json.Unmarshal([]byte(c.token), &token), json.Unmarshal([]byte(c.userinfo), &userinfo) // empty text leaves no claims
		base.NameClaim, base.GroupsClaim = c.nameClaim, c.groupsClaim
		if c.subject == "" {
			c.subject = "s"
		}
		p := identify(base, c.subject, token, userinfo)
		if got := fmt.Sprint(p.Name, " ", p.Admin, p.Teams); got != c.want || !strings.Contains(p.Problem, c.problem) || (p.Problem == "") != (c.problem == "") {
			t.Errorf("%s: got %s with problem %q; want %s with %q", name, got, p.Problem, c.want, c.problem)
		}
	}
}

func TestAProviderThatHangsIsGivenUpOn(t *testing.T) {
	for _, hangsAt := range []string{"/.well-known/openid-configuration", "/token"} {
		t.Run(hangsAt, func(t *testing.T) {
			t.Parallel()
			over := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == hangsAt {
					<-over
				}
				_, _ = fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token"}`, r.Host)
			}))
			defer server.Close()
			defer close(over)
			p, err := New(config.OIDC{Issuer: server.URL, ClientID: "pillard"}, server.URL)
			if err != nil {
				t.Fatal(err)
			}
			if _, _, err = p.Start(t.Context()); err == nil {
				_, err = p.Finish(t.Context(), "code", "verifier")
			}
			if err == nil || !strings.Contains(err.Error(), hangsAt) || !strings.Contains(err.Error(), "exceeded") {
				t.Errorf("got %v; want a timeout", err)
			}
		})
	}
}
