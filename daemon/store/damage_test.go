package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// single is newFixture for faults that etcd would heal.
func single(t *testing.T) *fixture {
	f := newFixture(t)
	if f.etcd != nil {
		t.Skip("this is about a single master's store")
	}
	return f
}

// edit changes the bytes of the store's file in place.
func (f *fixture) edit(change func(data []byte)) {
	data := f.bytes(f.path())
	change(data)
	file, err := os.OpenFile(f.path(), os.O_WRONLY, 0)
	f.must(err)
	_, err = file.Write(data)
	f.must(errors.Join(err, file.Close()))
}

// asFirstRelease makes the file as the first release would have left it.
func (f *fixture) asFirstRelease() {
	f.rawWrite(func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Delete([]byte(checksumsKey)) })
}

func (f *fixture) rawWrite(change func(*bolt.Tx) error) {
	f.shut()
	db, err := bolt.Open(f.path(), 0o600, nil)
	f.must(err)
	f.must(errors.Join(db.Update(change), db.Close()))
}

func (f *fixture) refused(want string) {
	f.t.Helper()
	before := f.bytes(f.path())
	if err := f.open(); err == nil || errs.From(err).Code != errs.Damaged || !strings.Contains(err.Error(), want) || !bytes.Equal(before, f.bytes(f.path())) {
		f.t.Fatalf("got %v; want %q, and the file untouched", err, want)
	}
}

func (f *fixture) salvage() (dropped []string) {
	offline, err := TakeOffline(f.stateDir)
	f.must(err)
	_, dropped, _, err = offline.Salvage(f.key)
	f.must(errors.Join(err, offline.Close()))
	f.reopen()
	return dropped
}

func newestHeader(data []byte) []byte {
	headers := readHeaders(bytes.NewReader(data))
	newest := slices.MaxFunc(headers[:], func(a, b header) int { return a.txID() - b.txID() })
	return data[newest.offset:][:len(newest.data)]
}

func TestAWriteThatCannotBeErasedStillSucceeds(t *testing.T) {
	f, at := newFixture(t), address("a")
	f.put(at, value.Conceal("old"))
	old := f.sealed(at)
	swap := func(file *os.File) *os.File {
		f.writing.Lock()
		defer f.writing.Unlock()
		f.file.raw, file = file, f.file.raw
		return file
	}
	readOnly, err := os.Open(f.path())
	f.must(err)
	defer readOnly.Close()
	writable := swap(readOnly)
	f.put(at, value.Conceal("new"))
	f.expect(at, value.Conceal("new"))
	if got := f.Warnings(); len(got) != 1 || !strings.Contains(got[0].Problem, "an old secret") {
		t.Errorf("got the warnings %q", got)
	}
	swap(writable)
	f.put(address("b"), 1)
	if len(f.Warnings()) > 0 || bytes.Contains(f.bytes(f.path()), old) {
		t.Errorf("the next write did not erase the old secret: %q", f.Warnings())
	}
}

func TestAWriteThatWouldBeLostIsRefused(t *testing.T) {
	for name, change := range map[string]func(f *fixture, older []byte) error{
		"replaced by a copy": func(f *fixture, _ []byte) error {
			return errors.Join(os.WriteFile(f.path()+".copy", f.bytes(f.path()), 0o600), os.Rename(f.path()+".copy", f.path()))
		},
		"directory moved":    func(f *fixture, _ []byte) error { return os.Rename(f.stateDir, f.stateDir+".old") },
		"removed":            func(f *fixture, _ []byte) error { return os.Remove(f.path()) },
		"emptied":            func(f *fixture, _ []byte) error { return os.Truncate(f.path(), 0) },
		"older one in place": func(f *fixture, older []byte) error { return os.WriteFile(f.path(), older, 0o600) },
		"header damaged": func(f *fixture, _ []byte) error {
			f.edit(func(data []byte) { newestHeader(data)[20] ^= 1 })
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, at := newFixture(t), address("a")
			older := f.bytes(f.path())
			f.put(at, 1)
			f.must(change(f, older))
			err := f.Update(t.Context(), func(tx *Tx) error { Records().Delete(tx); return nil })
			if len(f.CheckFile()) == 0 {
				t.Error("check finds nothing")
			}
			if f.etcd != nil {
				if err != nil || len(f.Warnings()) != 1 {
					t.Errorf("etcd has the write, but it gave %v and the warnings %q", err, f.Warnings())
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), "nothing was changed") {
				t.Errorf("got %v", err)
			}
			f.expect(at, 1)
		})
	}
}

func TestAFlippedBitIsRepaired(t *testing.T) {
	other := model.Address{Target: model.OnMinion("web3"), Env: "base", Name: "a"}
	inKey := func(to string) func([]byte) {
		return func(data []byte) { copy(data, bytes.ReplaceAll(data, []byte("web1"), []byte(to))) }
	}
	for name, flip := range map[string]func([]byte){
		"in a target":               inKey("wgb1"),
		"into another record's key": inKey("web3"),
		"in the header":             func(data []byte) { newestHeader(data)[20] ^= 4 },
		"in the commit's number":    func(data []byte) { newestHeader(data)[txIDAt] ^= 2 },
	} {
		for _, firstRelease := range []bool{false, true} {
			t.Run(fmt.Sprint(name, firstRelease), func(t *testing.T) {
				f, at := newFixture(t), address("a")
				f.put(other, 3)
				f.put(at, value.Conceal("old"))
				f.put(at, value.Conceal("new"))
				if f.shut(); firstRelease {
					f.asFirstRelease()
				}
				f.edit(flip)
				for _, repairs := range []int{1, 0} {
					if f.reopen(); len(f.Repairs) != repairs || len(f.CheckFile())+len(f.now().Damaged()) > 0 {
						t.Fatalf("got the repairs %q, and the faults %q", f.Repairs, f.CheckFile())
					}
					f.expect(at, value.Conceal("new"))
					f.expect(other, 3)
				}
			})
		}
	}
}

func TestWorseDamageStopsTheStartUntilItIsSalvaged(t *testing.T) {
	kept := model.Address{Target: model.Root(), Env: "base", Name: "a"}
	start := func(t *testing.T) *fixture {
		f := single(t)
		f.put(kept, "lower")
		f.put(address("a"), "upper")
		f.shut()
		return f
	}
	for _, firstRelease := range []bool{false, true} {
		t.Run(fmt.Sprint("a key", firstRelease), func(t *testing.T) {
			f := start(t)
			if firstRelease {
				f.asFirstRelease()
			}
			f.edit(func(data []byte) { copy(data, bytes.ReplaceAll(data, []byte("web1"), []byte("xyz9"))) })
			f.refused("may belong elsewhere")
			if dropped := f.salvage(); len(dropped) != 1 {
				t.Errorf("got %q", dropped)
			}
			f.expect(kept, "lower")
		})
	}
	t.Run("the newest header", func(t *testing.T) {
		f := start(t)
		f.edit(func(data []byte) { clear(newestHeader(data)) })
		f.refused("the last write may be lost")
		f.salvage()
		f.expect(kept, "lower")
	})
}

func TestAStoreThatTheFirstReleaseChangedOpens(t *testing.T) {
	f, at := single(t), address("a")
	f.put(at, 1)
	f.put(address("b"), 2)
	f.rawWrite(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(rowsBucket)).Delete([]byte(joinKey(Records().name, address("b").Key())))
	})
	f.reopen()
	f.expect(at, 1)
}

// Free pages hold older versions of the rows, which a damaged page number can bring back.
func TestNoFlippedBitGivesAWrongValue(t *testing.T) {
	f, want := single(t), map[model.Address]value.Value{}
	for i := range 9 {
		at := address(fmt.Sprint("key", i%3))
		want[at] = fmt.Sprint(strings.Repeat("x", 200), i)
		f.put(at, want[at])
	}
	f.shut()
	keys, err := envelope.LoadKeyring(f.key)
	f.must(err)
	// These pages have the buckets' roots and the rows' offsets, keys and first bytes.
	var places []int
	f.must(viewFile(f.path(), func(tx *bolt.Tx) error {
		for _, page := range []int{int(tx.Cursor().Bucket().Root()), int(tx.Bucket([]byte(rowsBucket)).Root())} {
			for i := range 176 {
				places = append(places, page*os.Getpagesize()+i)
			}
		}
		return nil
	}))
	whole, outcomes := f.bytes(f.path()), map[string]int{}
	file, err := os.OpenFile(f.path(), os.O_WRONLY, 0)
	f.must(err)
	defer file.Close()
	for _, place := range places {
		for bit := range 8 {
			_, err := file.WriteAt([]byte{whole[place] ^ 1<<bit}, int64(place))
			f.must(err)
			rows, _, err := readVerified(f.path(), f.key, keys)
			if err != nil || rows.fault != "" {
				if rows != nil {
					outcomes[rows.fault]++
				}
				continue
			}
			for at, v := range want {
				if r, err := Records().Get(rows.view, at.Key()...); err == nil && (r == nil || r.Value.V != v) {
					t.Fatalf("with bit %d of byte %d flipped, %s is %v", bit, place, at, r)
				}
			}
		}
		_, err = file.WriteAt(whole[place:place+1], int64(place))
		f.must(err)
	}
	if outcomes["some rows are missing or were added"] == 0 || outcomes["some rows are not as they were last written"] == 0 {
		t.Errorf("the flips did not reach the checksums: %v", outcomes)
	}
}
