package web_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"testing"

	"pillard/daemon/api"
	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/ops"
	"pillard/daemon/web"
)

// canary is in every secret of these tests, and must be in no page and no log.
const canary = "c4nary"

// A rig is an API with its web interface.
type rig struct {
	*apitest.Rig
	log    *logBuffer
	server *web.Server
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newRig(t testing.TB, configure ...func(*config.Config)) *rig {
	t.Helper()
	r := &rig{Rig: apitest.New(t, configure...), log: &logBuffer{}}
	server, err := web.Start(r.API, r.Config, slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	must(t, err)
	r.server = server
	t.Cleanup(func() {
		server.Close()
		if log := r.log.String(); strings.Contains(log, canary) || strings.Contains(log, "level=ERROR") {
			t.Errorf("the log holds a secret or an error:\n%s", log)
		}
	})
	return r
}

func (r *rig) link(who api.Caller) string {
	return apitest.DoAs(r.Rig, who, ops.LoginLink, ops.None{}).URL
}

// meet has minions ask for their pillar, so that they are known.
func (r *rig) meet(minions ...string) {
	for _, minion := range minions {
		r.Ask(ops.PillarRequest{Minion: minion})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A client speaks HTTP as a browser would, for what needs no drawing.
type client struct {
	t    testing.TB
	http *http.Client
	// origin is the site's, and base the URL that the login's pages lie under.
	origin, base string
}

type answer struct {
	status int
	header http.Header
	url    string
	body   string
}

func newClient(t testing.TB, link string) *client {
	jar, _ := cookiejar.New(nil)
	origin, _, _ := strings.Cut(link, "/login")
	return &client{t: t, http: &http.Client{Jar: jar}, origin: origin, base: origin + "/"}
}

func (r *rig) client(who api.Caller) *client {
	r.T.Helper()
	link := r.link(who)
	c := newClient(r.T, link)
	c.base = c.post("login", "link", link).expect(r.T, http.StatusOK).url
	return c
}

func (c *client) request(method, page string, pairs ...string) *http.Request {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	if !strings.HasPrefix(page, "http") {
		page = c.base + page
	}
	req, err := http.NewRequest(method, page, strings.NewReader(form.Encode()))
	must(c.t, err)
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		req.Header.Set("Origin", c.origin)
	}
	return req
}

func (c *client) send(req *http.Request) answer {
	c.t.Helper()
	res, err := c.http.Do(req)
	must(c.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	must(c.t, err)
	a := answer{res.StatusCode, res.Header, res.Request.URL.String(), string(body)}
	if strings.Contains(a.body+a.url, canary) {
		c.t.Fatalf("%s holds a secret:\n%s", a.url, a.body)
	}
	return a
}

func (c *client) get(page string) answer { return c.send(c.request(http.MethodGet, page)) }

func (c *client) post(page string, pairs ...string) answer {
	c.t.Helper()
	return c.send(c.request(http.MethodPost, page, pairs...))
}

// save posts a form, and confirms its review.
func (c *client) save(page string, pairs ...string) answer {
	c.t.Helper()
	review := c.post(page, pairs...).expect(c.t, http.StatusOK, "Nothing is saved until you confirm")
	return c.post(review.url).expect(c.t, http.StatusOK)
}

// expect checks the status, and that the page has each text, or lacks it if it begins with "!".
func (a answer) expect(t testing.TB, status int, texts ...string) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("%s gave status %d; want %d:\n%.6000s", a.url, a.status, status, a.body)
	}
	expectTexts(t, a.url, a.body, texts)
	return a
}

func expectTexts(t testing.TB, where, page string, texts []string) {
	t.Helper()
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(page, bare) == absent {
			t.Fatalf("%s does not meet %q:\n%.6000s", where, text, page)
		}
	}
}
