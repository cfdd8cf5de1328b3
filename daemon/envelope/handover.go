package envelope

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"slices"

	"filippo.io/age"
)

// A Mailbox is a key pair that exists only in one process's memory. A daemon receives
// the seed of a rotated key through it, so the key itself is never sent.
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

// Rotated returns r with a new key derived from the key from, and the hand-over with
// which the mailboxes at addresses can derive it too.
func (r *Keyring) Rotated(from KeyID, addresses []string) (*Keyring, Handover, error) {
	var recipients []age.Recipient
	for _, address := range addresses {
		recipient, err := age.ParseX25519Recipient(address)
		if err != nil {
			return nil, nil, err
		}
		recipients = append(recipients, recipient)
	}
	seed := randomKey()
	defer clear(seed)
	sealed, err := ageEncrypt(seed, recipients)
	if err != nil {
		return nil, nil, err
	}
	next, err := r.derive(from, seed)
	return next, slices.Concat(from[:], sealed), err
}

// Receive returns keys with the one that h hands over.
func (m *Mailbox) Receive(keys *Keyring, h Handover) (*Keyring, error) {
	seed, err := ageDecrypt(h[min(idLen, len(h)):], m.identity)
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
	return r.plus(key), nil
}
