package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"pillard/saltbridge/wire"
)

// Etcd is where several masters keep one store.
type Etcd struct {
	// The members' URLs, all https or all http. The daemon uses the first until it
	// fails, then the next, so list the nearest first. Required.
	Endpoints []string `yaml:"endpoints"`
	// The prefix of pillard's keys. With authentication on, the etcd user needs readwrite on it. Default: /pillard/.
	Prefix string `yaml:"prefix"`

	// The CA that signed etcd's certificates, in PEM form. Default: the system's CAs.
	CAFile string `yaml:"ca_file"`
	// A client certificate, whose common name is the etcd user. It is read again for each new connection. Default: none.
	CertFile string `yaml:"cert_file"`
	// The private key of cert_file. Default: none.
	KeyFile string `yaml:"key_file"`

	// How long a request waits for etcd, across all members. A write waits three times as long. Default: 5s.
	Timeout time.Duration `yaml:"timeout"`
	// How long requests are still answered from the local replica after etcd becomes
	// unreachable. Those answers may hold a secret that another master has replaced. Default: 0s.
	StaleFor time.Duration `yaml:"stale_for"`
	// The age at which pillard compacts etcd's history. Compaction covers all of etcd, so
	// pillard does it only if it can see that etcd has no keys outside prefix. With 0s it
	// never does, and etcd needs --auto-compaction-retention. Default: 5m.
	KeepHistory *time.Duration `yaml:"keep_history"`
}

// Name identifies this daemon among the masters: its host name, and its socket if that is not the default.
func (c *Config) Name() string {
	host, _ := os.Hostname()
	return strings.TrimSuffix(host+":"+c.Socket, ":"+wire.DefaultSocket)
}

// TLS reports whether the endpoints are https.
func (e *Etcd) TLS() bool { return strings.HasPrefix(e.Endpoints[0], "https:") }

// Complete checks e, which may be nil, and fills in its defaults. Relative paths start at dir.
func (e *Etcd) Complete(dir string) error {
	if e == nil {
		return nil
	}
	if len(e.Endpoints) == 0 {
		return errors.New("etcd needs endpoints, as in endpoints: [https://etcd1.example.com:2379]")
	}
	for i, endpoint := range e.Endpoints {
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
			// It may hold a password, so it is not quoted.
			return fmt.Errorf("etcd's endpoint number %d must be a scheme, a host and a port, as in https://etcd1.example.com:2379", i+1)
		}
		if e.Endpoints[i] = u.Scheme + "://" + u.Host; e.TLS() != (u.Scheme == "https") {
			return errors.New("etcd's endpoints must be all https or all http")
		}
	}
	makeAbsolute(dir, &e.CAFile, &e.CertFile, &e.KeyFile)
	e.Prefix = strings.TrimSuffix(cmp.Or(e.Prefix, "/pillard"), "/") + "/"
	e.Timeout, e.KeepHistory = cmp.Or(e.Timeout, 5*time.Second), cmp.Or(e.KeepHistory, new(5*time.Minute))
	switch {
	case !e.TLS() && e.CAFile+e.CertFile+e.KeyFile != "":
		return errors.New("etcd has certificates, but its endpoints are http, which would not use them")
	case (e.CertFile == "") != (e.KeyFile == ""):
		return errors.New("etcd needs both cert_file and key_file, or neither")
	case min(e.Timeout, e.StaleFor, *e.KeepHistory) < 0:
		return errors.New("etcd's timeout, stale_for and keep_history can't be negative")
	}
	return nil
}
