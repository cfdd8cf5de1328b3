package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Changes names the keys in which next differs from c: those that a reload applies, and those that need a restart.
func (c *Config) Changes(next *Config) (live, later []string) {
	a, b := reflect.ValueOf(*c), reflect.ValueOf(*next)
	for i := range a.NumField() {
		key, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("yaml"), ",")
		switch {
		case key == "" || key == "-" || reflect.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()):
		case slices.Contains([]string{"pillar_roots", "master_user", "admin_group", "log_level"}, key):
			live = append(live, key)
		default:
			later = append(later, key)
		}
	}
	return live, later
}

// completeService checks the keys that concern the service as a whole, and finds the key of key_credential.
func (c *Config) completeService() error {
	if _, _, err := net.SplitHostPort(c.MetricsListen); c.MetricsListen != "" && err != nil {
		return fmt.Errorf("metrics_listen is an address and a port, such as 127.0.0.1:9750, not %q", c.MetricsListen)
	}
	if c.KeyCredential == "" {
		return nil
	}
	if c.KeyCredential != filepath.Base(c.KeyCredential) {
		return errors.New("key_credential is the name of a systemd credential, not a path")
	}
	c.KeyFile = filepath.Join(cmp.Or(os.Getenv("CREDENTIALS_DIRECTORY"), "/run/credentials/pillard.service"), c.KeyCredential)
	return nil
}
