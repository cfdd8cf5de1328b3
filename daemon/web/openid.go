package web

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"pillard/saltbridge/errs"
)

const (
	callbackPath = "/login/callback"
	// flowTime is how long someone may spend at the provider.
	flowTime = 10 * time.Minute
	// namePrefix keeps a provider from naming anyone as a Unix user is named.
	namePrefix = "openid:"
)

// flowCookie holds all of a login in progress, so that strangers take up no memory.
// It is Lax, because the browser comes back from another site.
func (s *site) flowCookie(text string, life time.Duration) *http.Cookie {
	cookie := s.cookie("pillard-flow", text, "/")
	cookie.SameSite, cookie.MaxAge = http.SameSiteLaxMode, int(life/time.Second)
	return cookie
}

func (v *visit) startOpenID() error {
	// A link from another site comes without the strict cookie, which this click brings.
	if _, ok := v.loginOf(v.r); ok {
		return v.redirect(relative(v.Form.Get("next")))
	}
	_, client, err := v.provider.discover(v.r.Context())
	if err != nil {
		return v.loginFailed(err)
	}
	verifier := oauth2.GenerateVerifier()
	flow := url.Values{"verifier": {verifier}}
	// A browser drops a cookie of over 4096 bytes.
	if next := v.Form.Get("next"); len(next) < 1000 {
		flow.Set("next", next)
	}
	http.SetCookie(v.w, v.flowCookie(flow.Encode(), flowTime))
	to := client.AuthCodeURL(derive("state", verifier), oauth2.S256ChallengeOption(verifier), oidc.Nonce(derive("nonce", verifier)))
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// relative returns what can only be a page of this site, when it is put after a base.
func relative(next string) string {
	u, err := url.Parse(next)
	if err != nil {
		return ""
	}
	return strings.TrimLeft((&url.URL{Path: u.Path, RawQuery: u.RawQuery}).RequestURI(), "/")
}

func (v *visit) finishOpenID() error {
	var flow url.Values
	if cookie, err := v.r.Cookie(v.flowCookie("", 0).Name); err == nil {
		flow, _ = url.ParseQuery(cookie.Value) // what does not parse has no verifier
	}
	verifier := flow.Get("verifier")
	if verifier == "" || subtle.ConstantTimeCompare([]byte(v.Form.Get("state")), []byte(derive("state", verifier))) == 0 {
		v.fail(errs.Errorf(errs.Denied, "this sign-in took too long, or did not start in this browser"))
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.flowCookie("", -time.Second))
	if refusal := v.Form.Get("error"); refusal != "" {
		v.fail(errs.Errorf(errs.Denied, "your provider refused the sign-in (%.60s)", refusal).WithHint("%.200s", v.Form.Get("error_description")))
		return v.askForLogin()
	}
	who, groups, err := v.provider.identify(v.r.Context(), v.Form.Get("code"), verifier)
	if err != nil {
		return v.loginFailed(err)
	}
	token, err := v.api.LogIn(v.r.Context(), who, v.way)
	if err != nil {
		v.log.Warn("refused a web login", "who", who.Name, "provider_groups", groups, "error", err)
		v.fail(errs.From(err).WithHint("ask an admin to map one of your groups to a team"))
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.loginCookie(token))
	// A redirect would still count as coming from the provider's site, and lack the strict cookie.
	next := v.base(token) + relative(flow.Get("next"))
	v.w.Header().Set("Refresh", "0; url="+next)
	return v.render("onward", "Signed in", next)
}

// loginFailed tells the log the cause, and a stranger only that there is one.
func (v *visit) loginFailed(cause error) error {
	// A provider's whole answer may quote the code.
	if answer, ok := errors.AsType[*oauth2.RetrieveError](cause); ok {
		cause = fmt.Errorf("the token endpoint answered %s %s", answer.Response.Status, answer.ErrorCode)
	}
	v.log.Warn("a web login failed", "issuer", v.provider.Issuer, "error", cause)
	v.fail(errs.Errorf(errs.Unavailable, "the sign-in could not be completed with your provider").WithHint("pillard's log has the cause"))
	return v.askForLogin()
}
