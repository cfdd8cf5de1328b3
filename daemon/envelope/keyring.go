package envelope

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// A KeyID names a key-encryption key without giving it away.
type KeyID [8]byte

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// A Keyring is the content of a key file: the key-encryption keys, oldest
// first. Old keys stay so that old backups open. It never changes.
type Keyring struct {
	keys    []fileKey
	ciphers map[KeyID]cipher.AEAD
}

type fileKey struct {
	Created time.Time `json:"created"`
	Key     []byte    `json:"key"`
	// Shared marks a key file that has had a store in etcd, so that a wiped etcd is not mistaken for a new one.
	Shared bool `json:"shared,omitempty"`
}

func (k fileKey) id() KeyID {
	sum := sha256.Sum256(append([]byte("pillard key id\x00"), k.Key...))
	return KeyID(sum[:])
}

func ringOf(keys []fileKey) *Keyring {
	ring := &Keyring{keys: keys, ciphers: map[KeyID]cipher.AEAD{}}
	for _, k := range keys {
		ring.ciphers[k.id()] = newAEAD(k.Key)
	}
	return ring
}

// Format keeps the keys out of anything printed.
func (r *Keyring) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "%d keys", len(r.keys)) }

// NewKeyring returns a keyring of one new key.
func NewKeyring() *Keyring { return new(Keyring).Extended() }

// Extended returns a keyring of r's keys and a new one.
func (r *Keyring) Extended() *Keyring { return r.plus(randomKey()) }

func (r *Keyring) plus(key []byte) *Keyring {
	return ringOf(append(slices.Clone(r.keys), fileKey{Created: time.Now().UTC().Truncate(time.Second), Key: key}))
}

// Newest returns the key that was added last.
func (r *Keyring) Newest() KeyID { return r.keys[len(r.keys)-1].id() }

// Has reports whether r holds a key.
func (r *Keyring) Has(id KeyID) bool { return r.ciphers[id] != nil }

func randomKey() []byte {
	key := make([]byte, keyLen)
	_, _ = rand.Read(key) // never fails
	return key
}

// Latest returns whichever of the given keys was added to r last, if r has any of them.
func (r *Keyring) Latest(among []KeyID) (KeyID, bool) {
	for _, k := range slices.Backward(r.keys) {
		if slices.Contains(among, k.id()) {
			return k.id(), true
		}
	}
	return KeyID{}, false
}

// Shared reports whether the keys have encrypted a store in etcd.
func (r *Keyring) Shared() bool {
	return slices.ContainsFunc(r.keys, func(k fileKey) bool { return k.Shared })
}

// AsShared returns a copy of r for which Shared is true.
func (r *Keyring) AsShared() *Keyring {
	keys := slices.Clone(r.keys)
	keys[0].Shared = true
	return ringOf(keys)
}

// With returns a keyring of r's keys and other's, oldest first. A nil r has no keys.
func (r *Keyring) With(other *Keyring) *Keyring {
	if r == nil {
		return other
	}
	keys := slices.Clone(r.keys)
	for _, k := range other.keys {
		if !r.Has(k.id()) {
			keys = append(keys, k)
		}
	}
	if len(keys) == len(r.keys) {
		return r
	}
	slices.SortStableFunc(keys, func(a, b fileKey) int { return a.Created.Compare(b.Created) })
	return ringOf(keys)
}
