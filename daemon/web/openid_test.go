package web_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// people gives the provider's groups of each of its users.
type people map[string][]string

func (p people) GetUserByID(id string) *storage.User {
	if _, known := p[id]; !known {
		return nil
	}
	return &storage.User{ID: id, Username: id, Password: "password"}
}

func (p people) GetUserByUsername(name string) *storage.User { return p.GetUserByID(name) }

func (people) ExampleClientID() string { return "" }

// directory adds groups to the ID tokens of zitadel's certified provider. It gives those of a
// user whose name begins with "userinfo" only at that endpoint.
type directory struct {
	*storage.Storage
	people people
}

func (d directory) SetUserinfoFromRequest(_ context.Context, info *oidc.UserInfo, token op.IDTokenRequest, _ []string) error {
	info.Subject = token.GetSubject()
	info.Email, info.EmailVerified = info.Subject+"@example.com", true
	if groups := d.people[info.Subject]; groups != nil && !strings.HasPrefix(info.Subject, "userinfo") {
		info.AppendClaims("groups", groups)
	}
	return nil
}

func (d directory) SetUserinfoFromToken(ctx context.Context, info *oidc.UserInfo, token, subject, origin string) error {
	if strings.HasPrefix(subject, "userinfo") {
		info.AppendClaims("groups", d.people[subject])
	}
	return d.Storage.SetUserinfoFromToken(ctx, info, token, subject, origin)
}

// A team is a site with TLS, and its provider on what a browser takes for another site.
type team struct {
	*rig
	url      string
	provider *httptest.Server
	// verified counts the codes that were spent with a PKCE verifier, which the provider checks.
	verified atomic.Int32
}

func newTeam(t *testing.T, users people) *team {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	s := &team{url: fmt.Sprintf("https://localhost:%d", free.Addr().(*net.TCPAddr).Port), provider: httptest.NewUnstartedServer(nil)}
	issuer := "https://" + s.provider.Listener.Addr().String() + "/"
	clients := map[string]*storage.Client{"pillard": storage.WebClient("pillard", canary+"-client", s.url+"/login/callback")}
	router := exampleop.SetupServer(issuer, directory{storage.NewStorageWithClients(users, clients), users}, slog.New(slog.DiscardHandler), false)
	s.provider.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("code_verifier") != "" {
			s.verified.Add(1)
		}
		router.ServeHTTP(w, r)
	})
	s.provider.StartTLS()
	t.Cleanup(s.provider.Close)

	key, err := x509.MarshalPKCS8PrivateKey(s.provider.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	for name, text := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.provider.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"secret":   []byte(canary + "-client\r\n"),
		"pillard.yaml": fmt.Appendf(nil, `web:
  listen: %s
  url: %s/
  tls_cert: cert.pem
  tls_key: key.pem
  oidc:
    issuer: %s
    ca_file: cert.pem
    client_id: pillard
    client_secret_file: secret
    admin_groups: [Salt Admins]
    teams: {Shop Developers: [shop]}
    people: {named@example.com: [shop]}
`, free.Addr(), s.url, issuer),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	loaded, err := config.Load(filepath.Join(dir, "pillard.yaml"))
	must(t, err)
	s.rig = newRig(t, func(c *config.Config) { c.Web, c.AdminGroup = loaded.Web, "wheel" })
	return s
}

func (b *browser) signIn(user, text string) {
	b.t.Helper()
	b.press("Sign in with", "Username")
	b.fill("Username", user, "Password", "password")
	b.focus("button", "Login")
	b.keys("\r")
	b.wait(text)
}

func TestOpenIDLogin(t *testing.T) {
	s := newTeam(t, people{
		"developer": {"Shop Developers", "billing", "wheel"},
		"operator":  {"Salt Admins"},
		// These are the names of teams and of the admins' Unix group, but the config maps none of them.
		"visitor": {"shop", "wheel", "salt admins"},
	})
	s.Team("shop", "web*", model.Write)
	s.Team("billing", "db*", model.Write)
	shop, billing := s.Varset("shop-production", "shop", false, model.Reach{}), s.Varset("billing-production", "billing", false, model.Reach{})
	apitest.Do(s.Rig, ops.Set, apitest.Plain(shop, "theme", "spring"))
	apitest.Do(s.Rig, ops.Set, apitest.Plain(billing, "ledger", "closed"))
	apitest.Do(s.Rig, ops.Set, apitest.Plain(model.OnMinion("db1"), "ledger", "open"))
	s.meet("web1", "db1")

	b := newBrowser(t)
	b.open(s.url+"/sets?q=production", "Sign in")
	b.look("login-openid")
	b.signIn("visitor", "has no role in pillard")
	b.open(s.url+"/sets?q=production", "Sign in")
	b.signIn("developer", "shop-production")
	b.see("developer@example.com Team member", "!billing")
	if b.location() != s.url+"/sets?q=production" || s.verified.Load() != 2 {
		t.Errorf("the login led to %s, after %d exchanges with PKCE", b.location(), s.verified.Load())
	}
	for _, screen := range []string{"Minions", "Projects", "Declarations", "Tasks", "Health", "Audit", "Values"} {
		b.press(screen, "!billing", "!ledger", "!db1")
	}
	b.press("Edit theme")
	b.fill("Value", "summer")
	b.press("Review change")
	b.press("Save", "summer", "openid:developer@example.com")
	for page, refusal := range map[string]string{
		"/sets/show?set=billing-production": "may not read", "/minions/show?id=db1": "may not read", "/?kind=minion&id=db1": "may not read",
		"/values/history?name=ledger&kind=set&id=billing-production": "may not read", "/projects/show?project=billing": "that you may see",
	} {
		b.open(s.url+page, refusal)
		b.see("!closed", "!open ")
	}
	b.look("refused")

	apitest.Do(s.Rig, ops.LoginEnd, ops.LoginEndRequest{Name: "openid:developer@example.com"})
	b.press("Values", "Sign in")
	b.signIn("operator", "billing-production")
	b.see("operator@example.com Admin")
	b.press("Sign out", "Sign in")
}

// browser returns a client that stops short of the callback.
func (s *team) browser() *client {
	c := newClient(s.T, s.url+"/login")
	transport := s.provider.Client().Transport.(*http.Transport).Clone()
	transport.TLSClientConfig.ServerName = "example.com"
	c.http.Transport = transport
	c.http.CheckRedirect = func(req *http.Request, _ []*http.Request) error {
		if req.URL.Path == "/login/callback" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return c
}

// callback signs a user in at the provider, and returns the URL that it sends them back to.
func (c *client) callback(user, next string) string {
	form, err := url.Parse(c.get("login?next=" + url.QueryEscape(next)).url)
	must(c.t, err)
	return c.post(form.String(), "id", form.Query().Get("authRequestID"), "username", user, "password", "password").header.Get("Location")
}

func TestOpenIDRolesAndTabs(t *testing.T) {
	s := newTeam(t, people{"userinfo-operator": {"Salt Admins"}, "named": nil, "unnamed": nil})
	s.Team("shop", "web*")
	for user, role := range map[string]string{"userinfo-operator": "Admin", "named": "Team member"} {
		c := s.browser()
		// Two tabs start before either comes back, after many that were abandoned.
		for range 30 {
			c.get("login?next=/" + strings.Repeat("%25", 990))
		}
		tabs := map[string]string{"/sets": c.callback(user, "/sets"), "/audit": c.callback(user, "/audit")}
		for next, back := range tabs {
			c.get(back).expect(t, http.StatusOK, `href="`+next+`"`)
		}
		c.get("").expect(t, http.StatusOK, user+"@example.com</span><small>"+role)
	}
	c := s.browser()
	c.get(c.callback("unnamed", "/")).expect(t, http.StatusForbidden, "has no role", "claim, in the ID token or from userinfo")
}

func TestOpenIDGuards(t *testing.T) {
	s := newTeam(t, people{"operator": {"Salt Admins"}})
	browser := s.browser
	callback := func(c *client, next string) string { return c.callback("operator", next) }

	c, other := browser(), browser()
	back, othersBack := callback(c, "/"), callback(other, "/")
	browser().get(back).expect(t, http.StatusForbidden, "did not start in this browser")
	other.get(back).expect(t, http.StatusForbidden, "did not start in this browser")
	// A code is of no use with another browser's state and verifier.
	code, _, _ := strings.Cut(back, "&state=")
	_, state, _ := strings.Cut(othersBack, "&state=")
	other.get(code+"&state="+state).expect(t, http.StatusServiceUnavailable, "could not be completed")
	other.get("").expect(t, http.StatusUnauthorized)

	for _, next := range []string{"//example.com/", "https://example.com/", `/\example.com`, "/\t/example.com", "///example.com"} {
		c := browser()
		done := c.get(callback(c, next)).expect(t, http.StatusOK)
		to := strings.TrimPrefix(done.header.Get("Refresh"), "0; url=")
		if !strings.HasPrefix(to, "/") || strings.HasPrefix(to, "//") || strings.ContainsAny(to, "\\\t") {
			t.Errorf("next=%q leads to %q", next, to)
		}
		expectTexts(t, "the cookies", strings.Join(done.header.Values("Set-Cookie"), "\n"), []string{"__Host-pillard=", "Path=/; HttpOnly; Secure; SameSite=Strict"})
	}

	req := c.request(http.MethodGet, "")
	req.Host = "127.0.0.1"
	c.send(req).expect(t, http.StatusMisdirectedRequest)
	// A link is good only at the loopback port.
	c.post("login", "link", s.link(apitest.Admin())).expect(t, http.StatusUnauthorized)

	back = callback(c, "/")
	s.provider.Close()
	c.get(back).expect(t, http.StatusServiceUnavailable, "could not be completed", "!refused")
}
