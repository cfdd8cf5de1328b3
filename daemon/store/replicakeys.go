package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pillard/daemon/envelope"
	"pillard/daemon/store/etcdstore"
	"pillard/saltbridge/errs"
)

var errLacksKey = errors.New("the store in etcd needs a key that this master lacks")

// rotateKey is Store.RotateKey. The commit includes the hand-over of the key. It fails if
// another daemon has joined meanwhile, so no running daemon is left without the key.
func (r *replica) rotateKey(ctx context.Context, also func(tx *Tx, rewrapped int)) error {
	return r.update(ctx, true, func(tx *Tx) error {
		addresses := []string{r.mailbox.Address()}
		for row := range Peers().Scan(tx.View) {
			switch peer, err := row.Open(); {
			case err != nil, row.Last() == r.id, peer.Mailbox == "":
			case peer.FixedKey && peer.Running():
				return errs.Errorf(errs.Invalid, "the master %s has its key as a systemd credential, so it could not keep a new one", peer.Name).
					WithHint("run it from a key file for the rotation, or stop it meanwhile")
			default:
				addresses = append(addresses, peer.Mailbox)
			}
		}
		r.keysMu.Lock()
		keys, handover, err := r.keys.Load().Rotated(tx.kek, addresses)
		if err == nil {
			err = r.store.saveKeys(keys)
		}
		if err == nil {
			r.keys.Store(keys)
		}
		r.keysMu.Unlock()
		if err != nil {
			return keyNotSaved(err)
		}
		tx.handover = handover
		also(tx, tx.rewrap(keys, keys.Newest()))
		return nil
	})
}

// keyFinder finds a key that another master has made: in the key file, where an admin may have put it, or by its hand-over.
func (r *replica) keyFinder(ctx context.Context) etcdstore.KeyFinder {
	return func(id envelope.KeyID) (*envelope.Keyring, error) {
		if keys := r.keys.Load(); keys != nil && keys.Has(id) {
			return keys, nil
		}
		r.keysMu.Lock()
		defer r.keysMu.Unlock()
		keys := r.keys.Load()
		onDisk, err := envelope.LoadKeyring(r.store.keyFile)
		if err == nil {
			keys = onDisk.With(cmp.Or(keys, onDisk))
		}
		if keys, err = r.receive(ctx, keys, id, maxMissed); err != nil {
			return nil, err
		}
		r.keys.Store(keys)
		if keys == onDisk {
			err = r.store.escrow.Load().save(keys)
		} else {
			err = r.store.saveKeys(keys)
		}
		r.warnings.set(keyNotOnDisk, err)
		return keys, nil
	}
}

// maxMissed is the most rotations that a running daemon can catch up on.
const maxMissed = 64

func (r *replica) receive(ctx context.Context, keys *envelope.Keyring, id envelope.KeyID, depth int) (*envelope.Keyring, error) {
	if keys != nil && keys.Has(id) {
		return keys, nil
	}
	handover, err := r.etcd.Handover(ctx, id)
	if err != nil {
		return nil, err
	}
	if handover == nil || keys == nil || depth == 0 {
		return nil, r.lacksKey(id, "is not in "+r.store.keyFile)
	}
	if keys, err = r.receive(ctx, keys, handover.From(), depth-1); err != nil {
		return nil, err
	}
	if keys, err = r.mailbox.Receive(keys, handover); err != nil || !keys.Has(id) {
		return nil, r.lacksKey(id, "was made by a rotation while this pillard was not running")
	}
	return keys, nil
}

func (r *replica) lacksKey(id envelope.KeyID, why string) error {
	return fmt.Errorf("%w: %w", errLacksKey, errs.Errorf(errs.Invalid, "key %s %s", id, why).
		WithHint("copy the key file of a master that is running to %s; if that etcd is another site's, change endpoints or prefix", r.store.keyFile))
}

// markKeysShared notes in the key file that it has a store in etcd. A systemd credential can't be written, so it is skipped.
func (r *replica) markKeysShared() {
	r.keysMu.Lock()
	defer r.keysMu.Unlock()
	if keys := r.keys.Load(); !keys.Shared() && !r.self.Load().FixedKey {
		r.keys.Store(keys.AsShared())
		if err := r.store.saveKeys(r.keys.Load()); err != nil {
			r.log.Warn("can't note in the key file that it has a store in etcd", "error", err)
		}
	}
}
