package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// Web sets up the web interface. docs/web.md describes each key.
type Web struct {
	// LinkPort is the loopback port that pillarctl ui opens, or 0 for any that is free.
	LinkPort  uint16        `yaml:"link_port"`
	LinkTime  time.Duration `yaml:"link_time"`
	LoginTime time.Duration `yaml:"login_time"`
	IdleTime  time.Duration `yaml:"idle_time"`

	// The rest is a team's site, which is off unless Listen is set.
	Listen  string `yaml:"listen"`
	URL     string `yaml:"url"`
	TLSCert string `yaml:"tls_cert"`
	TLSKey  string `yaml:"tls_key"`
	OIDC    *OIDC  `yaml:"oidc"`
}

// OIDC names an OpenID provider, and says what its groups mean here.
type OIDC struct {
	Issuer           string   `yaml:"issuer"`
	CAFile           string   `yaml:"ca_file"`
	ClientID         string   `yaml:"client_id"`
	ClientSecretFile string   `yaml:"client_secret_file"`
	Scopes           []string `yaml:"scopes"`
	NameClaim        string   `yaml:"name_claim"`
	GroupsClaim      string   `yaml:"groups_claim"`
	AdminGroups      []string `yaml:"admin_groups"`
	// Teams maps a provider's group to teams. A group that it lacks means nothing.
	Teams map[string][]string `yaml:"teams"`
}

func defaultWeb() Web {
	return Web{LinkTime: 5 * time.Minute, LoginTime: 8 * time.Hour, IdleTime: time.Hour}
}

// Loopback reports whether a host, without port or brackets, is this machine whatever DNS says.
func Loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// complete anchors the paths, checks the keys against each other, and writes URL as a browser's Origin.
func (w *Web) complete(dir string) error {
	switch {
	case min(w.LinkTime, w.LoginTime, w.IdleTime) <= 0:
		return errors.New("web: link_time, login_time and idle_time must be above zero")
	case w.Listen == "" && (w.URL+w.TLSCert+w.TLSKey != "" || w.OIDC != nil):
		return errors.New("web: listen is missing, and without it url, tls_cert, tls_key and oidc have no effect")
	case w.Listen == "":
		return nil
	case w.OIDC == nil || w.OIDC.Issuer == "" || w.OIDC.ClientID == "":
		return errors.New("web: listen needs oidc, with issuer and client_id, since that is how a team logs in")
	case len(w.OIDC.AdminGroups)+len(w.OIDC.Teams) == 0:
		return errors.New("web: oidc needs admin_groups or teams, or no one could log in")
	case (w.TLSCert == "") != (w.TLSKey == ""):
		return errors.New("web: tls_cert and tls_key go together")
	}
	for _, path := range []*string{&w.TLSCert, &w.TLSKey, &w.OIDC.CAFile, &w.OIDC.ClientSecretFile} {
		if *path != "" {
			anchor(dir, path)
		}
	}
	host, _, err := net.SplitHostPort(w.Listen)
	if err != nil {
		return fmt.Errorf("web: listen must be an address and a port, as in 0.0.0.0:8443, not %q", w.Listen)
	}
	if w.TLSCert == "" && !Loopback(host) {
		return fmt.Errorf("web: %s is not on loopback, so it needs tls_cert and tls_key", w.Listen)
	}
	if _, err := guarded("oidc's issuer", w.OIDC.Issuer); err != nil {
		return err
	}
	site, err := guarded("url", w.URL)
	switch {
	case err != nil:
		return err
	case strings.Trim(site.Path, "/")+site.RawQuery+site.Fragment != "" || site.User != nil:
		return errors.New("web: url must end after the host and port, since pillard can't be served under a path")
	case w.TLSCert != "" && site.Scheme != "https":
		return errors.New("web: with tls_cert, url must begin with https://")
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[site.Scheme]
	w.URL = site.Scheme + "://" + strings.TrimSuffix(strings.ToLower(site.Host), usualPort)
	return nil
}

// guarded parses a URL whose traffic no network can read.
func guarded(key, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil && (u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && Loopback(u.Hostname())) {
		return u, nil
	}
	return nil, fmt.Errorf("web: %s must begin with https://, or with http:// on loopback, and is %q", key, text)
}
