package etcdstore_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"pillard/daemon/envelope"
	"pillard/daemon/store"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func TestASingleStoreMovesInAndOut(t *testing.T) {
	t.Parallel()
	a, other, etcd := plan(t, nil).start(), plan(t, nil), etcdtest.Config(t)
	other.copyKeys(a)
	must(t, other.offline(func(o *store.Offline) error {
		keys, err := envelope.LoadKeyring(other.config.KeyFile)
		must(t, err)
		return o.Init(keys)
	}))
	other.start().set("other", 1)
	want := many(500, 4000, "a")
	must(t, a.write(want))
	a.config.Etcd, other.config.Etcd = etcd, etcd
	fails(t, a.try(), errs.Conflict, "pillard etcd push")
	must(t, a.push(false))
	a.another().start().has(want)
	a.start().has(want)

	fails(t, other.push(false), errs.Conflict, "etcd is not empty")
	must(t, other.pull())
	if kept, _ := filepath.Glob(filepath.Join(other.config.StateDir, store.ReplacedGlob)); len(kept) != 1 {
		t.Errorf("what was kept is %q", kept)
	}
	other.start().has(want)

	a.stop()
	a.config.Etcd = nil
	fails(t, a.try(), errs.Invalid, "is a replica", "pillard etcd leave")
	must(t, a.offline(func(o *store.Offline) error { _, err := o.Leave(a.config.KeyFile); return err }))
	a.start().has(want)
}

func TestAWipedEtcdIsNeverTakenForAnEmptyStore(t *testing.T) {
	t.Parallel()
	a := first(t)
	b, behind := a.another().start(), a.another().start()
	behind.stop()
	a.set("a", 1)
	b.has(values{"a": 1})
	a.wipe()
	fails(t, a.look(), errs.Unavailable, "etcd has no store", "pillard etcd push")
	fails(t, a.write(values{"a": 2}), errs.Unavailable, "nothing was changed")
	fails(t, b.start().look(), errs.Unavailable, "etcd has no store")
	fails(t, a.another().try(), errs.Unavailable, "etcd has no store")
	fails(t, a.pull(), errs.Unavailable, "etcd has no store")

	// The wrong replica comes first. Those that know better keep what they have.
	must(t, behind.push(false))
	fails(t, b.look(), errs.Unavailable, "etcd lacks writes that this master has seen")
	fails(t, a.push(false), errs.Conflict, "--force")
	must(t, a.push(true))
	for _, m := range []*master{a.start(), b, behind.start()} {
		m.recovers().has(values{"a": 1})
	}
}

func TestAnEtcdThatWasRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	for _, fix := range []string{"push", "pull"} {
		t.Run(fix, func(t *testing.T) {
			t.Parallel()
			etcd, snapshot := etcdtest.Start(t), filepath.Join(t.TempDir(), "snapshot")
			a := first(t, etcd.URL)
			b := a.another().start()
			a.set("a", "old")
			b.stop()
			etcd.Snapshot(t, snapshot)
			a.set("a", "new")
			a.stop()
			etcd.Restore(t, snapshot)

			// b can't know, and writes until etcd's count is past a's.
			for b.start(); b.ReplicaStatus().Writes < 20; {
				b.set("b", 1)
			}
			fails(t, a.start().look(), errs.Unavailable, "etcd lacks writes that this master has seen", "pillard etcd push")
			fails(t, b.look(), errs.Unavailable, "etcd lacks writes that another master has seen", a.config.Name())
			if got := contents(a.Last()); got["a"] != "new" {
				t.Errorf("the replica has %v", got)
			}
			want := values{"a": "old", "b": 1}
			if fix == "push" {
				want = values{"a": "new"}
				must(t, a.push(true))
			} else {
				must(t, a.pull())
			}
			a.start().has(want)
			b.recovers().has(want)
		})
	}
}

func TestAPlainRollBackNeedsNoForce(t *testing.T) {
	t.Parallel()
	etcd, snapshot := etcdtest.Start(t), filepath.Join(t.TempDir(), "snapshot")
	a := first(t, etcd.URL)
	b := a.another().start()
	etcd.Snapshot(t, snapshot)
	must(t, a.rotate())
	a.set("a", 1)
	b.has(values{"a": 1})
	etcd.Restore(t, snapshot)
	fails(t, b.look(), errs.Unavailable, "etcd lacks writes")
	must(t, a.push(false))
	b.recovers().has(values{"a": 1})
}

func TestDamageInEtcdIsRefusedAndHealed(t *testing.T) {
	t.Parallel()
	a, want := first(t), many(5, 5000, "a")
	client := a.client()
	for name, damage := range map[string]func(packs []*keyValue) error{
		"deleted": func(packs []*keyValue) error {
			_, err := client.Delete(t.Context(), string(packs[len(packs)-1].Key))
			return err
		},
		"moved": func(packs []*keyValue) error {
			_, err := client.Put(t.Context(), string(packs[len(packs)-1].Key), string(packs[len(packs)-2].Value))
			return err
		},
	} {
		t.Log(name)
		must(t, a.write(want))
		must(t, damage(a.keys("pack.")))
		fails(t, a.CheckEtcd(t.Context()), errs.Damaged, "the store in etcd is damaged")
		fails(t, a.another().try(), errs.Damaged, "the store in etcd is damaged")
		fails(t, a.start().look(), errs.Damaged, "pillard etcd push")
		must(t, a.push(true))
		a.start().has(want)
		must(t, a.CheckEtcd(t.Context()))
	}
}

func TestABackupIsRestoredForAllMasters(t *testing.T) {
	t.Parallel()
	a := first(t)
	b, down := a.another().start(), a.another().start()
	want := values{"a": 1, "pw": value.Conceal("old")}
	must(t, a.write(want))
	var file bytes.Buffer
	must(t, a.WriteBackup(&file, a.Last()))
	restore := func(m *master) {
		keys, err := envelope.LoadKeyring(m.config.KeyFile)
		must(t, err)
		reader, err := store.NewBackupReader("backup", bytes.NewReader(file.Bytes()))
		must(t, err)
		backup, err := reader.Read(keys)
		must(t, err)
		must(t, m.offline(func(o *store.Offline) error { _, err := o.RestoreAs(t.Context(), m.config, backup); return err }))
		m.start().has(want)
	}
	must(t, b.rotate())
	must(t, down.look())
	down.stop()
	a.stop()
	must(t, b.write(values{"a": 2, "later": 1}))
	// The newest key is what a rotation that failed would leave.
	keys, err := envelope.LoadKeyring(b.config.KeyFile)
	must(t, err)
	must(t, keys.Extended().Save(a.config.KeyFile))
	restore(a)
	b.has(want)
	down.start().has(want)

	t.Log("with a damaged replica")
	b.set("a", 3)
	a.stop()
	must(t, os.WriteFile(filepath.Join(a.config.StateDir, store.FileName), []byte("damaged"), 0o600))
	fails(t, a.try(), errs.Damaged, "pillard etcd pull")
	restore(a)
	b.has(want)

	t.Log("on a new machine, into an empty etcd, and on a single master")
	fresh, single := a.another(), a.another()
	fresh.config.Etcd, single.config.Etcd = etcdtest.Config(t), nil
	restore(fresh)
	restore(single)
}
