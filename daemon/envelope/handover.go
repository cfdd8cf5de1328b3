package envelope

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"time"

	"filippo.io/age"
)

// A Mailbox is a key pair that lives and dies with one process. Through it a
// daemon learns of a key that another has made, and the key itself never travels.
type Mailbox struct{ identity *age.X25519Identity }

// NewMailbox makes a key pair.
func NewMailbox() (*Mailbox, error) {
	identity, err := age.GenerateX25519Identity()
	return &Mailbox{identity}, err
}

// Address is the public half.
func (m *Mailbox) Address() string { return m.identity.Recipient().String() }

// A Handover is the ID of a key, then a random seed that is encrypted to some
// mailboxes. The next key is derived from both, so neither gives it away alone.
type Handover []byte

// From returns the key that h builds on.
func (h Handover) From() KeyID { return SealedBy(h) }

// Succeed returns r with a successor of the key from, and the hand-over that gives the same to addresses.
func (r *Keyring) Succeed(from KeyID, addresses []string) (*Keyring, Handover, error) {
	var recipients []age.Recipient
	for _, address := range addresses {
		recipient, err := age.ParseX25519Recipient(address)
		if err != nil {
			return nil, nil, err
		}
		recipients = append(recipients, recipient)
	}
	seed, handover := randomKey(), bytes.NewBuffer(from[:])
	defer clear(seed)
	w, err := age.Encrypt(handover, recipients...)
	if err != nil {
		return nil, nil, err
	}
	_, err = w.Write(seed)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, nil, err
	}
	next, err := r.derive(from, seed)
	return next, handover.Bytes(), err
}

// Receive returns keys with the one that h hands over.
func (m *Mailbox) Receive(keys *Keyring, h Handover) (*Keyring, error) {
	plain, err := age.Decrypt(bytes.NewReader(h[min(idLen, len(h)):]), m.identity)
	if err != nil {
		return nil, err
	}
	seed, err := io.ReadAll(plain)
	if err != nil {
		return nil, err
	}
	defer clear(seed)
	return keys.derive(h.From(), seed)
}

func (r *Keyring) derive(from KeyID, seed []byte) (*Keyring, error) {
	at := slices.IndexFunc(r.keys, func(k fileKey) bool { return k.id() == from })
	if at < 0 {
		return nil, errors.New("the key before it is missing too")
	}
	key, err := hkdf.Key(sha256.New, r.keys[at].Key, seed, "pillard next key", keyLen)
	if err != nil {
		return nil, err
	}
	return newKeyring(append(slices.Clone(r.keys), fileKey{Created: time.Now().UTC().Truncate(time.Second), Key: key})), nil
}

// Latest returns the one of some keys that was added to r last, if r has any of them.
func (r *Keyring) Latest(among []KeyID) (KeyID, bool) {
	for _, k := range slices.Backward(r.keys) {
		if slices.Contains(among, k.id()) {
			return k.id(), true
		}
	}
	return KeyID{}, false
}

// Shared reports whether the keys have sealed a store in etcd.
func (r *Keyring) Shared() bool {
	return slices.ContainsFunc(r.keys, func(k fileKey) bool { return k.Shared })
}

// AsShared returns r, of which Shared is true from then on.
func (r *Keyring) AsShared() *Keyring {
	keys := slices.Clone(r.keys)
	keys[0].Shared = true
	return newKeyring(keys)
}
