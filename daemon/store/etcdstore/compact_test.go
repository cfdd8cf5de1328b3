package etcdstore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/config"
	"pillard/daemon/store/etcdstore"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func compacted(t *testing.T, client *clientv3.Client, revision int64) bool {
	_, err := client.Get(t.Context(), "any", clientv3.WithRev(revision))
	if !errors.Is(err, rpctypes.ErrCompacted) {
		must(t, err)
	}
	return err != nil
}

func (m *master) compacting(period time.Duration) *master {
	m.config.Etcd.KeepHistory = &period
	return m
}

// warns waits for a warning that has the cause and the fix.
func (m *master) warns(cause string) {
	m.t.Helper()
	eventually(m.t, "a warning that "+cause, func() bool {
		text := fmt.Sprint(m.ReplicaStatus().Warnings)
		return strings.Contains(text, cause) && strings.Contains(text, "--auto-compaction-retention")
	})
}

func TestHistoryIsCompacted(t *testing.T) {
	t.Parallel()
	a := plan(t, etcdtest.At(t, etcdtest.Start(t).URL)).compacting(50 * time.Millisecond)
	b := a.start().another().start()
	a.set("pw", value.Conceal("old"))
	old, client := a.keys("head")[0].ModRevision, a.client()
	b.stop()
	want := many(3000, 3000, "a")
	want["pw"] = value.Conceal("new")
	must(t, a.write(want))
	eventually(t, "the old revision to go", func() bool { return compacted(t, client, old) })
	b.start().has(want)
}

func TestOtherProgramsKeepTheirHistory(t *testing.T) {
	t.Parallel()
	a := plan(t, etcdtest.At(t, etcdtest.Start(t).URL)).compacting(20 * time.Millisecond)
	client, prefix := a.client(), a.config.Etcd.Prefix
	direct, err := etcdstore.Dial(a.config.Etcd)
	must(t, err)
	defer direct.Close()
	for _, key := range []string{"\x00", strings.TrimSuffix(prefix, "/"), clientv3.GetPrefixRangeEnd(prefix), "\xff\xff"} {
		put, err := client.Put(t.Context(), key, "theirs")
		must(t, err)
		a.start().set("a", key)
		a.warns("has keys outside")
		if _, err := direct.Compact(t.Context(), put.Header.Revision+1); !errors.Is(err, etcdstore.ErrMayNotCompact) || compacted(t, client, put.Header.Revision) {
			t.Fatalf("with the key %q: %v", key, err)
		}
		_, err = client.Delete(t.Context(), key)
		must(t, err)
		eventually(t, "compaction to resume", func() bool { return compacted(t, client, put.Header.Revision) && len(a.ReplicaStatus().Warnings) == 0 })
		a.stop()
	}
}

func TestAuthentication(t *testing.T) {
	t.Parallel()
	testAuthentication(t, etcdtest.Start(t))
}

// testAuthentication returns a master, not yet started, whose user may read all of etcd but is not root.
func testAuthentication(t *testing.T, etcd *etcdtest.Member) (reader *master) {
	serverCert, serverKey := etcdtest.Certificate(t, "server")
	admin, ctx := etcdtest.Client(t, etcd.URL), t.Context()
	shared := etcdtest.At(t, "https://"+etcdtest.FreeAddress())
	succeeds := func(_ any, err error) { t.Helper(); must(t, err) }
	users, trusted := map[string]*master{}, []byte{}
	for _, name := range []string{"root", "confined", "reader", "stranger"} {
		c := *shared
		c.CAFile = serverCert
		c.CertFile, c.KeyFile = etcdtest.Certificate(t, name)
		users[name], trusted = plan(t, &c), slices.Concat(trusted, read(t, c.CertFile))
		succeeds(admin.RoleAdd(ctx, name))
		succeeds(admin.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true}))
		succeeds(admin.UserGrantRole(ctx, name, name))
	}
	for _, name := range []string{"confined", "reader"} {
		succeeds(admin.RoleGrantPermission(ctx, name, shared.Prefix, clientv3.GetPrefixRangeEnd(shared.Prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	}
	succeeds(admin.RoleGrantPermission(ctx, "reader", "\x00", "\x00", clientv3.PermissionType(clientv3.PermRead)))
	trustedFile := filepath.Join(t.TempDir(), "users.pem")
	must(t, os.WriteFile(trustedFile, trusted, 0o600))
	etcd.Kill()
	etcd.Restart(t, "--listen-client-urls", etcd.URL+","+shared.Endpoints[0],
		"--cert-file", serverCert, "--key-file", serverKey, "--client-cert-auth", "--trusted-ca-file", trustedFile)
	admin = etcdtest.Client(t, etcd.URL)
	succeeds(admin.AuthEnable(ctx))

	// Rights to the prefix are enough for all but compaction: large writes and rotations take the write lock.
	a, want := users["confined"].compacting(time.Hour).start(), many(3, 1<<20, "a")
	must(t, a.write(want))
	must(t, a.rotate())
	a.another().start().has(want)
	a.warns("may not see")
	fails(t, users["stranger"].try(), errs.Unavailable, "permission denied", "readwrite on the prefix")

	root := users["root"].compacting(20 * time.Millisecond)
	root.copyKeys(a)
	root.start().has(want)
	secure, err := config.ClientTLS(serverCert, root.config.Etcd.CertFile, root.config.Etcd.KeyFile)
	must(t, err)
	observer, err := clientv3.New(clientv3.Config{Endpoints: shared.Endpoints, TLS: secure})
	must(t, err)
	defer observer.Close()
	eventually(t, "root to compact", func() bool { return compacted(t, observer, 2) })
	users["reader"].copyKeys(a)
	return users["reader"]
}
