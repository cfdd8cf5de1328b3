package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"pillard/daemon/config"
	"pillard/daemon/formats"
)

var errTokenRefused = errors.New("the server refuses the token")

// A token is the Vault token in use.
type token struct {
	text string
	// end is zero if the token does not expire, or Vault has not said when.
	end time.Time
	// term is the TTL that a login gave it.
	term time.Duration
}

func (t token) endsWithin(d time.Duration) bool { return !t.end.IsZero() && time.Until(t.end) <= d }

// checkLogin refuses a source that does not name exactly one way to get a token.
func checkLogin(s *config.Source, scheme string) error {
	ways := len(slices.DeleteFunc([]string{s.TokenFile, s.TokenEnv, s.RoleID}, func(key string) bool { return key == "" }))
	switch {
	case (s.CertFile == "") != (s.KeyFile == ""):
		return errors.New("it needs both cert_file and key_file, or neither")
	case s.CertFile != "" && scheme != "https":
		return errors.New("cert_file needs an https address")
	case s.SecretIDFile != "" && s.RoleID == "":
		return errors.New("secret_id_file needs role_id")
	case ways > 1, ways == 0 && s.CertFile == "":
		return errors.New("it needs one way to log in: token_file, token_env, role_id or cert_file")
	case s.CertRole != "" && ways > 0, s.AuthMount != "" && s.TokenFile+s.TokenEnv != "":
		return errors.New("cert_role and auth_mount are for a login, which this source does not use")
	}
	return nil
}

// logsIn reports whether the daemon gets its own tokens.
func (v *vault) logsIn() bool { return v.config.TokenFile+v.config.TokenEnv == "" }

// session returns a client with the current token.
func (v *vault) session(ctx context.Context) (*api.Client, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	next, err := v.nextToken(ctx)
	if err != nil {
		return nil, err
	}
	if next.text != v.token.text {
		v.token = next
		select {
		case v.newToken <- struct{}{}:
		default:
		}
	}
	return v.clientWith(next.text), nil
}

func (v *vault) clientWith(token string) *api.Client {
	client := v.client.WithNamespace(v.config.Namespace)
	client.SetToken(token)
	return client
}

// nextToken needs v.mu. It reads a token file each time, because an agent may have replaced it.
func (v *vault) nextToken(ctx context.Context) (token, error) {
	if v.config.TokenFile != "" {
		text, err := readCredential("token_file", v.config.TokenFile)
		return token{text: text}, err
	}
	if v.config.TokenEnv != "" {
		text := strings.TrimSpace(os.Getenv(v.config.TokenEnv))
		if text == "" {
			return token{}, fmt.Errorf("there is no token in $%s", v.config.TokenEnv)
		}
		return token{text: text}, nil
	}
	// A token in the last quarter of its term could not be renewed.
	if v.token.text != "" && !v.token.endsWithin(v.token.term/4) {
		return v.token, nil
	}
	next, err := v.login(ctx)
	if err != nil && v.token.text != "" && !v.token.endsWithin(0) {
		return v.token, nil
	}
	return next, err
}

func readCredential(key, file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("can't read %s: %w", key, err)
	}
	text := strings.TrimSpace(string(formats.Text(data)))
	if text == "" {
		return "", fmt.Errorf("%s %s is empty", key, file)
	}
	return text, nil
}

// login gets a new token with AppRole or the client certificate.
func (v *vault) login(ctx context.Context) (_ token, err error) {
	s := v.config
	method, fields := "cert", map[string]any{"name": s.CertRole}
	if s.RoleID != "" {
		method, fields = "approle", map[string]any{"role_id": s.RoleID}
	}
	if s.SecretIDFile != "" {
		if fields["secret_id"], err = readCredential("secret_id_file", s.SecretIDFile); err != nil {
			return token{}, err
		}
	}
	// The login must use a new connection, which has the certificate as it is now.
	v.transport.CloseIdleConnections()
	at, asked := path.Join("auth", cmp.Or(s.AuthMount, method), "login"), time.Now()
	answer, err := v.clientWith("").Logical().WriteWithContext(ctx, at, fields)
	if err != nil {
		return token{}, fmt.Errorf("can't log in at %s: %w", at, explainVault(err))
	}
	if answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "" {
		return token{}, fmt.Errorf("the login at %s gave no token", at)
	}
	next := token{text: answer.Auth.ClientToken, term: time.Duration(answer.Auth.LeaseDuration) * time.Second}
	if next.term > 0 {
		next.end = asked.Add(next.term)
	}
	return next, nil
}

// setEnd records when the client's token ends, unless it has been replaced meanwhile.
func (v *vault) setEnd(client *api.Client, end time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.token.text == client.Token() {
		v.token.end = end
	}
}

// lookUp asks Vault when the client's token ends. It returns errTokenRefused if it has ended.
func (v *vault) lookUp(ctx context.Context, client *api.Client) error {
	asked := time.Now()
	self, err := client.Auth().Token().LookupSelfWithContext(ctx)
	if statusOf(err) == http.StatusForbidden {
		v.setEnd(client, asked)
		return errTokenRefused
	}
	if err == nil && self != nil && self.Data["expire_time"] != nil {
		left, _ := self.TokenTTL() // On an error it is 0, which errs on the safe side.
		// Vault rounds the TTL to the nearest second.
		v.setEnd(client, asked.Add(left-time.Second/2))
	}
	return explainVault(err)
}

// keepToken renews the current token for as long as Vault allows.
func (v *vault) keepToken(life context.Context) {
	for wait := time.Duration(0); ; {
		select {
		case <-life.Done():
			return
		case <-v.newToken:
		case <-time.After(wait):
		}
		wait = v.renewToken(life)
	}
}

// renewToken returns how long to wait for the next renewal. A token that can't be
// renewed may still be valid, so errors are left for a fetch to report.
func (v *vault) renewToken(life context.Context) time.Duration {
	const retry = time.Minute
	ctx, cancel := context.WithTimeout(life, fetchTimeout)
	defer cancel()
	client, err := v.session(ctx)
	if err != nil {
		return retry
	}
	asked := time.Now()
	renewed, err := client.Auth().Token().RenewSelfWithContext(ctx, 0)
	if err != nil || renewed == nil || renewed.Auth == nil || renewed.Auth.LeaseDuration <= 0 {
		return retry
	}
	left := time.Duration(renewed.Auth.LeaseDuration) * time.Second
	v.setEnd(client, asked.Add(left))
	return min(max(left/3, time.Second), time.Hour)
}
