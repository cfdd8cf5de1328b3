package etcdstore_test

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// These tests drive this package through the store, its only user.
func TestMain(m *testing.M) { os.Exit(etcdtest.WithEtcd(m)) }

type (
	values   = map[string]value.Value
	keyValue = mvccpb.KeyValue
)

// A master is a store, and what is needed to open it again.
type master struct {
	*store.Store
	t      *testing.T
	config *config.Config
}

// plan returns a master that has yet to start.
func plan(t *testing.T, etcd *config.Etcd) *master {
	dir := t.TempDir()
	m := &master{t: t, config: &config.Config{Socket: dir, StateDir: dir + "/state", KeyFile: dir + "/kek", Etcd: etcd}}
	t.Cleanup(m.stop)
	return m
}

// first starts a master in the package's etcd, or in another.
func first(t *testing.T, endpoints ...string) *master {
	etcd := etcdtest.Config(t)
	if len(endpoints) > 0 {
		etcd = etcdtest.At(t, endpoints...)
	}
	return plan(t, etcd).start()
}

// another plans a master with m's etcd and a copy of its key file.
func (m *master) another(endpoints ...string) *master {
	etcd := *m.config.Etcd
	if len(endpoints) > 0 {
		etcd.Endpoints = endpoints
	}
	next := plan(m.t, &etcd)
	next.copyKeys(m)
	return next
}

func (m *master) copyKeys(from *master) {
	must(m.t, os.WriteFile(m.config.KeyFile, read(m.t, from.config.KeyFile), 0o600))
}

func (m *master) hasty() *master {
	m.config.Etcd.Timeout = 2 * time.Second
	return m
}

func (m *master) try() (err error) {
	m.stop()
	m.Store, err = store.Join(m.t.Context(), m.config, slog.New(slog.DiscardHandler), "test")
	return err
}

func (m *master) start() *master {
	m.t.Helper()
	must(m.t, m.try())
	return m
}

func (m *master) stop() {
	if m.Store != nil {
		must(m.t, m.Close())
		m.Store = nil
	}
}

// offline stops m, and works on its files.
func (m *master) offline(work func(*store.Offline) error) error {
	m.stop()
	offline, err := store.TakeOffline(m.config.StateDir)
	must(m.t, err)
	defer offline.Close()
	return work(offline)
}

func (m *master) push(force bool) error {
	return m.offline(func(o *store.Offline) error {
		_, err := o.Push(m.t.Context(), m.config, force, func(*store.Tx) {})
		return err
	})
}

func (m *master) pull() error {
	return m.offline(func(o *store.Offline) error {
		_, _, err := o.Pull(m.t.Context(), m.config)
		return err
	})
}

func (m *master) file() []byte { return read(m.t, filepath.Join(m.config.StateDir, store.FileName)) }

func at(name string) model.Address {
	return model.Address{Target: model.OnMinion("canary-minion"), Env: "base", Name: name}
}

// put writes values, and deletes for nil.
func put(tx *store.Tx, change values) {
	for name, v := range change {
		if v == nil {
			store.Records().Delete(tx, at(name).Key()...)
		} else {
			store.Records().Put(tx, &model.Record{Address: at(name), Value: model.Held{V: v}}, at(name).Key()...)
		}
	}
}

func (m *master) write(change values) error {
	return m.Update(m.t.Context(), func(tx *store.Tx) error { put(tx, change); return nil })
}

func (m *master) set(name string, v value.Value) {
	m.t.Helper()
	must(m.t, m.write(values{name: v}))
}

// count adds one to a number. Each time that the write is run, it first calls during.
func (m *master) count(during func()) error {
	return m.Update(m.t.Context(), func(tx *store.Tx) error {
		during()
		n, _ := contents(tx.View)["n"].(int)
		put(tx, values{"n": n + 1})
		return nil
	})
}

func contents(view *store.View) values {
	all := values{}
	for row := range store.Records().Scan(view) {
		if r, err := row.Open(); err == nil {
			all[r.Name] = r.Value.V
		}
	}
	return all
}

func (m *master) look() error {
	_, err := m.View(m.t.Context())
	return err
}

func (m *master) has(want values) {
	m.t.Helper()
	view, err := m.View(m.t.Context())
	must(m.t, err)
	if got := contents(view); !maps.EqualFunc(got, want, value.Equal) {
		m.t.Fatalf("got %d values, %.200s; want %d, %.200s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// recovers waits until etcd confirms m again.
func (m *master) recovers() *master {
	m.t.Helper()
	eventually(m.t, "etcd to confirm the replica", func() bool { return m.look() == nil && m.ReplicaStatus().Failure == nil })
	return m
}

// keys returns what etcd has under m's prefix and then some more.
func (m *master) keys(more string) []*keyValue {
	reply, err := m.client().Get(m.t.Context(), m.config.Etcd.Prefix+more, clientv3.WithPrefix())
	must(m.t, err)
	return reply.Kvs
}

func (m *master) client() *clientv3.Client { return etcdtest.Client(m.t, m.config.Etcd.Endpoints...) }

func (m *master) wipe() {
	_, err := m.client().Delete(m.t.Context(), m.config.Etcd.Prefix, clientv3.WithPrefix())
	must(m.t, err)
}

// many returns values of some size, which begin with a mark.
func many(count, size int, mark string) values {
	all := values{}
	for i := range count {
		all[fmt.Sprintf("key%06d", i)] = mark + strings.Repeat("x", size)
	}
	return all
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t testing.TB, err error, code errs.Code, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it succeeded; want %s with %q", code, texts)
	}
	for _, text := range texts {
		if got := errs.From(err); got.Code != code || !strings.Contains(got.Report(""), text) {
			t.Fatalf("got %s%s; want %s with %q", got.Code, got.Report(""), code, text)
		}
	}
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited a minute for " + what)
		}
	}
}
