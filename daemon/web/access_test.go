package web_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/logins"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func tokenOf(link string) string { return link[strings.Index(link, "#")+1:] }

func TestNoPortIsOpenUntilALinkIsMade(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := newRig(t, func(c *config.Config) { c.Web.LinkPort = free.Addr().(*net.TCPAddr).AddrPort().Port() })
	apitest.Refused(r.Rig, ops.LoginLink, ops.None{}, "unavailable", "link_port")
	must(t, free.Close())
	open := func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	}
	if _, err := apitest.Try(r.Rig, apitest.Master(), ops.LoginLink, ops.None{}); err == nil || open() {
		t.Fatal("the master got a link, or the port is open without one")
	}
	unused := r.link(apitest.Admin())
	if !open() {
		t.Fatal("the port is shut")
	}
	if apitest.Do(r.Rig, ops.LoginEnd, ops.LoginEndRequest{All: true}); open() {
		t.Fatal("the port is still open")
	}
	r.client(apitest.Admin())
	newClient(t, unused).post("login", "link", unused).expect(t, http.StatusForbidden)
}

func TestALinkWorksOnceAndLeavesNoTrace(t *testing.T) {
	r := newRig(t)
	link := r.link(apitest.Admin())
	// A chat program's preview of the link does not spend it.
	newClient(t, link).get(link).expect(t, http.StatusOK, "Sign in")
	var (
		browsers sync.WaitGroup
		admitted atomic.Int32
	)
	for range 8 {
		browsers.Go(func() {
			if newClient(t, link).post("login", "link", link).status == http.StatusOK {
				admitted.Add(1)
			}
		})
	}
	if browsers.Wait(); admitted.Load() != 1 {
		t.Errorf("%d browsers got in", admitted.Load())
	}
	audit := r.client(apitest.Admin()).get("audit").expect(t, http.StatusOK, "made a link", "this link has been used")
	if strings.Contains(r.log.String()+audit.body, tokenOf(link)) {
		t.Error("the token is in the log or the audit trail")
	}
}

func TestALoginIsNeverTheMaster(t *testing.T) {
	r := newRig(t)
	token, err := r.API.Logins.Redeem(t.Context(), tokenOf(r.link(api.Caller{Name: "root", Admin: true, Master: true})))
	must(t, err)
	if who, _, ok := r.API.Logins.LoggedIn(logins.ByLink, token); !ok || who.Master || !who.Admin || who.Name != "root" {
		t.Errorf("the login is %+v", who)
	}
	if _, _, ok := r.API.Logins.LoggedIn(logins.ByLink, tokenOf(r.link(apitest.Admin()))); ok {
		t.Error("an unused link passes for a login")
	}
}

func TestLinksAndLoginsExpire(t *testing.T) {
	const short = 20 * time.Millisecond
	r := newRig(t, func(c *config.Config) { c.Web.LinkTime = short })
	link := r.link(apitest.Admin())
	time.Sleep(2 * short)
	newClient(t, link).post("login", "link", link).expect(t, http.StatusForbidden, "has expired")

	for key, change := range map[string]func(*config.Config){
		"idle_time": func(c *config.Config) { c.Web.IdleTime = short }, "login_time": func(c *config.Config) { c.Web.LoginTime = short },
	} {
		r := newRig(t, change)
		token, err := r.API.Logins.Redeem(t.Context(), tokenOf(r.link(apitest.Admin())))
		must(t, err)
		time.Sleep(2 * short)
		if _, _, ok := r.API.Logins.LoggedIn(logins.ByLink, token); ok || len(apitest.Do(r.Rig, ops.LoginList, ops.None{})) > 0 {
			t.Errorf("a login outlives %s", key)
		}
	}

	// Use puts off the one end, and not the other.
	r = newRig(t)
	c := r.client(apitest.Admin())
	before := apitest.Do(r.Rig, ops.LoginList, ops.None{})[0]
	c.get("")
	if after := apitest.Do(r.Rig, ops.LoginList, ops.None{})[0]; !after.Used.After(before.Used) || !after.Expires.Equal(before.Started.Add(8*time.Hour)) {
		t.Errorf("the login went from %+v to %+v", before, after)
	}
}

func TestOnlyAdminsEndOthersLogins(t *testing.T) {
	r := newRig(t)
	r.Team("shop", "web*")
	admin, member := r.client(apitest.Admin()), r.client(apitest.Member("shop"))
	member.get("logins").expect(t, http.StatusOK, "!admin")
	ids := map[string]string{}
	for _, login := range apitest.Do(r.Rig, ops.LoginList, ops.None{}) {
		ids[login.Who] = login.ID
	}
	member.post("logins", "id", ids["admin"]).expect(t, http.StatusNotFound)
	admin.post("logins", "id", ids["shop"]).expect(t, http.StatusOK, "Ended 1 login of shop")
	member.post("values/new", "secret", "on", "value", canary).expect(t, http.StatusUnauthorized, "nothing was saved")

	// Rights are looked up at each request, and someone who has lost them all can still leave.
	member = r.client(apitest.Member("shop"))
	apitest.Do(r.Rig, ops.ProjectGrant, ops.GrantRequest{Project: "shop", Group: "shop"})
	member.get("").expect(t, http.StatusForbidden, "has no role")
	apitest.DoAs(r.Rig, apitest.Member("shop"), ops.LoginEnd, ops.LoginEndRequest{All: true})
	member.get("").expect(t, http.StatusUnauthorized)
	admin.get("").expect(t, http.StatusOK)
}

func TestHostOriginAndHeaders(t *testing.T) {
	r := newRig(t)
	c := r.client(apitest.Admin())
	for _, page := range []string{"", "missing", c.origin + "/login"} {
		h := c.get(page).header
		if h.Get("Cache-Control") != "no-store" || h.Get("Referrer-Policy") != "same-origin" || !strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%q has the headers %v", page, h)
		}
	}
	for _, host := range []string{"example.com", "127.0.0.1.example.com", "localhost.example.com:80"} {
		req := c.request(http.MethodGet, "")
		req.Host = host
		c.send(req).expect(t, http.StatusMisdirectedRequest)
	}
	for _, origin := range []string{"", "null", "http://127.0.0.1:1", "http://127.0.0.1", "https://example.com", c.origin + "0"} {
		req := c.request(http.MethodPost, "sets/edit", "name", "forged", "written", "0001-01-01T00:00:00Z")
		req.Header.Set("Origin", origin)
		c.send(req).expect(t, http.StatusForbidden)
	}
	c.get("sets").expect(t, http.StatusOK, "No sets yet")
	c.post("sets/edit", "name", "real", "written", "0001-01-01T00:00:00Z").expect(t, http.StatusOK, "Created set real")
}

// tunnel forwards a new port to a site, as ssh -L does.
func tunnel(t *testing.T, to string) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to); err == nil {
				for _, pair := range [][2]net.Conn{{near, far}, {far, near}} {
					go func() {
						_, _ = io.Copy(pair[0], pair[1])
						_ = pair[0].Close()
					}()
				}
			}
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func TestATunnelWorksAndAnotherPortLearnsNothing(t *testing.T) {
	r := newRig(t)
	link, err := url.Parse(r.link(apitest.Admin()))
	must(t, err)
	link.Host = "localhost:" + tunnel(t, link.Host)
	var heard logBuffer
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_ = req.Header.Write(&heard)
		http.SetCookie(w, &http.Cookie{Name: "pillard", Value: "planted", Path: "/"})
		_, _ = io.WriteString(w, "another program")
	}))
	defer neighbour.Close()

	b := newBrowser(t)
	b.open(link.String(), "No values yet")
	home := b.location()
	for _, path := range []string{"/", "/u/", "/login"} {
		b.open(strings.Replace(neighbour.URL, "127.0.0.1", "localhost", 1)+path, "another program")
		b.open(home, "No values yet")
	}
	// It hears its own cookie, which shows that ports do share them.
	expectTexts(t, "what another port heard", strings.ReplaceAll(heard.String(), "Cookie: pillard=planted\r\n", "ITS OWN"), []string{"ITS OWN", "!Cookie", "!" + link.Port() + "/"})
	b.press("Add value")
	b.fill("Name", "a", "Target", "All minions", "Value", "1")
	b.press("Review change")
	b.press("Save")
	r.stored(model.Root(), "a", `"1"`)

	// The address alone is no login.
	newClient(t, link.String()).get(home).expect(t, http.StatusUnauthorized)
}
