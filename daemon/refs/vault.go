package refs

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"pillard/daemon/config"
	"pillard/daemon/formats"
	"pillard/saltbridge/value"
)

// vault is HashiCorp Vault or OpenBao. A path is the API's own.
type vault struct {
	client *api.Client
	config *config.Source
}

func newVault(s *config.Source) (*vault, error) {
	u, err := url.Parse(s.Address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("it needs an address, such as https://vault.example.com:8200")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return nil, errors.New("its address must be https, unless it is on loopback")
	}
	if (s.TokenFile == "") == (s.TokenEnv == "") {
		return nil, errors.New("it needs either token_file or token_env")
	}
	// Not api.DefaultConfig, in which the environment may name another server or turn off TLS checks.
	c := &api.Config{Address: s.Address, MaxRetries: 1, MinRetryWait: 100 * time.Millisecond, MaxRetryWait: 300 * time.Millisecond}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	c.HttpClient = &http.Client{
		Transport: transport,
		// The library follows a standby's one redirect itself.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if err := c.ConfigureTLS(&api.TLSConfig{CACert: s.CAFile}); err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	client, err := api.NewClient(c)
	if err != nil {
		return nil, err
	}
	return &vault{client: client, config: s}, nil
}

func (*vault) check(path string) error {
	// auth/token/lookup-self would give away the daemon's own token.
	if strings.Contains("/"+path, "/auth/token/lookup") || strings.HasPrefix(path, "auth/") || strings.HasPrefix(path, "sys/") {
		return errors.New("a reference can't point into Vault's auth/ or sys/")
	}
	return nil
}

// session reads the token each time, because an agent may have replaced it.
func (v *vault) session() (*api.Client, error) {
	token := os.Getenv(v.config.TokenEnv)
	if v.config.TokenFile != "" {
		data, err := os.ReadFile(v.config.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("can't read the token: %w", err)
		}
		token = strings.TrimPrefix(string(data), "\ufeff")
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, fmt.Errorf("there is no token in %s", cmp.Or(v.config.TokenFile, "$"+v.config.TokenEnv))
	}
	client := v.client.WithNamespace(v.config.Namespace)
	client.SetToken(token)
	return client, nil
}

func (v *vault) fetch(ctx context.Context, path string) (value.Value, *lease, error) {
	client, err := v.session()
	if err != nil {
		return nil, nil, err
	}
	secret, err := client.Logical().ReadWithContext(ctx, path)
	if err != nil {
		return nil, nil, explainVault(err)
	}
	if secret == nil || len(secret.Data) == 0 {
		return nil, nil, fmt.Errorf("nothing is at %s (a path in KV version 2 is MOUNT/data/NAME)", path)
	}
	data := secret.Data
	if _, versioned := data["metadata"]; versioned && strings.Contains(path, "/data/") {
		if data, _ = data["data"].(map[string]any); data == nil {
			return nil, nil, fmt.Errorf("the newest version of %s is deleted", path)
		}
	}
	text, err := json.Marshal(data)
	if err != nil {
		return nil, nil, errors.New("the answer is not JSON")
	}
	content, err := formats.Value(text, formats.JSON)
	return content, v.leaseOf(secret), err
}

func (v *vault) leaseOf(secret *api.Secret) *lease {
	if secret.LeaseID == "" || secret.LeaseDuration <= 0 {
		return nil
	}
	id, seconds := secret.LeaseID, secret.LeaseDuration
	l := &lease{term: time.Duration(seconds) * time.Second, revoke: func(ctx context.Context) error {
		client, err := v.session()
		if err != nil {
			return err
		}
		// With the ID in the path, a policy can confine the token to its own leases.
		_, err = client.Logical().WriteWithContext(ctx, "sys/leases/revoke/"+id, nil)
		return explainVault(err)
	}}
	if secret.Renewable {
		l.extend = func(ctx context.Context) (time.Duration, error) {
			client, err := v.session()
			if err != nil {
				return 0, err
			}
			renewed, err := client.Sys().RenewWithContext(ctx, id, seconds)
			if refusal, ok := errors.AsType[*api.ResponseError](err); ok && refusal.StatusCode == http.StatusBadRequest || err == nil && renewed == nil {
				return 0, errLeaseGone
			}
			if err != nil {
				return 0, explainVault(err)
			}
			return time.Duration(renewed.LeaseDuration) * time.Second, nil
		}
	}
	return l
}

// keepToken renews the token for as long as Vault lets it. Its leases end with it.
func (v *vault) keepToken(life context.Context) {
	const retry = time.Minute
	for wait := time.Duration(0); ; {
		select {
		case <-life.Done():
			return
		case <-time.After(wait):
		}
		wait = retry
		ctx, cancel := context.WithTimeout(life, fetchTimeout)
		// A token that can't be renewed may be good all the same. If not, a fetch says so.
		if client, err := v.session(); err == nil {
			if renewed, err := client.Auth().Token().RenewSelfWithContext(ctx, 0); err == nil && renewed != nil && renewed.Auth != nil {
				wait = min(max(time.Duration(renewed.Auth.LeaseDuration)*time.Second/3, time.Second), time.Hour)
			}
		}
		cancel()
	}
}

// explainVault leaves out the answer's body.
func explainVault(err error) error {
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return refused(refusal.StatusCode)
	}
	return unreachable(err)
}

func refused(status int) error {
	return fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
}

// unreachable keeps the text of only those errors that can't quote an answer.
func unreachable(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v", fetchTimeout)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	}
	return errors.New("the server gave no answer that could be read")
}
