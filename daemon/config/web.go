package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// Web sets up the web interface.
type Web struct {
	// The loopback port that pillarctl ui opens. Default: any free port.
	LinkPort uint16 `yaml:"link_port"`
	// How long an unused link from pillarctl ui works. Default: 5m.
	LinkTime time.Duration `yaml:"link_time"`
	// A login ends this long after it began. Default: 8h.
	LoginTime time.Duration `yaml:"login_time"`
	// A login ends this long after its last use. Default: 1h.
	IdleTime time.Duration `yaml:"idle_time"`

	// The address and port of the HTTP API and, with oidc, of the site for teams. Default: none.
	Listen string `yaml:"listen"`
	// The site's URL in a browser, without a path. Any other host name is refused. Required with oidc.
	URL string `yaml:"url"`
	// The site's certificate in PEM form, read again each minute. Required unless listen
	// is on loopback, as behind a proxy, which must pass the Host header on.
	TLSCert string `yaml:"tls_cert"`
	// The certificate's private key. Required with tls_cert.
	TLSKey string `yaml:"tls_key"`
	// Login through an OpenID Connect provider.
	OIDC *OIDC `yaml:"oidc"`
}

// OIDC names an OpenID provider, and maps its groups and people to admins and teams.
type OIDC struct {
	// The provider's URL. The flow is the authorization code with PKCE. Required.
	Issuer string `yaml:"issuer"`
	// The CA that signed the provider's certificate, in PEM form. Default: the system's CAs.
	CAFile string `yaml:"ca_file"`
	// The ID of pillard at the provider. Required.
	ClientID string `yaml:"client_id"`
	// A file with the client secret. Default: none, for a public client.
	ClientSecretFile string `yaml:"client_secret_file"`
	// The scopes to ask for besides openid. Some providers need groups too. Default: [profile, email].
	Scopes []string `yaml:"scopes"`
	// The claim that names a person, as openid:NAME. Choose one that people can't edit.
	// If it is missing, or is an unverified address, sub is used. Default: email.
	NameClaim string `yaml:"name_claim"`
	// The claim that lists a person's groups, in the ID token or at the userinfo endpoint.
	// Dots reach into a nested claim, as in realm_access.roles. Default: groups.
	GroupsClaim string `yaml:"groups_claim"`
	// The provider's groups whose members are admins. Default: none.
	AdminGroups []string `yaml:"admin_groups"`
	// The teams of each of the provider's groups. A group that is not listed gives no rights. Default: none.
	Teams map[string][]string `yaml:"teams"`
	// People who are admins, named by name_claim. Unless name_claim is set, the provider
	// must say that the address is verified. Default: none.
	Admins []string `yaml:"admins"`
	// The teams of each person, named as in admins. Default: none.
	People map[string][]string `yaml:"people"`
}

func defaultWeb() Web {
	return Web{LinkTime: 5 * time.Minute, LoginTime: 8 * time.Hour, IdleTime: time.Hour}
}

// Loopback reports whether a host, without port or brackets, is this machine whatever DNS says.
func Loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// complete makes the paths absolute, checks the keys against each other, and writes URL as a browser's Origin.
func (w *Web) complete(dir string) error {
	switch {
	case min(w.LinkTime, w.LoginTime, w.IdleTime) <= 0:
		return errors.New("web: link_time, login_time and idle_time must be above zero")
	case w.Listen == "" && (w.URL+w.TLSCert+w.TLSKey != "" || w.OIDC != nil):
		return errors.New("web: listen is missing, and without it url, tls_cert, tls_key and oidc have no effect")
	case w.Listen == "":
		return nil
	case (w.TLSCert == "") != (w.TLSKey == ""):
		return errors.New("web: tls_cert and tls_key go together")
	case w.OIDC == nil:
	case w.OIDC.Issuer == "" || w.OIDC.ClientID == "":
		return errors.New("web: oidc needs issuer and client_id")
	case len(w.OIDC.AdminGroups)+len(w.OIDC.Teams)+len(w.OIDC.Admins)+len(w.OIDC.People) == 0:
		return errors.New("web: oidc needs admin_groups or teams, or admins or people; without them, no one could log in")
	}
	makeAbsolute(dir, &w.TLSCert, &w.TLSKey)
	host, _, err := net.SplitHostPort(w.Listen)
	if err != nil {
		return fmt.Errorf("web: listen must be an address and a port, as in 0.0.0.0:8443, not %q", w.Listen)
	}
	if w.TLSCert == "" && !Loopback(host) {
		return fmt.Errorf("web: %s is not on loopback, so it needs tls_cert and tls_key", w.Listen)
	}
	if w.OIDC != nil {
		makeAbsolute(dir, &w.OIDC.CAFile, &w.OIDC.ClientSecretFile)
		if _, err := secureURL("oidc's issuer", w.OIDC.Issuer); err != nil {
			return err
		}
	} else if w.URL == "" {
		return nil
	}
	site, err := secureURL("url", w.URL)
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

// secureURL parses a URL that is https, or http on loopback.
func secureURL(key, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil && (u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && Loopback(u.Hostname())) {
		return u, nil
	}
	return nil, fmt.Errorf("web: %s must begin with https://, or with http:// on loopback, and is %q", key, text)
}
