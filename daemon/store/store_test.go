package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// A fixture is a store and the paths to open it again.
type fixture struct {
	*Store
	t             *testing.T
	stateDir, key string
	etcd          *config.Etcd
}

func TestMain(m *testing.M) { os.Exit(etcdtest.BothModes(m)) }

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	f := &fixture{t: t, stateDir: filepath.Join(dir, "state"), key: filepath.Join(dir, "kek"), etcd: etcdtest.Config(t)}
	f.reopen()
	t.Cleanup(f.shut)
	return f
}

func (f *fixture) shut() {
	if f.Store != nil {
		f.must(f.Close())
		f.Store = nil
	}
}

func (f *fixture) open() (err error) {
	f.shut()
	f.Store, err = Join(f.t.Context(), f.config(), slog.New(slog.DiscardHandler), "test")
	return err
}

func (f *fixture) config() *config.Config {
	return &config.Config{StateDir: f.stateDir, KeyFile: f.key, Socket: f.stateDir, Etcd: f.etcd}
}

func (f *fixture) reopen() { f.t.Helper(); f.must(f.open()) }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) write(change func(*Tx)) {
	f.t.Helper()
	f.must(f.Update(f.t.Context(), func(tx *Tx) error { change(tx); return nil }))
}

func (f *fixture) now() *View {
	view, err := f.View(f.t.Context())
	f.must(err)
	return view
}

func (f *fixture) bytes(path string) []byte {
	data, err := os.ReadFile(path)
	f.must(err)
	return data
}

func (f *fixture) path() string { return filepath.Join(f.stateDir, FileName) }

func address(name string) model.Address {
	return model.Address{Target: model.OnMinion("web1"), Env: "base", Name: name}
}

func (f *fixture) put(at model.Address, v value.Value) {
	f.write(func(tx *Tx) { Records().Put(tx, &model.Record{Address: at, Value: model.Held{V: v}}, at.Key()...) })
}

func (f *fixture) sealed(at model.Address) []byte {
	row, _ := Records().Find(f.now(), at.Key()...)
	return row.row.data
}

func (f *fixture) expect(at model.Address, want value.Value) {
	f.t.Helper()
	if r, err := Records().Get(f.now(), at.Key()...); err != nil || r == nil || !value.Equal(r.Value.V, want) {
		f.t.Fatalf("%s is %v, %v; want %v", at, r, err, want)
	}
}

func TestFirstStartMakesPrivateFiles(t *testing.T) {
	f := newFixture(t)
	if !f.NewKey || !f.NewStore {
		t.Error("the first start was not reported")
	}
	for path, mode := range map[string]os.FileMode{f.key: 0o600, f.path(): 0o600, f.stateDir: 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	f.put(address("plain"), "canary-one")
	f.put(address("secret"), value.Conceal("canary-two"))
	if f.reopen(); f.NewKey || f.NewStore {
		t.Error("the second start was taken for the first")
	}
	f.expect(address("plain"), "canary-one")
	f.expect(address("secret"), value.Conceal("canary-two"))
	if bytes.Contains(f.bytes(f.path()), []byte("canary")) {
		t.Error("a value is in the file in clear")
	}
}

func TestAMovedOrRelabelledRecordFailsToOpen(t *testing.T) {
	f, home := newFixture(t), address("db:password")
	f.put(home, value.Conceal("pw"))
	data := f.sealed(home)
	for name, at := range map[string]model.Address{
		"minion":      {Target: model.OnMinion("web2"), Env: home.Env, Name: home.Name},
		"target type": {Target: model.InSet("web1"), Env: home.Env, Name: home.Name},
		"environment": {Target: home.Target, Env: "dev", Name: home.Name},
		"name":        address("motd"),
		"split":       {Target: model.OnMinion("web1b"), Env: "ase", Name: home.Name},
		"flag":        home,
	} {
		forged := rowData(name != "flag", data[1:])
		f.write(func(tx *Tx) { tx.write(joinKey(Records().name, at.Key()), forged) })
		f.reopen()
		if _, err := Records().Get(f.now(), at.Key()...); err == nil || errs.From(err).Code != errs.Damaged {
			t.Errorf("with another %s: %v", name, err)
		}
	}
}

func TestAStoreIsRefusedUntouchedWithoutItsKey(t *testing.T) {
	f := newFixture(t)
	f.put(address("a"), 1)
	f.shut()
	stored, key := f.bytes(f.path()), f.bytes(f.key)
	refused := func(want string) {
		t.Helper()
		if err := f.open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
		if !bytes.Equal(stored, f.bytes(f.path())) {
			t.Error("the store was changed")
		}
	}
	f.must(os.Remove(f.key))
	refused("its key file")
	if _, err := os.Stat(f.key); err == nil {
		t.Error("a new key was made")
	}
	f.must(envelope.NewKeyring().Save(f.key))
	refused("is not the key file of the store")
	f.must(os.WriteFile(f.key, key, 0o600))
	f.reopen()
	f.expect(address("a"), 1)
}

func TestASecondOpenIsRefused(t *testing.T) {
	f := newFixture(t)
	if _, err := Open(f.stateDir, f.key); err == nil || !strings.Contains(err.Error(), "another pillard") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedOrTriedWriteLeavesNothing(t *testing.T) {
	f, at := newFixture(t), address("a")
	f.put(at, 1)
	before := f.now()
	stop := errors.New("stop")
	if err := f.Update(t.Context(), func(tx *Tx) error { Records().Delete(tx); return stop }); !errors.Is(err, stop) {
		t.Fatal(err)
	}
	tx, err := f.Try(t.Context())
	f.must(err)
	Records().Delete(tx)
	f.expect(at, 1)
	f.put(at, 2)
	if r, _ := Records().Get(before, at.Key()...); r.Value.V != 1 {
		t.Error("a view changed")
	}
}

func TestKeyPartsDoNotRunTogether(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"web", "web1", "web10", "web2"} {
		f.put(model.Address{Target: model.OnMinion(id), Env: "base", Name: "a"}, id)
	}
	for prefix, want := range map[string]int{"web1": 1, "web1\x00base": 0, "we": 0} {
		forward := slices.Collect(Records().Scan(f.now(), model.KindMinion, prefix))
		backward := slices.Collect(Records().Backward(f.now(), model.KindMinion, prefix))
		if len(forward) != want || len(backward) != want {
			t.Errorf("%q finds %d rows, and %d backward", prefix, len(forward), len(backward))
		}
	}
}

// Writes next to a secret copy its page, so copies of it lie all over the file.
func TestNoOldSecretStaysInTheFile(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	live := map[model.Address][]byte{}
	var gone [][]byte
	for range 200 {
		at := address(fmt.Sprint("key", random.IntN(25)))
		text := strings.Repeat("x", 1+random.IntN(9000))
		old, had := live[at]
		delete(live, at)
		switch random.IntN(4) {
		case 0:
			f.write(func(tx *Tx) { Records().Delete(tx, at.Key()...) })
		case 1:
			f.put(at, text)
		default:
			f.put(at, value.Conceal(text))
			live[at] = f.sealed(at)[:60] // the wrapped data key
		}
		if had {
			gone = append(gone, old)
			if bytes.Contains(f.bytes(f.path()), old) {
				t.Fatalf("the old version of %s is still there", at)
			}
		}
	}
	f.reopen()
	file := f.bytes(f.path())
	for at, wrapped := range live {
		if _, err := Records().Get(f.now(), at.Key()...); err != nil || !bytes.Contains(file, wrapped) {
			t.Errorf("%s was lost: %v", at, err)
		}
	}
	if len(gone) < 50 || len(live) == 0 {
		t.Errorf("only %d secrets were replaced, and %d are left", len(gone), len(live))
	}
}

func TestAStartErasesWhatACrashLeft(t *testing.T) {
	f, at := newFixture(t), address("a")
	f.put(at, value.Conceal("old"))
	old := f.sealed(at)
	crash := func(tx *Tx) {
		Records().Delete(tx, at.Key()...)
		tx.erase = false
	}
	f.write(crash)
	if !bytes.Contains(f.bytes(f.path()), old) {
		t.Fatal("bbolt left no old page, so there is nothing to test")
	}
	if f.reopen(); bytes.Contains(f.bytes(f.path()), old) {
		t.Error("the old version is still there")
	}
}

func TestKeyRotation(t *testing.T) {
	f, at := newFixture(t), address("a")
	f.put(at, value.Conceal("pw"))
	f.shut()
	storeBefore, keyBefore := f.bytes(f.path()), f.bytes(f.key)
	f.reopen()
	sealed, id := f.sealed(at), f.now().KeyID()
	f.must(f.RotateKey(t.Context(), func(*Tx, int) {}))
	if f.now().KeyID() == id || bytes.Contains(f.bytes(f.path()), id[:]) {
		t.Error("something is still wrapped by the old key")
	}
	if !bytes.HasSuffix(f.sealed(at), sealed[len(sealed)-40:]) {
		t.Error("the value was encrypted again")
	}
	f.put(address("b"), 2)
	f.reopen()
	f.expect(at, value.Conceal("pw"))
	f.expect(address("b"), 2)
	f.shut()

	keyAfter := f.bytes(f.key)
	f.must(os.WriteFile(f.key, keyBefore, 0o600))
	if f.open() == nil {
		t.Error("the old key file opens the rotated store")
	}
	// This is what a crash between writing the key file and the store leaves.
	f.must(errors.Join(os.WriteFile(f.key, keyAfter, 0o600), os.WriteFile(f.path(), storeBefore, 0o600)))
	f.reopen()
	f.expect(at, value.Conceal("pw"))
}

func TestAFirstStartThatLostItsKeyIsNotTheStoreOfAnother(t *testing.T) {
	dir, keyFile := t.TempDir(), filepath.Join(t.TempDir(), "kek")
	if err := errors.Join(createEmpty(filepath.Join(dir, FileName+firstSuffix), envelope.NewKeyring()), envelope.NewKeyring().Save(keyFile)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, keyFile); err == nil || !strings.Contains(err.Error(), "but its store") || !absent(filepath.Join(dir, FileName)) {
		t.Errorf("got %v", err)
	}
}

func TestAFirstStartThatWasCutShortIsFinished(t *testing.T) {
	for name, keySaved := range map[string]bool{"before the key": false, "after the key": true} {
		dir, keyFile, keys := t.TempDir(), filepath.Join(t.TempDir(), "kek"), envelope.NewKeyring()
		err := createEmpty(filepath.Join(dir, FileName+firstSuffix), keys)
		if err == nil && keySaved {
			err = keys.Save(keyFile)
		}
		s, openErr := Open(dir, keyFile)
		if err := errors.Join(err, openErr); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if kept := s.Last().KeyID() == keys.Newest(); kept != keySaved || !s.NewKey {
			t.Errorf("%s: the key was kept: %t, and reported as new: %t", name, kept, s.NewKey)
		}
		if err := errors.Join(s.Close(), os.Remove(filepath.Join(dir, FileName))); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir, keyFile); err == nil {
			t.Errorf("%s: a later loss of the store passed for a first start", name)
		}
	}
}
