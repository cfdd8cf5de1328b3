package config

import "time"

// A Source is a secret store that references may point into.
type Source struct {
	// One of vault, azure, file and systemd. Required.
	Type string `yaml:"type"`
	// How long a fetched value is cached. Default: 5m, or 0s for file and systemd.
	TTL *time.Duration `yaml:"ttl"`
	// The server's URL. It must be https, except for a Vault on loopback. Required for vault and azure.
	Address string `yaml:"address"`
	// The directory of the secrets. Links that lead out of it are refused. Required for file.
	Dir string `yaml:"dir"`

	// For vault, a file with a token. It is read for each call, so Vault Agent can replace it.
	// For azure, the token of a workload identity. Default: none, or $AZURE_FEDERATED_TOKEN_FILE.
	TokenFile string `yaml:"token_file"`
	// For vault, an environment variable with a token. Default: none.
	TokenEnv string `yaml:"token_env"`
	// For vault, log in with AppRole and this role ID. Default: none.
	RoleID string `yaml:"role_id"`
	// For vault, a file with AppRole's secret ID. It is read for each login. Default: none.
	SecretIDFile string `yaml:"secret_id_file"`
	// For vault, a client certificate in PEM form. It is also the login, unless
	// token_file, token_env or role_id is set. Default: none.
	CertFile string `yaml:"cert_file"`
	// For vault, the private key of cert_file. Default: none.
	KeyFile string `yaml:"key_file"`
	// For vault, the certificate role to log in with. Default: any that matches.
	CertRole string `yaml:"cert_role"`
	// For vault, where the auth method is mounted, without auth/. Default: approle or cert.
	AuthMount string `yaml:"auth_mount"`
	// For vault, the CA that signed the server's certificate, in PEM form. Default: the system's CAs.
	CAFile string `yaml:"ca_file"`
	// For vault, the namespace. Default: none.
	Namespace string `yaml:"namespace"`

	// Either managed or workload. No other identity is tried. Required for azure.
	Identity string `yaml:"identity"`
	// For azure, a user-assigned identity or the workload's application.
	// Default: the system-assigned identity, or $AZURE_CLIENT_ID for a workload.
	ClientID string `yaml:"client_id"`
	// For azure, the workload's tenant. Default: $AZURE_TENANT_ID.
	TenantID string `yaml:"tenant_id"`
}

func completeSources(dir string, sources map[string]*Source) {
	for name, s := range sources {
		if s == nil {
			sources[name] = &Source{}
			continue
		}
		makeAbsolute(dir, &s.Dir, &s.TokenFile, &s.SecretIDFile, &s.CertFile, &s.KeyFile, &s.CAFile)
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
		files = append(files, s.TokenFile, s.SecretIDFile, s.KeyFile)
	}
	return files
}
