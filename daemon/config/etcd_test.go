package config

import (
	"strings"
	"testing"
	"time"
)

func TestEtcd(t *testing.T) {
	c, err := parse([]byte("etcd: {endpoints: ['HTTPS://a:2379/ '], prefix: /site, ca_file: ca.pem, keep_history: 0s}"), "/etc")
	if err != nil {
		t.Fatal(err)
	}
	if e := c.Etcd; e.Endpoints[0] != "https://a:2379" || e.Prefix != "/site/" || e.CAFile != "/etc/ca.pem" || *e.KeepHistory != 0 || e.Timeout != 5*time.Second {
		t.Errorf("got %+v", e)
	}
	for text, want := range map[string]string{
		"{}":                      "needs endpoints",
		"{endpoints: ['a:2379']}": "a scheme, a host and a port",
		"{endpoints: ['https://me:hunter2@a:1']}":    "a scheme, a host and a port",
		"{endpoints: ['https://a:1', 'http://b:1']}": "all https or all http",
		"{endpoints: ['http://a:1'], ca_file: x}":    "would not use them",
		"{endpoints: ['https://a:1'], key_file: x}":  "both cert_file and key_file",
		"{endpoints: ['http://a:1'], timeout: -1s}":  "negative",
		"{endpoints: ['http://a:1'], stale: 1s}":     `unknown key "stale"`,
	} {
		if _, err := parse([]byte("etcd: "+text), "/etc"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want %q", text, err, want)
		}
	}
}
