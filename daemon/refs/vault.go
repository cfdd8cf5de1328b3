package refs

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"pillard/daemon/config"
	"pillard/daemon/formats"
)

// vault is HashiCorp Vault or OpenBao. A path is the API's own.
type vault struct {
	client    *api.Client
	transport *http.Transport
	config    *config.Source
	// newToken tells keepToken that the token was replaced.
	newToken chan struct{}

	mu    sync.Mutex
	token token
}

func newVault(s *config.Source) (*vault, error) {
	u, err := url.Parse(s.Address)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("it needs an address, such as https://vault.example.com:8200")
	}
	if u.Scheme == "http" && !config.Loopback(u.Hostname()) {
		return nil, errors.New("its address must be https, unless it is on loopback")
	}
	if err := checkLogin(s, u.Scheme); err != nil {
		return nil, err
	}
	// Not api.DefaultConfig, in which the environment may name another server or turn off TLS checks.
	c := &api.Config{Address: s.Address, MaxRetries: 1, MinRetryWait: 100 * time.Millisecond, MaxRetryWait: 300 * time.Millisecond}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = config.ClientTLS(s.CAFile, s.CertFile, s.KeyFile); err != nil {
		return nil, err
	}
	c.HttpClient = &http.Client{
		Transport: transport,
		// The library follows a standby's one redirect itself.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	client, err := api.NewClient(c)
	if err != nil {
		return nil, err
	}
	return &vault{client: client, transport: transport, config: s, newToken: make(chan struct{}, 1)}, nil
}

func (*vault) check(at location) error {
	switch path := at.path; {
	// auth/token/lookup-self would give away the daemon's own token.
	case strings.Contains("/"+path, "/auth/token/lookup"), strings.HasPrefix(path, "auth/"), strings.HasPrefix(path, "sys/"):
		return errors.New("a reference can't point into Vault's auth/ or sys/")
	case at.version > 0 && !strings.Contains(path, "/data/"):
		return errors.New("only KV version 2 has versions, and its paths are MOUNT/data/NAME")
	}
	return nil
}

// read returns Vault's answer, and the client whose token got it.
func (v *vault) read(ctx context.Context, at location) (*api.Secret, *api.Client, error) {
	query := url.Values{}
	if at.version > 0 {
		query.Set("version", strconv.Itoa(at.version))
	}
	for retried := false; ; retried = true {
		client, err := v.session(ctx)
		if err != nil {
			return nil, nil, err
		}
		secret, err := client.Logical().ReadWithDataWithContext(ctx, at.path, query)
		// Vault answers 403 both to a revoked token and to a path that the policy denies.
		if retried || statusOf(err) != http.StatusForbidden || !v.logsIn() || !errors.Is(v.lookUp(ctx, client), errTokenRefused) {
			return secret, client, explainVault(err)
		}
	}
}

func (v *vault) fetch(ctx context.Context, at location) (fetched, error) {
	secret, client, err := v.read(ctx, at)
	if err != nil {
		return fetched{}, err
	}
	data, err := dataOf(secret, at)
	if err != nil {
		return fetched{}, err
	}
	text, err := json.Marshal(data)
	if err != nil {
		return fetched{}, errors.New("the answer is not JSON")
	}
	content, err := formats.Value(text, formats.JSON)
	if err != nil || secret.LeaseID == "" || secret.LeaseDuration <= 0 {
		return fetched{content: content}, err
	}
	l := v.leaseOf(secret, client)
	if err := v.lookUp(ctx, client); err != nil {
		_ = l.revoke(ctx) // No minion has it, and it runs out anyway.
		return fetched{}, fmt.Errorf("can't tell when the lease's token ends, which needs Vault's default policy: %w", err)
	}
	return fetched{content: content, lease: l}, nil
}

// dataOf returns a secret's fields, without the wrapping of KV version 2.
func dataOf(secret *api.Secret, at location) (map[string]any, error) {
	what := at.path
	if at.version > 0 {
		what = fmt.Sprintf("version %d of %s", at.version, at.path)
	}
	if secret == nil || len(secret.Data) == 0 {
		return nil, fmt.Errorf("nothing is at %s (a path in KV version 2 is MOUNT/data/NAME)", what)
	}
	_, versioned := secret.Data["metadata"]
	data, _ := secret.Data["data"].(map[string]any)
	switch {
	case !versioned && at.version > 0:
		return nil, fmt.Errorf("%s is not in KV version 2, so it has no versions", at.path)
	case !versioned, !strings.Contains(at.path, "/data/"):
		return secret.Data, nil
	case data == nil:
		return nil, fmt.Errorf("%s is deleted", what)
	}
	return data, nil
}

// leaseOf describes the lease of a secret that owner read.
func (v *vault) leaseOf(secret *api.Secret, owner *api.Client) *lease {
	id, seconds := secret.LeaseID, secret.LeaseDuration
	l := &lease{term: time.Duration(seconds) * time.Second}
	l.confirm = func(ctx context.Context) (time.Time, error) { return v.confirm(ctx, id, owner) }
	l.revoke = func(ctx context.Context) error {
		client, err := v.session(ctx)
		if err != nil {
			return err
		}
		// With the ID in the path, a policy can confine the token to its own leases.
		_, err = client.Logical().WriteWithContext(ctx, "sys/leases/revoke/"+id, nil)
		return explainVault(err)
	}
	if secret.Renewable {
		l.extend = func(ctx context.Context) (time.Duration, error) {
			client, err := v.session(ctx)
			if err != nil {
				return 0, err
			}
			renewed, err := client.Sys().RenewWithContext(ctx, id, seconds)
			if statusOf(err) == http.StatusBadRequest || err == nil && renewed == nil {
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

// confirm implements lease.confirm. Vault revokes a lease when the token that took it ends,
// and only the current token is renewed, so a lease of an earlier token is no longer served.
func (v *vault) confirm(ctx context.Context, id string, owner *api.Client) (time.Time, error) {
	_, _ = v.session(ctx) // This notices a new token. If there is none, the owner's may still be valid.
	err := v.lookUp(ctx, owner)
	if err == nil {
		if _, err = owner.Sys().LookupWithContext(ctx, id); statusOf(err) == http.StatusBadRequest {
			return time.Time{}, errLeaseGone
		}
		err = explainVault(err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.token.text != owner.Token() || errors.Is(err, errTokenRefused) || err != nil && v.token.endsWithin(0) {
		return time.Time{}, errLeaseGone
	}
	return v.token.end, err
}

// statusOf returns the HTTP status of Vault's refusal, or 0 for any other error.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// explainVault leaves out the answer's body, which may quote a secret.
func explainVault(err error) error {
	if status := statusOf(err); status != 0 {
		return refused(status)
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
