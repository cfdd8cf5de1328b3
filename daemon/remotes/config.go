package remotes

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/gitpillar"
	"pillard/saltbridge/value"
)

// Config is what a master says of its git_pillar: see git_config.py.
type Config struct {
	Entries []gitpillar.Entry `json:"entries"`
	// Left lists the entries that the master has found to be Salt's.
	Left []Left `json:"left"`
	// Access says how to fetch each of the entries' URLs.
	Access []Access `json:"access"`
	// Interval is in seconds.
	Interval int `json:"interval"`
}

// Left is an entry of ext_pillar that stays with Salt.
type Left struct {
	// Remotes are each a branch and a URL.
	Remotes []string `json:"remotes"`
	Reason  string   `json:"reason"`
}

// Access is the master's credentials and checks for one URL.
type Access struct {
	URL string `json:"url"`
	// FetchURL is URL after the master's url.*.insteadOf.
	FetchURL string `json:"fetch_url"`

	User     Secret   `json:"user,omitempty"`
	Password Secret   `json:"password,omitempty"`
	Headers  []Secret `json:"headers,omitempty"`
	Proxy    Secret   `json:"proxy,omitempty"`
	NoProxy  string   `json:"no_proxy,omitempty"`
	// CA holds PEM certificates to trust in place of the system's.
	CA         string `json:"ca,omitempty"`
	SkipVerify bool   `json:"skip_verify,omitempty"`

	SSH *SSH `json:"ssh,omitempty"`
}

// SSH is what the master's ssh would use for a host.
type SSH struct {
	HostName     string `json:"host_name"`
	Port         int    `json:"port"`
	User         string `json:"user"`
	HostKeyAlias string `json:"host_key_alias,omitempty"`
	// Checking is StrictHostKeyChecking: yes, accept-new or no.
	Checking   string   `json:"checking"`
	KnownHosts string   `json:"known_hosts"`
	Keys       []Secret `json:"keys"`
	Passphrase Secret   `json:"passphrase,omitempty"`
}

// A Secret prints, logs and marshals to JSON as a mask.
type Secret string

// Format prints the mask for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, value.Mask) }

// MarshalJSON gives the mask.
func (Secret) MarshalJSON() ([]byte, error) { return []byte(`"` + value.Mask + `"`), nil }

// Check refuses a config that could make git or ssh do more than fetch.
func (c Config) Check() error {
	invalid := func(format string, args ...any) error { return errs.Errorf(errs.Invalid, format, args...) }
	for _, entry := range c.Entries {
		if entry.ID == "" || len(entry.Remotes) == 0 || c.Interval < 1 {
			return invalid("a git entry needs an ID, a remote and an interval")
		}
		for _, r := range entry.Remotes {
			switch {
			case !slices.ContainsFunc(c.Access, func(a Access) bool { return a.URL == r.URL }):
				return invalid("nothing says how to fetch %s", r.URL)
			case len(r.Refspecs) == 0:
				return invalid("%s has no refspecs", r.URL)
			case !filepath.IsLocal(path.Join(".", r.Root)), !filepath.IsLocal(path.Join(".", r.Mountpoint)):
				return invalid("the root or mountpoint of %s leads out of the repository", r.URL)
			}
		}
	}
	for _, a := range c.Access {
		if strings.ContainsAny(string(a.User+a.Password), "\n\x00") {
			return invalid("the user or password for %s has a line break", a.URL)
		}
		if s := a.SSH; s != nil && (strings.ContainsAny(s.HostName+s.User+s.HostKeyAlias, "\"\\\r\n\x00") || !slices.Contains([]string{"yes", "accept-new", "no"}, s.Checking)) {
			return invalid("the ssh settings for %s are malformed", a.URL)
		}
	}
	return nil
}
