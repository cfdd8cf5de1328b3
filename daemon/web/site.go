package web

import (
	"net/http"
	"net/url"
	"strings"

	"pillard/daemon/config"
	"pillard/saltbridge/wire"
)

// A site is one port, with one way to log in.
type site struct {
	*Server
	way string
	// url is a team's one origin. It is empty for links, since a tunnel may bring the site to any port.
	url      string
	secure   bool
	provider *openID
	// public needs no login, and private serves whatever public lacks.
	public, private *http.ServeMux
}

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.visits.RLock()
	defer s.visits.RUnlock()
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", policy)
	// With no-referrer, a browser would send "Origin: null" with our own forms.
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	if s.secure {
		h.Set("Strict-Transport-Security", "max-age=31536000")
	}
	switch origin := s.origin(r.Host); {
	case s.closed:
		http.Error(w, "pillard is stopping.", http.StatusServiceUnavailable)
	case origin == "":
		http.Error(w, "pillard is not served under this host name.", http.StatusMisdirectedRequest)
	// SameSite does not tell one port from another, and Origin does.
	case r.Method != http.MethodGet && r.Method != http.MethodHead && r.Header.Get("Origin") != origin:
		http.Error(w, "This form did not come from pillard's own page.", http.StatusForbidden)
	default:
		s.public.ServeHTTP(w, r)
	}
}

// origin returns that of the site's pages under a Host, or "" if the host is not ours.
func (s *site) origin(host string) string {
	if s.url == "" && config.Loopback((&url.URL{Host: host}).Hostname()) {
		return "http://" + host
	}
	if _, own, _ := strings.Cut(s.url, "://"); strings.EqualFold(own, host) {
		return s.url
	}
	return ""
}

func (s *site) route() {
	s.public, s.private = http.NewServeMux(), http.NewServeMux()
	s.public.HandleFunc("GET /static/{name}", serveStatic)
	s.public.HandleFunc("/", s.admit)
	if s.provider == nil {
		s.public.Handle("GET /login", s.handle((*visit).askForLogin))
		s.public.Handle("POST /login", s.handle((*visit).redeemLink))
	} else {
		s.public.Handle("GET /login", s.handle((*visit).startOpenID))
		s.public.Handle("GET "+callbackPath, s.handle((*visit).finishOpenID))
	}

	get := func(path string, show action) { s.private.Handle("GET "+path, s.handle(show)) }
	post := func(path string, submit action) { s.private.Handle("POST "+path, s.handle(submit)) }
	// A form that fails is shown again, with its error and what was typed.
	form := func(path string, show, submit action) {
		get(path, show)
		post(path, func(v *visit) error {
			if err := submit(v); err != nil {
				v.fail(err)
				return show(v)
			}
			return nil
		})
	}
	get("/{$}", (*visit).showValues)
	form("/values/new", (*visit).showNewValue, (*visit).addValue)
	form("/values/edit", (*visit).showEditValue, (*visit).editValue)
	form("/values/history", (*visit).showHistory, (*visit).rollBack)
	post("/values/delete", (*visit).deleteValue)
	form("/review", (*visit).showReview, (*visit).confirm)
	get("/minions", (*visit).showMinions)
	get("/minions/show", (*visit).showMinion)
	get("/sets", (*visit).showSets)
	form("/sets/show", (*visit).showSet, (*visit).changeSet)
	form("/sets/edit", (*visit).showSetForm, (*visit).saveSet)
	get("/projects", (*visit).showProjects)
	form("/projects/show", (*visit).showProject, (*visit).changeProject)
	form("/projects/edit", (*visit).showProjectForm, (*visit).saveProject)
	form("/declarations", (*visit).showDeclarations, (*visit).undeclare)
	form("/declarations/edit", (*visit).showDeclarationForm, (*visit).declare)
	get("/tasks", (*visit).showTasks)
	form("/tasks/new", (*visit).showTaskForm, (*visit).runTask)
	get("/tasks/show", (*visit).showTask)
	form("/health", (*visit).showHealth, (*visit).refresh)
	get("/audit", (*visit).showAudit)
	form("/logins", (*visit).showLogins, (*visit).endLogin)
	post("/logout", (*visit).logOut)
	s.private.Handle("/", s.handle(func(*visit) error { return wire.Errorf(wire.NotFound, "there is no such page") }))
}
