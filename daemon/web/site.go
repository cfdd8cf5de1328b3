package web

import (
	"net/http"
	"net/url"
	"strings"

	"pillard/daemon/config"
	"pillard/daemon/ops"
	"pillard/daemon/sso"
)

// A site is one port, with one way to log in.
type site struct {
	*Server
	way string
	// url is a team's one origin. It is empty for links, since a tunnel may bring the site to any port.
	url    string
	secure bool
	// programs is the HTTP API. The loopback site has none.
	programs http.Handler
	provider *sso.Provider
	// public has the pages that need no login, and passes all other requests on to private.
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
	// Without a url any host name will do, since no browser sends a token by itself.
	case s.programs != nil && strings.HasPrefix(r.URL.Path, ops.APIPath) && (origin != "" || s.url == ""):
		s.programs.ServeHTTP(w, r)
	case s.programs != nil && s.provider == nil && (origin != "" || s.url == ""):
		http.Error(w, "This address serves only pillard's HTTP API, under "+ops.APIPath+". Its pages need oidc in the config.", http.StatusNotFound)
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
