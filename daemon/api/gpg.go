package api

import (
	"fmt"
	"strings"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

func (a *API) gpgOps() {
	write(a, ops.GPGImport, admins, (*call).importKeys)
	write(a, ops.GPGRemove, admins, (*call).removeKey)
	read(a, ops.GPGList, admins, (*call).listKeys)
}

func (c *call) importKeys(req ops.GPGImportRequest) (ops.Change, error) {
	var change ops.Change
	for _, export := range req.Keys {
		if err := c.checkSize(len(export)); err != nil {
			return change, err
		}
		ring, err := gpg.NewKeyring(export)
		if err != nil {
			change.Notes = append(change.Notes, fmt.Sprintf("a key is left out: %v", err))
			continue
		}
		keys := ring.Keys()
		if len(keys) != 1 {
			return change, invalid("each GPG key must be exported by itself")
		}
		key := &model.GPGKey{Stamp: c.stamp(), Fingerprint: keys[0].Fingerprint, User: keys[0].User}
		key.Export.V = value.Conceal(value.Bytes(export))
		store.GPGKeys().Put(c.tx, key, key.Fingerprint)
		c.event.Names = append(c.event.Names, key.Fingerprint)
	}
	if len(c.event.Names) == 0 {
		return change, invalid("%v", gpg.ErrNoKeys).WithHint("Salt goes on decrypting with gpg, which is slower but gives the same pillar")
	}
	change.Summary = "imported the GPG key " + strings.Join(c.event.Names, " and ")
	// Minions may already hold what these keys decrypt.
	c.committed = append(c.committed, func() {
		if c.look() == nil {
			c.gpgSecrets()
		}
	})
	return change, nil
}

func (c *call) removeKey(req ops.Removal) (ops.Change, error) {
	fingerprint := strings.ToUpper(strings.ReplaceAll(req.Name, " ", ""))
	if store.GPGKeys().Delete(c.tx, fingerprint) == 0 {
		return ops.Change{}, notFound(fingerprint, lastParts(store.GPGKeys().Scan(c.view), nil), "there is no GPG key %.64s", fingerprint)
	}
	return ops.Change{Summary: "removed the GPG key " + fingerprint}, nil
}

func (c *call) listKeys(ops.None) ([]ops.GPGKey, error) {
	stored, err := store.GPGKeys().All(c.view)
	keys := make([]ops.GPGKey, len(stored))
	for i, key := range stored {
		keys[i] = ops.GPGKey{Fingerprint: key.Fingerprint, User: key.User, Stamp: key.Stamp}
	}
	return keys, err
}

// keyCache holds the keyring of one state of the store.
type keyCache struct {
	mu     sync.Mutex
	serial uint64
	keys   sls.Keys
}

// keys returns the imported keys, or nil. Without them, Salt decrypts.
func (c *call) keys() sls.Keys {
	cache, serial := &c.keyCache, store.GPGKeys().Stats(c.view).Serial
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if serial == cache.serial {
		return cache.keys
	}
	cache.serial, cache.keys = serial, nil
	stored, err := store.GPGKeys().All(c.view)
	var exports []byte
	for _, key := range stored {
		export, _ := value.Revealed(key.Export.V).(value.Bytes)
		exports = append(exports, export...)
	}
	if len(exports) > 0 {
		var ring *gpg.Keyring
		if ring, err = gpg.NewKeyring(exports); err == nil {
			cache.keys = &notingKeys{ring, c.known.all}
		}
	}
	if err != nil {
		c.log.Warn("the imported GPG keys can't be used", "error", err)
	}
	return cache.keys
}

// notingKeys learn each plaintext, since a pillar may hold it only inside a longer string.
type notingKeys struct {
	ring   *gpg.Keyring
	memory *redact.Memory
}

func (k *notingKeys) Decrypt(message string) (string, bool) {
	plain, ok := k.ring.Decrypt(message)
	if ok {
		k.memory.Note(redact.Secret{Value: value.Conceal(plain)})
	}
	return plain, ok
}
