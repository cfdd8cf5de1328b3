// Package envelope encrypts data under a key file.
//
// Each value is encrypted with AES-256-GCM under a data key of its own, and
// that key is wrapped, also with AES-256-GCM, by a key-encryption key (KEK)
// from the key file. Both steps authenticate the value's label, so encrypted data
// opens only in the place that it was encrypted for.
//
// Changing the KEK rewraps the data keys and leaves the values' ciphertext as
// it is. The encrypted form is the KEK's ID, the wrapped data key, and the
// ciphertext; each of the last two is a random nonce, the data and a tag.
package envelope

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	keyLen    = 32
	overhead  = 12 + 16 // nonce and tag
	idLen     = len(KeyID{})
	headerLen = idLen + keyLen + overhead
)

// ErrDamaged means that encrypted data was changed, or is opened under another label.
var ErrDamaged = errors.New("it is damaged, or was moved from another place")

// A Label is the authenticated data that ties a value to its place.
type Label []byte

// NewLabel prefixes each part with its length, so that no two lists of parts give one label.
func NewLabel(parts ...string) Label {
	label := make(Label, 0, 128)
	for _, part := range parts {
		label = append(binary.BigEndian.AppendUint32(label, uint32(len(part))), part...)
	}
	return label
}

func newAEAD(key []byte) cipher.AEAD {
	block, err := aes.NewCipher(key)
	if err != nil {
		panic(err) // only for a wrong length, which callers rule out
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // only for a block that is not AES
	}
	return aead
}

// Seal encrypts plain under a fresh data key, wrapped by kek, which r must have.
func (r *Keyring) Seal(kek KeyID, label Label, plain []byte) []byte {
	dataKey := randomKey()
	defer clear(dataKey)
	return newAEAD(dataKey).Seal(r.wrap(kek, label, dataKey, len(plain)+overhead), nil, plain, label)
}

// Open decrypts what Seal returned.
func (r *Keyring) Open(label Label, sealed []byte) ([]byte, error) {
	dataKey, err := r.unwrap(label, sealed)
	if err != nil {
		return nil, err
	}
	defer clear(dataKey)
	plain, err := newAEAD(dataKey).Open(nil, nil, sealed[headerLen:], label)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

// Fits reports whether sealed was encrypted under label. It is faster than Open, and does not check the value itself.
func (r *Keyring) Fits(label Label, sealed []byte) bool {
	dataKey, err := r.unwrap(label, sealed)
	clear(dataKey)
	return err == nil
}

// Rewrap returns sealed with its data key wrapped by kek, which r must have.
func (r *Keyring) Rewrap(kek KeyID, label Label, sealed []byte) ([]byte, error) {
	dataKey, err := r.unwrap(label, sealed)
	if err != nil {
		return nil, err
	}
	defer clear(dataKey)
	return append(r.wrap(kek, label, dataKey, len(sealed)-headerLen), sealed[headerLen:]...), nil
}

// SealedBy returns the KEK that wraps sealed's data key.
func SealedBy(sealed []byte) (id KeyID) {
	copy(id[:], sealed)
	return id
}

func (r *Keyring) wrap(kek KeyID, label Label, dataKey []byte, room int) []byte {
	return r.ciphers[kek].Seal(append(make([]byte, 0, headerLen+room), kek[:]...), nil, dataKey, label)
}

func (r *Keyring) unwrap(label Label, sealed []byte) ([]byte, error) {
	if len(sealed) < headerLen {
		return nil, ErrDamaged
	}
	kek := r.ciphers[SealedBy(sealed)]
	if kek == nil {
		return nil, fmt.Errorf("it is encrypted with key %s, which the key file lacks", SealedBy(sealed))
	}
	dataKey, err := kek.Open(nil, nil, sealed[idLen:headerLen], label)
	if err != nil {
		return nil, ErrDamaged
	}
	return dataKey, nil
}
