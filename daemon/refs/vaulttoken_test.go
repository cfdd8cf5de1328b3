package refs

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"pillard/daemon/config"
	"pillard/daemon/refs/vaulttest"
	"pillard/daemon/store/etcdtest"
)

func answer(t *testing.T, text string) *api.Secret {
	secret, err := api.ParseSecret(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

func save(t *testing.T, file, text string) string {
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited a minute for " + what)
		}
	}
}

// resolver has one source, which asks Vault about a lease on every request.
func (v *leasingVault) resolver(t *testing.T, s config.Source) *Resolver {
	s.Type, s.TTL = "vault", new(time.Duration(0))
	if s.Address == "" {
		s.Address, s.CAFile = v.Address, v.CAFile
	}
	return resolver(t, "", map[string]*config.Source{"v": &s})
}

// fresh returns a valid credential that is not old.
func (v *leasingVault) fresh(t *testing.T, r *Resolver, old string) string {
	t.Helper()
	user := get(r, leasedUser)
	if user == old || !v.exists(user) {
		t.Fatalf("got %s after %s", user, old)
	}
	return user
}

func (v *leasingVault) token(t *testing.T, options string) string {
	return answer(t, v.Write("auth/token/create", `{"policies": ["pillard"], `+options+`}`)).Auth.ClientToken
}

func TestALeaseEndsWithItsToken(t *testing.T) {
	t.Parallel()
	v := withLeases(t, vaulttest.Start(t), `{"ttl": 3600}`)
	withToken := func(t *testing.T, s config.Source, token string) (*Resolver, string) {
		s.TokenFile = save(t, filepath.Join(t.TempDir(), "token"), token)
		return v.resolver(t, s), s.TokenFile
	}
	t.Run("revoked, then replaced twice", func(t *testing.T) {
		token := v.token(t, `"ttl": "1h"`)
		r, file := withToken(t, config.Source{}, token)
		user := v.fresh(t, r, "")
		expect(t, r, map[string]string{leasedUser: user})
		v.Write("auth/token/revoke", `{"token": "`+token+`"}`)
		expect(t, r, map[string]string{leasedUser: "403"})
		for range 2 {
			save(t, file, "\ufeff"+v.token(t, `"ttl": "1h"`)+"\r\n")
			user = v.fresh(t, r, user)
		}
	})
	t.Run("the lease alone is revoked", func(t *testing.T) {
		r, _ := withToken(t, config.Source{}, v.token(t, `"ttl": "1h"`))
		user := v.fresh(t, r, "")
		v.Write("sys/leases/revoke-prefix/mq", `{"sync": true}`)
		v.fresh(t, r, user)
	})
	t.Run("it may not look itself up", func(t *testing.T) {
		r, _ := withToken(t, config.Source{}, v.token(t, `"no_default_policy": true`))
		expect(t, r, map[string]string{leasedUser: "default policy"})
	})
	t.Run("it expires while Vault is unreachable", func(t *testing.T) {
		var down atomic.Bool
		target, _ := url.Parse(v.Address)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusNotImplemented) // The client does not retry this one.
			} else {
				httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, request)
			}
		}))
		defer proxy.Close()
		lasting, _ := withToken(t, config.Source{Address: proxy.URL}, v.token(t, `"ttl": "1h"`))
		kept := v.fresh(t, lasting, "")
		ending, _ := withToken(t, config.Source{Address: proxy.URL}, v.token(t, `"ttl": "4s", "renewable": false`))
		user := v.fresh(t, ending, "")
		down.Store(true)
		eventually(t, "Vault to revoke the credential", func() bool { get(ending, leasedUser); return !v.exists(user) })
		expect(t, ending, map[string]string{leasedUser: "501"})
		expect(t, lasting, map[string]string{leasedUser: kept})
	})
}

func TestLogins(t *testing.T) {
	t.Parallel()
	v := withLeases(t, vaulttest.StartTLS(t), `{"ttl": 3600}`)
	v.Write("secret/data/app", `{"data": {"pw": "one"}}`)
	v.Write("sys/auth/roles", `{"type": "approle"}`)
	appRole := func(name, options string) config.Source {
		v.Write("auth/roles/role/"+name, `{"token_policies": "pillard", "role_id": "`+name+`", `+options+`}`)
		secretID := answer(t, v.Write("auth/roles/role/"+name+"/secret-id", "")).Data["secret_id"].(string)
		return config.Source{RoleID: name, AuthMount: "roles", SecretIDFile: save(t, filepath.Join(t.TempDir(), "id"), secretID+"\n")}
	}
	cert, key := etcdtest.Certificate(t, "master")
	pem, _ := os.ReadFile(cert)
	role, _ := json.Marshal(map[string]string{"certificate": string(pem), "token_policies": "pillard"})
	v.Write("sys/auth/cert", `{"type": "cert"}`)
	v.Write("auth/cert/certs/master", string(role))

	for mount, s := range map[string]config.Source{"roles": appRole("long", `"token_ttl": "1h"`), "cert": {CertFile: cert, KeyFile: key, CertRole: "master"}} {
		t.Run(mount, func(t *testing.T) {
			r := v.resolver(t, s)
			user := v.fresh(t, r, "")
			// A path that the policy denies must not cost the token, and with it the lease.
			expect(t, r, map[string]string{"vault://v/secret/data/app#pw": `"one"`, "vault://v/other/data/app": "403"})
			expect(t, r, map[string]string{leasedUser: user})
			for _, ref := range []string{"vault://v/secret/data/app#pw", leasedUser} {
				v.Write("sys/leases/revoke-prefix/auth/"+mount, `{"sync": true}`)
				if got := get(r, ref); strings.HasPrefix(got, "error") {
					t.Fatalf("after the token was revoked: %s", got)
				}
				user = v.fresh(t, r, user)
			}
		})
	}
	t.Run("a token at its maximum TTL is replaced", func(t *testing.T) {
		r := v.resolver(t, appRole("short", `"token_ttl": "4s", "token_max_ttl": "4s"`))
		user := v.fresh(t, r, "")
		eventually(t, "Vault to revoke the credential", func() bool { return !v.exists(user) })
		v.fresh(t, r, user)
	})
	t.Run("refused", func(t *testing.T) {
		wrong := appRole("wrong", `"token_ttl": "1h"`)
		save(t, wrong.SecretIDFile, "canary")
		strayCert, strayKey := etcdtest.Certificate(t, "stray")
		for want, s := range map[string]config.Source{"auth/roles/login": wrong, "auth/cert/login": {CertFile: strayCert, KeyFile: strayKey}} {
			expect(t, v.resolver(t, s), map[string]string{leasedUser: "can't log in at " + want})
		}
	})
}
