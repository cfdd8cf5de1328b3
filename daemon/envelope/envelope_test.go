package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSealedDataOpensOnlyUnchangedAndInItsPlace(t *testing.T) {
	ring := NewKeyring()
	label := NewLabel("ab", "c")
	sealed := ring.Seal(ring.Newest(), label, []byte("plain"))
	if got, err := ring.Open(label, sealed); err != nil || string(got) != "plain" {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := ring.Open(NewLabel("a", "bc"), sealed); !errors.Is(err, ErrDamaged) {
		t.Errorf("the same letters, split elsewhere, gave %v", err)
	}
	for i := range sealed {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		for _, changed := range [][]byte{flipped, sealed[:i]} {
			if _, err := ring.Open(label, changed); err == nil {
				t.Errorf("it opened with a change at byte %d", i)
			}
		}
	}
	again := ring.Seal(ring.Newest(), label, []byte("plain"))
	first, _ := ring.unwrap(label, sealed)
	if second, _ := ring.unwrap(label, again); bytes.Equal(first, second) {
		t.Error("two values share a data key")
	}
}

func TestRewrapKeepsTheCiphertext(t *testing.T) {
	old := NewKeyring()
	ring, label := old.Extended(), NewLabel("x")
	sealed := old.Seal(old.Newest(), label, []byte("plain"))
	rewrapped, err := ring.Rewrap(ring.Newest(), label, sealed)
	if err != nil || !bytes.Equal(sealed[headerLen:], rewrapped[headerLen:]) {
		t.Fatalf("the value was encrypted again, or: %v", err)
	}
	if _, err := old.Open(label, rewrapped); err == nil {
		t.Error("the old key still opens it")
	}
	for _, data := range [][]byte{sealed, rewrapped} {
		if got, err := ring.Open(label, data); err != nil || string(got) != "plain" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestKeyFile(t *testing.T) {
	ring, path := NewKeyring(), filepath.Join(t.TempDir(), "keys", "kek")
	if err := ring.Save(path); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
	if loaded, err := LoadKeyring(path); err != nil || loaded.Newest() != ring.Newest() {
		t.Errorf("got %v, %v", loaded, err)
	}
	if got := fmt.Sprintf("%#v", ring); got != "1 keys" {
		t.Errorf("a keyring prints as %s", got)
	}
	crlf := bytes.ReplaceAll(ring.Reveal(), []byte("\n"), []byte("\r\n"))
	if _, err := ParseKeyring(crlf); err != nil {
		t.Errorf("with CRLF: %v", err)
	}
	for text, want := range map[string]string{
		``:                          "not a pillard key file",
		`{"format": 1, "keys": []}`: "not a pillard key file",
		`{"format": 1, "keys": [{"key": "c2hvcnQ="}]}`: "not a pillard key file",
		`{"format": 2, "keys": "new"}`:                 "newer pillard",
	} {
		if _, err := ParseKeyring([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
