package web

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/saltbridge/wire"
)

const (
	callbackPath = "/login/callback"
	// flowTime is how long someone may spend at the provider.
	flowTime = 10 * time.Minute
	// namePrefix keeps a provider from naming anyone as a Unix user is named.
	namePrefix = "openid:"
)

// openID logs people in by the authorization code flow, with PKCE.
type openID struct {
	config.OIDC
	redirect, secret string
	client           *http.Client
	// found is set at the first login, so that the daemon starts while the provider is down.
	found atomic.Pointer[oidc.Provider]
}

func newOpenID(c config.Web) (*openID, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	o := &openID{OIDC: *c.OIDC, redirect: c.URL + callbackPath, client: &http.Client{Transport: transport, Timeout: 15 * time.Second}}
	if o.Scopes == nil {
		o.Scopes = []string{"profile", "email"}
	}
	if !slices.Contains(o.Scopes, oidc.ScopeOpenID) {
		o.Scopes = append([]string{oidc.ScopeOpenID}, o.Scopes...)
	}
	if o.ClientSecretFile != "" {
		secret, err := os.ReadFile(o.ClientSecretFile)
		if err != nil {
			return nil, fmt.Errorf("client_secret_file: %w", err)
		}
		o.secret = strings.TrimSpace(string(secret))
	}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", o.CAFile)
		}
	}
	return o, nil
}

func (o *openID) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := o.found.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, o.client), o.Issuer); err != nil {
			return nil, nil, err
		}
		o.found.Store(provider)
	}
	return provider, &oauth2.Config{ClientID: o.ClientID, ClientSecret: o.secret, Endpoint: provider.Endpoint(), RedirectURL: o.redirect, Scopes: o.Scopes}, nil
}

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
		v.fail(wire.Errorf(wire.Denied, "this sign-in took too long, or did not start in this browser"))
		return v.askForLogin()
	}
	http.SetCookie(v.w, v.flowCookie("", -time.Second))
	if refusal := v.Form.Get("error"); refusal != "" {
		v.fail(wire.Errorf(wire.Denied, "your provider refused the sign-in (%.60s)", refusal).WithHint("%.200s", v.Form.Get("error_description")))
		return v.askForLogin()
	}
	who, groups, err := v.provider.identify(v.r.Context(), v.Form.Get("code"), verifier)
	if err != nil {
		return v.loginFailed(err)
	}
	token, err := v.api.LogIn(v.r.Context(), who, v.way)
	if err != nil {
		v.log.Warn("refused a web login", "who", who.Name, "provider_groups", groups, "error", err)
		v.fail(wire.AsError(err).WithHint("ask an admin to map one of your groups to a team"))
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
	v.fail(wire.Errorf(wire.Unavailable, "the sign-in could not be completed with your provider").WithHint("pillard's log has the cause"))
	return v.askForLogin()
}

// identify spends a code. It returns whose it was, and the provider's own names for their groups.
func (o *openID) identify(ctx context.Context, code, verifier string) (api.Caller, []string, error) {
	provider, client, err := o.discover(ctx)
	if err != nil {
		return api.Caller{}, nil, err
	}
	ctx = oidc.ClientContext(ctx, o.client)
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return api.Caller{}, nil, err
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err != nil {
		return api.Caller{}, nil, err
	}
	if id.Nonce != derive("nonce", verifier) {
		return api.Caller{}, nil, errors.New("the ID token was made for another sign-in")
	}
	var claims map[string]any
	if err := id.Claims(&claims); err != nil {
		return api.Caller{}, nil, err
	}
	who, groups := o.caller(id.Subject, claims)
	return who, groups, nil
}

func (o *openID) caller(subject string, claims map[string]any) (who api.Caller, groups []string) {
	nameClaim := cmp.Or(o.NameClaim, "email")
	name, _ := claims[nameClaim].(string)
	// Some providers write the flag as a string.
	if nameClaim == "email" && fmt.Sprint(claims["email_verified"]) == "false" {
		name = ""
	}
	who.Name = namePrefix + cmp.Or(name, subject)
	switch claim := claims[cmp.Or(o.GroupsClaim, "groups")].(type) {
	case string:
		groups = []string{claim}
	case []any:
		for _, item := range claim {
			if group, ok := item.(string); ok {
				groups = append(groups, group)
			}
		}
	}
	for _, group := range groups {
		who.Admin = who.Admin || slices.Contains(o.AdminGroups, group)
		who.Groups = append(who.Groups, o.Teams[group]...)
	}
	return who, groups
}
