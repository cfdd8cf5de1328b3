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

// Etcd is where several masters keep one store. docs/etcd.md describes each key.
type Etcd struct {
	Endpoints []string `yaml:"endpoints"`
	Prefix    string   `yaml:"prefix"`

	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`

	Timeout time.Duration `yaml:"timeout"`
	// StaleFor is how long the replica may answer after etcd last confirmed it.
	StaleFor time.Duration `yaml:"stale_for"`
	// KeepHistory is the age at which etcd's history is compacted. With 0 that is left to etcd.
	KeepHistory *time.Duration `yaml:"keep_history"`
}

// Name tells this daemon from others: by its host, and by its socket if that is not the usual one.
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
	for _, path := range []*string{&e.CAFile, &e.CertFile, &e.KeyFile} {
		if *path != "" {
			anchor(dir, path)
		}
	}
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
