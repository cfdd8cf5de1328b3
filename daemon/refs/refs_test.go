package refs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azfake "github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets/fake"

	"pillard/daemon/config"
	"pillard/saltbridge/py/pyjson"
)

func resolver(t testing.TB, keyFile string, sources map[string]*config.Source) *Resolver {
	c := config.Default()
	c.KeyFile, c.Sources = keyFile, sources
	r := New(c, slog.New(slog.DiscardHandler))
	t.Cleanup(r.Close)
	return r
}

// get returns a reference's value as JSON, or its error.
func get(r *Resolver, ref string) string {
	secret, err := r.Get(context.Background(), ref)
	if err != nil {
		return "error: " + err.Error()
	}
	return pyjson.Line(secret.Reveal())
}

// expect wants each reference's value, or a part of its error.
func expect(t *testing.T, r *Resolver, cases map[string]string) {
	t.Helper()
	for ref, want := range cases {
		got := get(r, ref)
		if got != want && (!strings.HasPrefix(got, "error: ") || !strings.Contains(got, want) || strings.Contains(got, "canary")) {
			t.Errorf("%s: got %s, want %s", ref, got, want)
		}
	}
}

func TestFiles(t *testing.T) {
	top := t.TempDir()
	dir := top + "/in"
	write := func(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }
	if err := errors.Join(os.Mkdir(dir, 0o700), write(dir+"/pw", "one\n"), write(dir+"/wide", "\xff\xfeo\x00k\x00\r\x00\n\x00"), write(dir+"/json", `{"a": 1}`), write(dir+"/kek", "canary"),
		write(top+"/out", "canary"), write(dir+"/empty", ""), os.Symlink("../out", dir+"/link"), os.Link(dir+"/kek", dir+"/twin"),
		syscall.Mkfifo(dir+"/pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	r := resolver(t, dir+"/kek", map[string]*config.Source{"f": {Type: "file", Dir: dir}, "s": {Type: "systemd"}})
	expect(t, r, map[string]string{
		"file://f/pw": `"one"`, "systemd://s/pw": `"one"`, "file://f/json#a": "1", "file://f/json#b": "no field", "file://f/pw#a": "no JSON",
		"file://f/../out": "needs a path", "file://f/%2e%2e/out": "needs a path", "file://f/link": "escapes", "file://" + top + "/out": "has the form",
		"systemd://s/kek": "own key", "file://f/twin": "own key", "file://f/pipe": "not a regular", "file://f/empty": "is empty",
		"file://f/wide": `"ok"`, "file://f/pw?version=1": "only option",
		"file://f/absent": "no such file", "vault://f/pw": "begin with file://", "file://g/pw": "only f, s",
	})
	if err := write(dir+"/pw", "two"); err != nil {
		t.Fatal(err)
	}
	expect(t, r, map[string]string{"file://f/pw": `"two"`})
}

func TestBadSources(t *testing.T) {
	for want, s := range map[string]*config.Source{
		"type must": {Type: "s3"}, "needs a dir": {Type: "file"}, "needs an address": {Type: "vault"},
		"must be https":       {Type: "vault", Address: "http://vault.invalid"},
		"token_file":          {Type: "vault", Address: "https://vault.invalid"},
		"one way to log in":   {Type: "vault", Address: "https://vault.invalid", TokenEnv: "T", RoleID: "r"},
		"needs role_id":       {Type: "vault", Address: "https://vault.invalid", SecretIDFile: "s"},
		"or neither":          {Type: "vault", Address: "https://vault.invalid", CertFile: "c"},
		"an https address":    {Type: "vault", Address: "http://localhost", CertFile: "c", KeyFile: "k"},
		"does not use":        {Type: "vault", Address: "https://vault.invalid", TokenEnv: "T", AuthMount: "m"},
		"managed or workload": {Type: "azure", Address: "https://vault.invalid"},
	} {
		if err := Validate(&config.Config{Sources: map[string]*config.Source{"s": s}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// fakeAzure serves the secrets that dates has, each with its path as its value.
func fakeAzure(t *testing.T, dates map[string]*azsecrets.SecretAttributes) *Resolver {
	server := &fake.Server{GetSecret: func(_ context.Context, name, version string, _ *azsecrets.GetSecretOptions) (ok azfake.Responder[azsecrets.GetSecretResponse], bad azfake.ErrorResponder) {
		text := strings.Trim(name+"/"+version, "/")
		if attributes, known := dates[text]; known {
			ok.SetResponse(http.StatusOK, azsecrets.GetSecretResponse{Secret: azsecrets.Secret{Value: &text, Attributes: attributes}}, nil)
		} else {
			bad.SetResponseError(http.StatusForbidden, "canary")
		}
		return ok, bad
	}}
	client, err := azsecrets.NewClient("https://name.vault.example.invalid", &azfake.TokenCredential{},
		&azsecrets.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: fake.NewServerTransport(server)}})
	if err != nil {
		t.Fatal(err)
	}
	r := resolver(t, "", nil)
	r.sources["a"] = source{&azure{client}, "azure", defaultTTL}
	return r
}

func TestAzureFake(t *testing.T) {
	r := fakeAzure(t, map[string]*azsecrets.SecretAttributes{"db": nil, "db/0f": {}})
	expect(t, r, map[string]string{"azure://a/db": `"db"`, "azure://a/db/0f": `"db/0f"`, "azure://a/other": "403 Forbidden", "azure://a/a/b/c": "NAME/VERSION"})
}

func TestAnAzureSecretIsServedOnlyBetweenItsDates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fakeAzure(t, map[string]*azsecrets.SecretAttributes{
			"db": {NotBefore: new(time.Now().Add(time.Minute)), Expires: new(time.Now().Add(2 * time.Minute))},
		})
		// All three are within one TTL.
		for _, want := range []string{"not valid before", `"db"`, "expired at"} {
			expect(t, r, map[string]string{"azure://a/db": want})
			time.Sleep(time.Minute)
		}
	})
}

// A slow backend counts its fetches.
type slow struct {
	fetches atomic.Int64
	down    atomic.Bool
}

func (*slow) check(location) error { return nil }

func (s *slow) fetch(ctx context.Context, _ location) (fetched, error) {
	count := s.fetches.Add(1)
	if s.down.Load() {
		<-ctx.Done()
		return fetched{}, unreachable(ctx.Err())
	}
	time.Sleep(time.Second)
	return fetched{content: int(count)}, nil
}

func TestJoinedCachedAndNeverOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, a, b := resolver(t, "", nil), &slow{}, &slow{}
		r.sources["a"], r.sources["b"] = source{a, "x", time.Minute}, source{b, "x", time.Minute}
		crowd := func(cases map[string]string) {
			var group sync.WaitGroup
			for range 100 {
				group.Go(func() { expect(t, r, cases) })
			}
			group.Wait()
		}
		crowd(map[string]string{"x://a/p": "1", "x://b/p": "1"})
		a.down.Store(true)
		crowd(map[string]string{"x://a/p": "1"})
		time.Sleep(time.Minute)
		crowd(map[string]string{"x://a/p": "no answer within", "x://b/p": "2"})
		a.down.Store(false)
		time.Sleep(failureTTL)
		crowd(map[string]string{"x://a/p": "3"})

		// A rotation does not settle for a fetch that began before it.
		go get(r, "x://b/q")
		time.Sleep(time.Second / 2)
		if err := r.Expire(t.Context(), "x://b/q"); err != nil {
			t.Fatal(err)
		}
		crowd(map[string]string{"x://b/q": "4"})
	})
}

// BenchmarkFleet serves 1,000 minions that share ten references, from cold.
func BenchmarkFleet(b *testing.B) {
	var fetches atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet {
			fetches.Add(1)
		}
		fmt.Fprint(w, `{"data": {"data": {"pw": "x"}, "metadata": {}}}`)
	}))
	defer server.Close()
	b.Setenv("TOKEN", "t")
	r := resolver(b, "", map[string]*config.Source{"v": {Type: "vault", Address: server.URL, TokenEnv: "TOKEN"}})
	for b.Loop() {
		_ = r.Keep(b.Context(), nil, time.Now())
		var group sync.WaitGroup
		for range 1000 {
			group.Go(func() {
				for i := range 10 {
					if _, err := r.Get(b.Context(), fmt.Sprintf("vault://v/secret/data/%d#pw", i)); err != nil {
						b.Error(err)
					}
				}
			})
		}
		group.Wait()
	}
	b.ReportMetric(float64(fetches.Load())/float64(b.N), "fetches/op")
}
