package config

import "time"

// A Source is a place that references may point into. docs/secrets.md describes each key.
type Source struct {
	// Type is vault, azure, file or systemd.
	Type string `yaml:"type"`
	// TTL is how long a fetched value is used, if not the type's default.
	TTL     *time.Duration `yaml:"ttl"`
	Address string         `yaml:"address"`
	Dir     string         `yaml:"dir"`

	TokenFile string `yaml:"token_file"`
	TokenEnv  string `yaml:"token_env"`
	CAFile    string `yaml:"ca_file"`
	Namespace string `yaml:"namespace"`

	Identity string `yaml:"identity"`
	ClientID string `yaml:"client_id"`
	TenantID string `yaml:"tenant_id"`
}

func anchorSources(dir string, sources map[string]*Source) {
	for name, s := range sources {
		if s == nil {
			sources[name] = &Source{}
			continue
		}
		for _, path := range []*string{&s.Dir, &s.TokenFile, &s.CAFile} {
			if *path != "" {
				anchor(dir, path)
			}
		}
	}
}

// SecretFiles lists the daemon's own keys and tokens, which no reference may read.
func (c *Config) SecretFiles() []string {
	files := []string{c.KeyFile, c.Web.TLSKey}
	if c.Web.OIDC != nil {
		files = append(files, c.Web.OIDC.ClientSecretFile)
	}
	if c.Etcd != nil {
		files = append(files, c.Etcd.KeyFile)
	}
	for _, s := range c.Sources {
		files = append(files, s.TokenFile)
	}
	return files
}
