package secrets

import (
	"fmt"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

func (k *Keeper) importKeys(c *gate.Call, req ops.GPGImportRequest) (ops.Change, error) {
	var change ops.Change
	for _, export := range req.Keys {
		if err := k.limits.CheckSize(len(export)); err != nil {
			return change, err
		}
		ring, err := gpg.NewKeyring(export)
		if err != nil {
			change.Notes = append(change.Notes, fmt.Sprintf("a key is left out: %v", err))
			continue
		}
		keys := ring.Keys()
		if len(keys) != 1 {
			return change, errs.Invalidf("each GPG key must be exported by itself")
		}
		key := &model.GPGKey{Stamp: c.Stamp(), Fingerprint: keys[0].Fingerprint, User: keys[0].User}
		key.Export.V = value.Conceal(value.Bytes(export))
		store.GPGKeys().Put(c.Tx, key, key.Fingerprint)
		c.Event.Names = append(c.Event.Names, key.Fingerprint)
	}
	if len(c.Event.Names) == 0 {
		return change, errs.Invalidf("%v", gpg.ErrNoKeys).WithHint("Salt goes on decrypting with gpg, which is slower but gives the same pillar")
	}
	change.Summary = "imported the GPG key " + strings.Join(c.Event.Names, " and ")
	// Minions may already hold what these keys decrypt.
	c.AfterCommit(func() {
		if c.Look() == nil {
			k.gpgSecrets(c, nil)
		}
	})
	return change, nil
}

func removeKey(c *gate.Call, req ops.Removal) (ops.Change, error) {
	fingerprint := strings.ToUpper(strings.ReplaceAll(req.Name, " ", ""))
	if store.GPGKeys().Delete(c.Tx, fingerprint) == 0 {
		return ops.Change{}, errs.NotFoundNear(fingerprint, store.LastParts(store.GPGKeys().Scan(c.View), nil), "there is no GPG key %.64s", fingerprint)
	}
	return ops.Change{Summary: "removed the GPG key " + fingerprint}, nil
}

func listKeys(c *gate.Call, _ ops.None) ([]ops.GPGKey, error) {
	stored, err := store.GPGKeys().All(c.View)
	keys := make([]ops.GPGKey, len(stored))
	for i, key := range stored {
		keys[i] = ops.GPGKey{Fingerprint: key.Fingerprint, User: key.User, Stamp: key.Stamp}
	}
	return keys, err
}

// Keys returns the imported keys, or nil. Without them, Salt decrypts.
func (k *Keeper) Keys(c *gate.Call) sls.Keys {
	return k.keyCache.Get(store.Serials{store.GPGKeys().Stats(c.View).Serial}, func() sls.Keys {
		keys, err := k.readKeys(c.View)
		if err != nil {
			k.log.Warn("the imported GPG keys can't be used", "error", err)
		}
		return keys
	})
}

// readKeys returns the keys that can be used, if any, even with an error.
func (k *Keeper) readKeys(view *store.View) (sls.Keys, error) {
	stored, damage := store.GPGKeys().All(view)
	var exports []byte
	for _, key := range stored {
		export, _ := value.Revealed(key.Export.V).(value.Bytes)
		exports = append(exports, export...)
	}
	if len(exports) == 0 {
		return nil, damage
	}
	ring, err := gpg.NewKeyring(exports)
	if err != nil {
		return nil, err
	}
	return &notingKeys{ring, k.masker}, damage
}

// notingKeys learn each plaintext, since a pillar may hold it only inside a longer string.
type notingKeys struct {
	ring   *gpg.Keyring
	masker *masker
}

func (k *notingKeys) Decrypt(message string) (string, bool) {
	plain, ok := k.ring.Decrypt(message)
	if ok {
		k.masker.note("", false, value.Conceal(plain))
	}
	return plain, ok
}
