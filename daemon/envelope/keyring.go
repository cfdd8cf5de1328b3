package envelope

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
)

// Format is the version of the key file.
const Format = 1

// A KeyID names a key-encryption key without giving it away.
type KeyID [8]byte

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// A Keyring is the content of a key file: the key-encryption keys, oldest
// first. Old keys stay so that old backups open. It never changes.
type Keyring struct {
	keys    []fileKey
	ciphers map[KeyID]cipher.AEAD
}

type keyFile struct {
	Format int       `json:"format"`
	Keys   []fileKey `json:"keys"`
}

type fileKey struct {
	Created time.Time `json:"created"`
	Key     []byte    `json:"key"`
	// Shared marks a key file that has had a store in etcd, so that a wiped etcd does not pass for a new one.
	Shared bool `json:"shared,omitempty"`
}

func (k fileKey) id() KeyID {
	sum := sha256.Sum256(append([]byte("pillard key id\x00"), k.Key...))
	return KeyID(sum[:])
}

func newKeyring(keys []fileKey) *Keyring {
	ring := &Keyring{keys: keys, ciphers: map[KeyID]cipher.AEAD{}}
	for _, k := range keys {
		ring.ciphers[k.id()] = newAEAD(k.Key)
	}
	return ring
}

// Format keeps the keys out of anything printed.
func (r *Keyring) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "%d keys", len(r.keys)) }

// Extended returns a keyring of r's keys and a new one. A nil r has no keys.
func (r *Keyring) Extended() *Keyring {
	var keys []fileKey
	if r != nil {
		keys = slices.Clone(r.keys)
	}
	return newKeyring(append(keys, fileKey{Created: time.Now().UTC().Truncate(time.Second), Key: randomKey()}))
}

// Newest returns the key that was added last.
func (r *Keyring) Newest() KeyID { return r.keys[len(r.keys)-1].id() }

// Has reports whether r holds a key.
func (r *Keyring) Has(id KeyID) bool { return r.ciphers[id] != nil }

// ParseKeyring reads the text of a key file. Its errors quote none of it.
func ParseKeyring(data []byte) (*Keyring, error) {
	var file keyFile
	err := json.Unmarshal(data, &file)
	switch {
	case file.Format > Format:
		return nil, fmt.Errorf("it has format %d, from a newer pillard; this one reads format %d", file.Format, Format)
	case err != nil, file.Format != Format, len(file.Keys) == 0,
		slices.ContainsFunc(file.Keys, func(k fileKey) bool { return len(k.Key) != keyLen }):
		return nil, errors.New("it is not a pillard key file, or is damaged")
	}
	return newKeyring(file.Keys), nil
}

// LoadKeyring reads a key file.
func LoadKeyring(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	ring, err := ParseKeyring(data)
	if err != nil {
		return nil, fmt.Errorf("can't use the key file %s: %w", path, err)
	}
	return ring, nil
}

// Reveal returns the text of the key file.
func (r *Keyring) Reveal() []byte {
	data, _ := json.MarshalIndent(keyFile{Format, r.keys}, "", "  ")
	return append(data, '\n')
}

// Save replaces the key file in one step, and returns when that is on disk.
func (r *Keyring) Save(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, r.Reveal(), 0o600, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes a rename in dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func randomKey() []byte {
	key := make([]byte, keyLen)
	_, _ = rand.Read(key) // never fails
	return key
}
