package web

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/sso"
	"pillard/saltbridge/errs"
)

const (
	callbackPath = "/login/callback"
	// flowTime is how long someone may spend at the provider.
	flowTime = 10 * time.Minute
	// maxFlows is how many tabs of one browser may be signing in at once.
	maxFlows = 6
)

// flowCookie holds one sign-in in progress, so that strangers take up no memory. It is named after
// the state, so that each tab has its own. It is Lax, because the browser comes back from another site.
func (s *site) flowCookie(state, text string, life time.Duration) *http.Cookie {
	cookie := s.cookie(fmt.Sprintf("pillard-flow-%.12s", state), text, "/")
	cookie.SameSite, cookie.MaxAge = http.SameSiteLaxMode, int(life/time.Second)
	return cookie
}

func (v *visit) startOpenID() error {
	// A link from another site comes without the strict cookie, which this click brings.
	if _, ok := v.loginOf(v.r); ok {
		return v.redirect(relative(v.Form.Get("next")))
	}
	to, verifier, err := v.provider.Start(v.r.Context())
	if err != nil {
		return v.loginFailed(err)
	}
	flow := url.Values{"verifier": {verifier}}
	// A browser drops a cookie of over 4096 bytes.
	if next := v.Form.Get("next"); len(next) < 1000 {
		flow.Set("next", next)
	}
	v.dropOldFlows()
	http.SetCookie(v.w, v.flowCookie(sso.State(verifier), flow.Encode(), flowTime))
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// dropOldFlows keeps abandoned sign-ins from filling the Cookie header. A browser sends the oldest first.
func (v *visit) dropOldFlows() {
	prefix := v.flowCookie("", "", 0).Name
	flows := slices.DeleteFunc(v.r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, prefix) })
	for _, old := range flows[:max(0, len(flows)+1-maxFlows)] {
		http.SetCookie(v.w, v.flowCookie(strings.TrimPrefix(old.Name, prefix), "", -time.Second))
	}
}

func (v *visit) finishOpenID() error {
	var flow url.Values
	state := v.Form.Get("state")
	if cookie, err := v.r.Cookie(v.flowCookie(state, "", 0).Name); err == nil {
		flow, _ = url.ParseQuery(cookie.Value) // what does not parse has no verifier
	}
	verifier := flow.Get("verifier")
	if verifier == "" || subtle.ConstantTimeCompare([]byte(state), []byte(sso.State(verifier))) == 0 {
		v.fail(errs.Errorf(errs.Denied, "this sign-in took too long, or did not start in this browser"))
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.flowCookie(state, "", -time.Second))
	if refusal := v.Form.Get("error"); refusal != "" {
		v.fail(errs.Errorf(errs.Denied, "your provider refused the sign-in (%.60s)", refusal).WithHint("%.200s", v.Form.Get("error_description")))
		return v.askForLogin()
	}
	person, err := v.provider.Finish(v.r.Context(), v.Form.Get("code"), verifier)
	if err != nil {
		return v.loginFailed(err)
	}
	token, err := v.api.Logins.LogIn(v.r.Context(), api.Caller{Name: person.Name, Admin: person.Admin, Groups: person.Teams}, v.way)
	if err != nil {
		v.log.Warn("refused a web login", "who", person.Name, "provider_groups", person.Groups, "problem", person.Problem, "error", err)
		why := cmp.Or(person.Problem, "ask an admin to give you, or one of your groups, a team with rights in a project")
		v.fail(errs.Errorf(errs.From(err).Code, "%v", err).WithHint("%s", why))
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.loginCookie(token))
	// A redirect would still count as coming from the provider's site, and lack the strict cookie.
	next := v.base(token) + relative(flow.Get("next"))
	v.w.Header().Set("Refresh", "0; url="+next)
	return v.render("onward", "Signed in", next)
}

// loginFailed logs the cause, and keeps it from the visitor, who may be a stranger.
func (v *visit) loginFailed(cause error) error {
	v.log.Warn("a web login failed", "issuer", v.config.Web.OIDC.Issuer, "error", cause)
	v.fail(errs.Errorf(errs.Unavailable, "the sign-in could not be completed with your provider").WithHint("pillard's log has the cause"))
	return v.askForLogin()
}
