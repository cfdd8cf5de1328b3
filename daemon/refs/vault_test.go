package refs

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"pillard/daemon/config"
	"pillard/daemon/refs/vaulttest"
)

// A leasingVault is a real Vault that issues credentials at mq/creds/app, and has a policy named pillard.
type leasingVault struct {
	*vaulttest.Server
	users sync.Map
}

const leasedUser = "vault://v/mq/creds/app#username"

// exists reports whether a credential, as get returns it, is valid.
func (v *leasingVault) exists(user string) bool {
	there, _ := v.users.Load(user)
	return there == true
}

func withLeases(t *testing.T, server *vaulttest.Server, lease string) *leasingVault {
	v := &leasingVault{Server: server}
	// Vault's RabbitMQ engine creates and removes users on this mock.
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if name, ok := strings.CutPrefix(request.URL.Path, "/api/users/"); ok {
			v.users.Store(`"`+name+`"`, request.Method == http.MethodPut)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	t.Cleanup(broker.Close)
	v.Write("sys/mounts/mq", `{"type": "rabbitmq"}`)
	v.Write("mq/config/connection", `{"connection_uri": "`+broker.URL+`", "username": "u", "password": "p", "verify_connection": false}`)
	v.Write("mq/config/lease", lease)
	v.Write("mq/roles/app", `{"tags": "management"}`)
	// This is the policy in docs/reference/sources.md.
	policy, _ := json.Marshal(map[string]string{"policy": `
		path "secret/*" { capabilities = ["read"] }
		path "mq/creds/app" { capabilities = ["read"] }
		path "sys/leases/revoke/mq/creds/app/*" { capabilities = ["update"] }`})
	v.Write("sys/policies/acl/pillard", string(policy))
	return v
}

func TestRealVault(t *testing.T) {
	server := withLeases(t, vaulttest.Start(t), `{"ttl": 4, "max_ttl": 60}`)
	exists := server.exists
	server.Write("secret/data/app", `{"data": {"pw": "one", "port": 5432, "big": 9007199254740991}}`)
	server.Write("secret/data/gone", `{"data": {"pw": "canary"}}`)
	server.Call(http.MethodDelete, "secret/data/gone", "")
	server.Write("sys/mounts/old", `{"type": "kv"}`)
	server.Write("old/data/app", `{"pw": "canary"}`)

	// This token ends unless it is renewed.
	made, err := api.ParseSecret(strings.NewReader(server.Write("auth/token/create", `{"policies": ["pillard"], "period": "4s"}`)))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOD", made.Auth.ClientToken)
	t.Setenv("BAD", "canary")
	closed := httptest.NewServer(nil)
	closed.Close()
	r := resolver(t, "", map[string]*config.Source{
		"v":    {Type: "vault", Address: server.Address, TokenEnv: "GOOD"},
		"file": {Type: "vault", Address: server.Address, TokenFile: server.TokenFile},
		"bad":  {Type: "vault", Address: server.Address, TokenEnv: "BAD"},
		"down": {Type: "vault", Address: closed.URL, TokenEnv: "BAD"},
	})
	expect(t, r, map[string]string{
		"vault://v/secret/data/app#pw": `"one"`, "vault://file/secret/data/app": `{"big": 9007199254740991, "port": 5432, "pw": "one"}`,
		"vault://v/secret/data/absent": "nothing is at", "vault://v/secret/app": "MOUNT/data/NAME", "vault://v/secret/data/gone#pw": "deleted",
		"vault://v/auth/token/lookup-self#id": "can't point", "vault://bad/secret/data/app": "403", "vault://down/secret/data/app": "refused",
	})
	server.Write("secret/data/app", `{"data": {"pw": "two"}}`)
	expect(t, r, map[string]string{"vault://v/secret/data/app#pw": `"one"`})
	if err := r.Expire(t.Context(), "vault://v/secret/data/app#pw"); err != nil {
		t.Fatal(err)
	}
	expect(t, r, map[string]string{"vault://v/secret/data/app#pw": `"two"`})
	expect(t, r, map[string]string{
		"vault://v/secret/data/app?version=1#pw": `"one"`, "vault://v/secret/data/app?version=2#pw": `"two"`,
		"vault://v/secret/data/app?version=3": "nothing is at version 3", "vault://v/secret/data/gone?version=1": "version 1 of secret/data/gone is deleted",
		"vault://v/secret/data/app?version=0": "only option", "vault://v/secret/data/app?v=1": "only option", "vault://v/secret/data/app#pw?version=1": "goes before",
		"vault://v/mq/creds/app?version=1": "only KV version 2", "vault://file/old/data/app?version=1": "no versions",
	})

	const ref = leasedUser
	first := get(r, ref)
	time.Sleep(5 * time.Second)
	if again := get(r, ref); again != first || !exists(first) {
		t.Fatalf("the lease was not renewed: %s, then %s", first, again)
	}
	if err := r.Keep(t.Context(), []string{"vault://v/mq/creds/app#password"}, time.Now()); err != nil || get(r, ref) != first {
		t.Fatalf("a lease that is in use was dropped: %v", err)
	}
	if err := r.Keep(t.Context(), nil, time.Now().Add(-time.Hour)); err != nil || !exists(first) {
		t.Fatalf("an old list of references revoked a new lease: %v", err)
	}
	if err := r.Keep(t.Context(), nil, time.Now()); err != nil || exists(first) {
		t.Fatalf("the lease was not revoked: %v", err)
	}
	if second := get(r, ref); second == first || !exists(second) {
		t.Fatalf("got %s after %s", second, first)
	}
}
