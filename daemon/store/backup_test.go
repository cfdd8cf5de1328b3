package store

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/envelope"
	"pillard/daemon/model"
)

// pieces keeps each Write apart.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

// backUp returns the backup of a store, in memory only, with sets of about 1 KiB each.
func backUp(t testing.TB, keys *envelope.Keyring, sets int) (all pieces) {
	tx := &Tx{View: emptyView(keys), changes: Changes{}}
	markers().Put(tx, &marker{ID: "test"})
	for i := range sets {
		Sets().Put(tx, &model.Set{Name: fmt.Sprint(i), Description: strings.Repeat("x", 1000)}, fmt.Sprint(i))
	}
	if err := new(Store).WriteBackup(&all, tx.View); err != nil {
		t.Fatal(err)
	}
	return all
}

func readBackup(keys *envelope.Keyring, data ...[]byte) (*Backup, error) {
	reader, err := NewBackupReader("b", bytes.NewReader(slices.Concat(data...)))
	if err != nil {
		return nil, err
	}
	return reader.Read(keys)
}

func someKeys() *envelope.Keyring { return envelope.NewKeyring() }

func TestNoByteOfABackupCanChange(t *testing.T) {
	keys := someKeys()
	whole := slices.Concat(backUp(t, keys, 1)...)
	if _, err := readBackup(keys, whole); err != nil {
		t.Fatal(err)
	}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		for how, data := range map[string][]byte{"flipped": flipped, "cut": whole[:i], "doubled": slices.Concat(whole[:i+1], whole[i:])} {
			if _, err := readBackup(keys, data); err == nil {
				t.Fatalf("a backup that was %s at byte %d was accepted", how, i)
			}
		}
	}
}

func TestNoPieceOfABackupCanMove(t *testing.T) {
	keys := someKeys()
	a, b := backUp(t, keys, 600), backUp(t, keys, 600)
	got, err := readBackup(keys.Extended(), a...)
	if err != nil || len(a) != 4 {
		t.Fatalf("%d pieces gave %v", len(a), err)
	}
	if sets, err := Sets().All(got.View); err != nil || len(sets) != 600 || !reflect.DeepEqual(got.Damaged, []string{}) {
		t.Fatalf("got %d sets, %v, and the damaged %v", len(sets), err, got.Damaged)
	}
	for how, data := range map[string]pieces{
		"left out": {a[0], a[1], a[3]}, "ended early": a[:3], "swapped": {a[0], a[2], a[1], a[3]}, "from another backup": {a[0], a[1], b[2], a[3]},
	} {
		if _, err := readBackup(keys, data...); err == nil {
			t.Errorf("a piece that was %s was accepted", how)
		}
	}
}

func FuzzBackup(f *testing.F) {
	keys := someKeys()
	f.Add(slices.Concat(backUp(f, keys, 1)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := readBackup(keys, data); err == nil && got.View.Len() != 2 {
			t.Errorf("a backup with %d rows was accepted", got.View.Len())
		}
	})
}

func BenchmarkBackup(b *testing.B) {
	keys := someKeys()
	data := backUp(b, keys, 100_000)
	backup, _ := readBackup(keys, data...)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			_ = new(Store).WriteBackup(io.Discard, backup.View)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, _ = readBackup(keys, data...)
		}
	})
}
