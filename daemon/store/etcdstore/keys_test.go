package etcdstore_test

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"pillard/daemon/envelope"
	"pillard/daemon/store"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// rawKeys returns each key of m's key file, as bytes and as text.
func rawKeys(t *testing.T, m *master) (forms [][]byte) {
	var file struct{ Keys []struct{ Key []byte } }
	must(t, json.Unmarshal(read(t, m.config.KeyFile), &file))
	for _, k := range file.Keys {
		forms = append(forms, k.Key, base64.StdEncoding.AppendEncode(nil, k.Key))
	}
	return forms
}

// filesUnder returns the start of each file. The rest is room that etcd has set aside.
func filesUnder(t *testing.T, dir string) (all []byte) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data := read(t, path)
			all = append(all, data[:min(len(data), 4<<20)]...)
		}
		return err
	}))
	return all
}

func (m *master) rotate() error { return m.RotateKey(m.t.Context(), func(*store.Tx, int) {}) }

func TestAWrongOrMissingKeyCannotJoin(t *testing.T) {
	t.Parallel()
	a := first(t)
	a.set("a", 1)
	b := plan(t, a.config.Etcd)
	fails(t, b.try(), errs.Invalid, "needs a key that this master lacks", "copy the key file")
	if _, err := os.Stat(b.config.KeyFile); err == nil {
		t.Error("a key was made")
	}
	b.copyKeys(first(t))
	fails(t, b.try(), errs.Invalid, "needs a key that this master lacks")
	b.copyKeys(a)
	b.start().has(values{"a": 1})
}

func TestMastersThatStartTogetherMakeOneStore(t *testing.T) {
	t.Parallel()
	a := plan(t, etcdtest.Config(t))
	must(t, envelope.NewKeyring().Save(a.config.KeyFile))
	masters := []*master{a, a.another(), a.another()}
	var starts sync.WaitGroup
	for _, m := range masters {
		starts.Go(func() {
			err := m.try()
			if err == nil {
				err = m.count(func() {})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	a.has(values{"n": 3})
}

func TestRotationFailsNoRequestOnAnyMaster(t *testing.T) {
	t.Parallel()
	a := first(t)
	masters := []*master{a, a.another().start(), a.another().start()}
	want := many(300, 100, "a")
	want["pw"] = value.Conceal("secret")
	must(t, a.write(want))
	var (
		work, rotations sync.WaitGroup
		done            atomic.Bool
		writes          atomic.Int64
	)
	for _, m := range masters {
		work.Go(func() {
			for ; !done.Load(); writes.Add(1) {
				if view, err := m.View(t.Context()); err != nil || len(contents(view)) < len(want) {
					t.Errorf("a read failed: %v", err)
				}
				if err := m.count(func() {}); err != nil {
					t.Error(err)
				}
			}
		})
		rotations.Go(func() {
			for range 2 {
				if err := m.rotate(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	rotations.Wait()
	done.Store(true)
	work.Wait()
	want["n"] = int(writes.Load())
	for _, m := range masters {
		m.has(want)
		if m.start().has(want); len(rawKeys(t, m)) != 2*7 {
			t.Errorf("a key file has %d keys", len(rawKeys(t, m))/2)
		}
	}
}

func TestMastersThatMissARotation(t *testing.T) {
	t.Parallel()
	a := first(t)
	link := etcdtest.NewLink(t, a.config.Etcd.Endpoints[0])
	cut, down, outsider := a.another(link.URL).start(), a.another().start(), a.another()
	a.set("a", 1)
	down.stop()
	link.Cut(true, true)
	must(t, a.rotate())
	must(t, a.rotate())
	link.Cut(false, false)
	cut.has(values{"a": 1})
	// The old key file and all that etcd has are not enough.
	fails(t, outsider.try(), errs.Invalid, "needs a key that this master lacks")
	fails(t, down.try(), errs.Invalid, "while this pillard was not running", "copy the key file")
	down.copyKeys(cut)
	down.start().has(values{"a": 1})
}

func TestRotationWaitsForAMasterThatCannotKeepAKey(t *testing.T) {
	t.Parallel()
	a := first(t)
	b := a.another()
	b.config.KeyCredential = "kek"
	b.start()
	fails(t, a.rotate(), errs.Invalid, "systemd credential")
	b.stop()
	must(t, a.rotate())
}
