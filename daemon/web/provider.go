package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/daemon/formats"
)

// openID logs people in by the authorization code flow, with PKCE.
type openID struct {
	config.OIDC
	redirect, secret string
	client           *http.Client
	// found is set at the first login, so that the daemon starts while the provider is down.
	found atomic.Pointer[oidc.Provider]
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
		o.secret = strings.TrimSpace(string(formats.Text(secret)))
	}
	var err error
	transport.TLSClientConfig, err = config.ClientTLS(o.CAFile, "", "")
	return o, err
}
