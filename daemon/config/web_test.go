package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/config"
)

func TestWeb(t *testing.T) {
	const (
		oidc = ", oidc: {issuer: 'https://id.example.com', client_id: a, admin_groups: [a]}"
		tls  = ", tls_cert: c, tls_key: k"
	)
	for web, want := range map[string]string{
		"listen: '0.0.0.0:443', url: 'https://Salt.Example.com:443/'" + tls + oidc: "url https://salt.example.com.",
		"listen: '127.0.0.1:80', url: 'https://salt.example.com'" + oidc:           "url https://salt.example.com.",
		"listen: '[::1]:8080', url: 'http://localhost:8080'" + oidc:                "url http://localhost:8080.",

		"listen: ':443', url: 'https://salt.example.com'" + oidc:                    "needs tls_cert",
		"listen: '10.0.0.1:443', url: 'https://salt.example.com'" + oidc:            "needs tls_cert",
		"listen: '127.0.0.1:80', url: 'http://salt.example.com'" + oidc:             "must begin with https://",
		"listen: '127.0.0.1:80', url: 'http://localhost'" + tls + oidc:              "must begin with https://",
		"listen: '127.0.0.1:80', url: 'https://example.com/salt'" + oidc:            "under a path",
		"listen: '443', url: 'https://salt.example.com'" + tls + oidc:               "an address and a port",
		"listen: ':443', url: 'https://salt.example.com', tls_cert: c" + oidc:       "go together",
		"listen: ':443', url: 'https://salt.example.com'" + tls:                     "url https://salt.example.com.",
		"url: 'https://salt.example.com'" + tls + oidc:                              "listen is missing",
		"listen: ':443'" + tls + strings.Replace(oidc, "https", "http", 1):          "issuer must begin with https://",
		"listen: ':443'" + tls + strings.Replace(oidc, "admin_groups", "scopes", 1): "no one could log in",
		"idle_time: 0s": "above zero",
	} {
		file := filepath.Join(t.TempDir(), "pillard.yaml")
		if err := os.WriteFile(file, []byte("web: {"+web+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		var got string
		if c, err := config.Load(file); err != nil {
			got = err.Error()
		} else {
			got = "url " + c.Web.URL + "."
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %q; want %q", web, got, want)
		}
	}
}
