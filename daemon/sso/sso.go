// Package sso signs people in at an OpenID Connect provider, by the authorization code
// flow with PKCE, and works out their roles from the config. It keeps no state per
// sign-in: the caller holds the PKCE verifier, from which the state and nonce are derived.
package sso

import (
	"cmp"
	"context"
	"crypto/sha256"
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

	"pillard/daemon/config"
	"pillard/daemon/formats"
)

// timeout is how long each half of a sign-in waits for the provider.
const timeout = 5 * time.Second

// A Provider is safe for concurrent use.
type Provider struct {
	config           config.OIDC
	redirect, secret string
	client           *http.Client
	// discovered is set at the first sign-in, so that the daemon starts while the provider is down.
	discovered atomic.Pointer[oidc.Provider]
}

// New reads the files that c names. The provider sends browsers back to the URL redirect.
func New(c config.OIDC, redirect string) (*Provider, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if c.Scopes == nil {
		c.Scopes = []string{"profile", "email"}
	}
	if !slices.Contains(c.Scopes, oidc.ScopeOpenID) {
		c.Scopes = append([]string{oidc.ScopeOpenID}, c.Scopes...)
	}
	p := &Provider{config: c, redirect: redirect, client: &http.Client{Transport: transport, Timeout: timeout}}
	if c.ClientSecretFile != "" {
		secret, err := os.ReadFile(c.ClientSecretFile)
		if err != nil {
			return nil, fmt.Errorf("client_secret_file: %w", err)
		}
		p.secret = strings.TrimSpace(string(formats.Text(secret)))
	}
	var err error
	transport.TLSClientConfig, err = config.ClientTLS(c.CAFile, "", "")
	return p, err
}

// State returns the state parameter of the sign-in that has a verifier.
func State(verifier string) string { return hash("state", verifier) }

func hash(purpose, verifier string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(purpose+" "+verifier)))
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(ctx, p.config.Issuer); err != nil {
			return nil, nil, err
		}
		p.discovered.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.secret, Endpoint: provider.Endpoint(), RedirectURL: p.redirect, Scopes: p.config.Scopes,
	}, nil
}

// Start returns the provider's page for a new sign-in, and the verifier that Finish needs.
func (p *Provider) Start(ctx context.Context) (url, verifier string, err error) {
	_, client, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", "", err
	}
	verifier = oauth2.GenerateVerifier()
	return client.AuthCodeURL(State(verifier), oauth2.S256ChallengeOption(verifier), oidc.Nonce(hash("nonce", verifier))), verifier, nil
}

// Finish exchanges a code for the person who signed in. Its error quotes no code or token.
func (p *Provider) Finish(ctx context.Context, code, verifier string) (Person, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), timeout)
	defer cancel()
	provider, client, err := p.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = fmt.Errorf("the token endpoint answered %s %s", answer.Response.Status, answer.ErrorCode)
	}
	if err != nil {
		return Person{}, err
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return Person{}, err
	}
	if id.Nonce != hash("nonce", verifier) {
		return Person{}, errors.New("the ID token was made for another sign-in")
	}
	var fromToken claims
	if err := id.Claims(&fromToken); err != nil {
		return Person{}, err
	}
	// The ID token may be enough, so a userinfo endpoint that fails does not end the sign-in.
	fromUserinfo, err := userinfo(ctx, provider, token, id.Subject)
	person := identify(p.config, id.Subject, fromToken, fromUserinfo)
	if err != nil {
		person.Problem = strings.TrimPrefix(person.Problem+"; "+err.Error(), "; ")
	}
	return person, nil
}

// userinfo returns the claims of the provider's userinfo endpoint, if it has one.
func userinfo(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, subject string) (claims, error) {
	if provider.UserInfoEndpoint() == "" {
		return nil, nil
	}
	var found claims
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = info.Claims(&found)
	}
	switch {
	case err != nil:
		// The library's error holds the whole answer, which may quote the access token.
		return nil, fmt.Errorf("the userinfo endpoint gave no claims: %w", cmp.Or(ctx.Err(), errors.New("it refused, or its answer can't be read")))
	case info.Subject != subject:
		return nil, errors.New("the userinfo endpoint answered for another person")
	}
	return found, nil
}
