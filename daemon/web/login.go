package web

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"path"
	"strings"

	"pillard/daemon/api"
	"pillard/daemon/ops"
)

// A login is what a request's cookie stands for.
type login struct {
	api.Caller
	id string
	// Base is the path that the login's pages lie under. It ends with a slash.
	Base string
}

type loginKey struct{}

const basePrefix = "/u/"

// base returns the path of a login's pages. A browser gives a host's cookies to
// every port, and on loopback any user can listen on one. So without TLS the
// cookie is tied to a path that no one else knows.
func (s *site) base(token string) string {
	if s.secure {
		return "/"
	}
	return basePrefix + derive("path", token)[:22] + "/"
}

// derive returns text that only the holder of token can know, and that does not give it away.
func derive(purpose, token string) string {
	sum := sha256.Sum256([]byte(purpose + " " + token))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// cookie has no expiry, so it also ends when the browser is closed.
func (s *site) cookie(name, text, path string) *http.Cookie {
	if s.secure {
		name = "__Host-" + name
	}
	return &http.Cookie{Name: name, Value: text, Path: path, Secure: s.secure, HttpOnly: true, SameSite: http.SameSiteStrictMode}
}

func (s *site) loginCookie(token string) *http.Cookie {
	return s.cookie("pillard", token, s.base(token))
}

// loginOf tries each cookie, since another port can add one of the same name.
func (s *site) loginOf(r *http.Request) (login, bool) {
	for _, cookie := range r.CookiesNamed(s.loginCookie("").Name) {
		if base := s.base(cookie.Value); strings.HasPrefix(r.URL.Path, base) {
			if who, id, ok := s.api.Logins.LoggedIn(s.way, cookie.Value); ok {
				return login{who, id, base}, true
			}
		}
	}
	return login{}, false
}

// admit passes a request with a login on to the private pages.
func (s *site) admit(w http.ResponseWriter, r *http.Request) {
	l, ok := s.loginOf(r)
	if !ok {
		s.handle(func(v *visit) error {
			v.status = http.StatusUnauthorized
			return v.askForLogin()
		}).ServeHTTP(w, r)
		return
	}
	http.StripPrefix(strings.TrimSuffix(l.Base, "/"), s.private).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), loginKey{}, l)))
}

func (v *visit) askForLogin() error {
	page := struct {
		Provider bool
		Next     string
		// Lost says that a form came after its login had ended.
		Lost bool
	}{Provider: v.provider != nil}
	if wanted := v.r.URL.RequestURI(); !strings.HasPrefix(wanted, "/login") {
		if rest, based := strings.CutPrefix(wanted, basePrefix); based {
			_, wanted, _ = strings.Cut(rest, "/")
		}
		if v.r.Method != http.MethodPost {
			page.Next = wanted
		}
		page.Lost = v.r.Method == http.MethodPost && path.Base(wanted) != "logout"
	}
	return v.render("login", "Sign in", page)
}

func (v *visit) redeemLink() error {
	// Someone without scripts pastes the whole link.
	text := strings.TrimSpace(v.r.PostForm.Get("link"))
	token, err := v.api.Logins.Redeem(v.r.Context(), text[strings.LastIndex(text, "#")+1:])
	if err != nil {
		v.fail(err)
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.loginCookie(token))
	v.Base = v.base(token)
	return v.redirect("")
}

func (v *visit) logOut() error {
	if _, err := ask(v, ops.LoginEnd, ops.LoginEndRequest{Name: v.id}); err != nil {
		return err
	}
	gone := v.cookie("pillard", "", v.Base)
	gone.MaxAge = -1
	http.SetCookie(v.w, gone)
	v.Base = "/"
	return v.redirect("")
}

func (v *visit) showLogins() error {
	logins, err := ask(v, ops.LoginList, ops.None{})
	if err != nil {
		return err
	}
	return v.render("logins", "Logins", struct {
		Logins []ops.Login
		Own    string
	}{logins, v.id})
}

func (v *visit) endLogin() error {
	return apply(v, ops.LoginEnd, ops.LoginEndRequest{Name: v.Form.Get("id")}, "logins")
}
