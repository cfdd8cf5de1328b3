// Package gpg is Salt's gpg renderer without the gpg program. It gives Salt's
// answer or none: a message that gpg might read differently is left to Salt.
// Plaintext is kept in memory only.
package gpg

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/sync/singleflight"

	"pillard/saltbridge/memo"
)

// MemoryBytes bounds the plaintext that one Keyring caches.
const MemoryBytes = 64 << 20

// ErrNoKeys says that an export holds no key that can decrypt without a passphrase.
var ErrNoKeys = errors.New("found no secret key that can decrypt without a passphrase")

// A Keyring decrypts each message once. It is safe for concurrent use.
type Keyring struct {
	entities openpgp.EntityList
	flights  singleflight.Group
	// slots keeps many large trees from starving other requests.
	slots chan struct{}
	// known maps a message's hash to its plaintext, which is "" if Salt must try.
	known *memo.Cache[[sha256.Size]byte, string]
}

// A Key describes one key of a Keyring. It holds nothing secret.
type Key struct {
	Fingerprint, User string
	// Usable is false if the key has a passphrase, is on a card or only signs.
	Usable bool
}

// NewKeyring reads what `gpg --export-secret-keys` writes, without --armor.
// Several exports may be joined.
func NewKeyring(export []byte) (*Keyring, error) {
	entities, err := openpgp.ReadKeyRing(bytes.NewReader(export))
	if err != nil {
		return nil, fmt.Errorf("can't read the exported keys: %w", err)
	}
	k := &Keyring{entities: entities, slots: make(chan struct{}, runtime.GOMAXPROCS(0)), known: memo.New[[sha256.Size]byte, string](MemoryBytes)}
	for _, key := range k.Keys() {
		if key.Usable {
			return k, nil
		}
	}
	return nil, ErrNoKeys
}

// Keys lists the primary keys.
func (k *Keyring) Keys() []Key {
	keys := make([]Key, len(k.entities))
	for i, e := range k.entities {
		keys[i] = Key{Fingerprint: fmt.Sprintf("%X", e.PrimaryKey.Fingerprint), Usable: decrypts(e.PrivateKey)}
		if identity := e.PrimaryIdentity(); identity != nil {
			keys[i].User = identity.Name
		}
		for _, sub := range e.Subkeys {
			keys[i].Usable = keys[i].Usable || decrypts(sub.PrivateKey)
		}
	}
	return keys
}

func decrypts(key *packet.PrivateKey) bool {
	return key != nil && !key.Encrypted && !key.Dummy() && key.PubKeyAlgo.CanEncrypt()
}

// Decrypt returns what `gpg -d` prints for one armored message, or false if Salt must try.
func (k *Keyring) Decrypt(message string) (string, bool) {
	id := sha256.Sum256([]byte(message))
	if plain, ok := k.known.Get(id); ok {
		return plain, plain != ""
	}
	result, _, _ := k.flights.Do(string(id[:]), func() (any, error) {
		if plain, ok := k.known.Get(id); ok {
			return plain, nil
		}
		k.slots <- struct{}{}
		defer func() { <-k.slots }()
		// Salt lets a message be written on one line, with \n for its line breaks.
		plain := decrypt(k.entities, strings.ReplaceAll(message, `\n`, "\n"))
		k.known.Put(id, plain, len(plain))
		return plain, nil
	})
	plain := result.(string)
	return plain, plain != ""
}
