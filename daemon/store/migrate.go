package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/store/etcdstore"
	"pillard/saltbridge/errs"
)

func offlineReplica(c *config.Config) (*replica, error) {
	return newReplica(c, slog.New(slog.DiscardHandler), "")
}

// Push copies the store in state_dir, with the changes of also, into etcd, and makes the
// file a replica. Other replicas follow, unless they have writes that neither side had.
// Without force it refuses to replace writes that the file lacks.
func (o *Offline) Push(ctx context.Context, c *config.Config, force bool, also func(*Tx)) (*View, error) {
	r, err := offlineReplica(c)
	if err != nil {
		return nil, err
	}
	defer r.release()
	if err := r.loadFile(); err != nil {
		return nil, err
	}
	if r.store.file == nil {
		return nil, errs.Errorf(errs.NotFound, "there is no store in %s", c.StateDir).WithHint("run it on the master that has the store")
	}
	var tx *Tx
	d, err := r.replaceInEtcd(ctx, func(found *etcdstore.Head) (*Tx, error) {
		if own := r.head.Load(); !force && !own.Includes(found) {
			return nil, errs.Errorf(errs.Conflict, "etcd is not empty: it has writes that this master lacks, up to %s", found).
				WithTerminalHint("use etcd's store with: pillard etcd pull; or replace it, and lose those writes, by adding --force")
		}
		tx = r.store.begin()
		r.useSharedKey(tx, found)
		also(tx)
		return tx, tx.err
	})
	if err != nil {
		return nil, err
	}
	tx.changes[positionKey] = r.position(d.Head, time.Now())
	if err := r.store.file.commit(tx.changes, tx.sums); err != nil {
		return nil, errs.Errorf(errs.Failed, "etcd has the store now, but %s can't be written", r.path).WithCommand("make room on its disk, and run", "pillard etcd pull")
	}
	return tx.View, nil
}

// useSharedKey rewraps tx with the newer of etcd's key and the replica's. So it undoes no
// rotation, and ignores a key that a failed rotation left only in this master's key file.
func (r *replica) useSharedKey(tx *Tx, found *etcdstore.Head) {
	inUse := []envelope.KeyID{found.KeyID()}
	if own := r.store.Last(); own != nil && own.Len() > 0 {
		inUse = append(inUse, own.kek)
	}
	if kek, known := r.keys.Load().Latest(inUse); known && kek != tx.kek {
		tx.rewrap(r.keys.Load(), kek)
	}
}

// replaceInEtcd replaces all that etcd has with the rows of what makeTx returns, in one write.
func (r *replica) replaceInEtcd(ctx context.Context, makeTx func(found *etcdstore.Head) (*Tx, error)) (*etcdstore.Delta, error) {
	lock := r.etcd.NewLock()
	defer lock.Release()
	for tries := 1; ; tries++ {
		if err := lock.Acquire(ctx); err != nil {
			return nil, explainUnchanged(err)
		}
		found, err := r.etcd.ReadHead(ctx, r.keyFinder(ctx))
		if err != nil {
			return nil, explainUnchanged(err)
		}
		tx, err := makeTx(found)
		if err != nil {
			return nil, err
		}
		w := r.write(ctx, tx, found, true)
		w.Overrides, w.Erase = r.head.Load(), true
		d, err := lock.Commit(ctx, w)
		if err == nil {
			r.markKeysShared()
			return d, nil
		}
		if !errors.Is(err, etcdstore.ErrRetry) || tries == maxTries {
			return nil, explainUnchanged(err)
		}
	}
}

// RestoreAs is Restore, but with etcd in the config it restores for all masters. It first
// tries to update the old replica, so that the copy that it keeps has the latest writes.
func (o *Offline) RestoreAs(ctx context.Context, c *config.Config, b *Backup) (kept string, err error) {
	if c.Etcd == nil {
		return o.Restore(b)
	}
	r, err := offlineReplica(c)
	if err != nil {
		return "", err
	}
	defer r.release()
	// A restore is how a damaged replica or etcd is fixed, so their errors must not stop it.
	loaded := r.loadFile() == nil
	r.keys.Store(b.View.keys)
	switch {
	case loaded && r.store.file == nil:
		_ = r.createReplica(ctx)
	case loaded && r.head.Load().Seq > 0:
		_ = r.catchUp(ctx)
	}
	d, err := r.replaceInEtcd(ctx, func(found *etcdstore.Head) (*Tx, error) {
		err := b.Amend(func(tx *Tx) {
			r.useSharedKey(tx, found)
			Peers().Delete(tx) // Each running daemon announces itself again.
		})
		return &Tx{View: b.View}, err
	})
	if err != nil {
		return "", err
	}
	if kept, err = o.replace(withPosition(b.View, r.position(d.Head, time.Now()))); err != nil {
		return "", fmt.Errorf("etcd has the restored store, but this master's replica is as it was: %w", err)
	}
	return kept, nil
}

// Pull makes a new replica of the store in etcd. Only then does it set aside the store in state_dir, and it returns that one's new name.
func (o *Offline) Pull(ctx context.Context, c *config.Config) (view *View, kept string, err error) {
	r, err := offlineReplica(c)
	if err != nil {
		return nil, "", err
	}
	defer r.release()
	keys, err := envelope.LoadKeyring(c.KeyFile)
	if err != nil {
		return nil, "", fmt.Errorf("can't read the key file, which must be a copy of the other masters': %w", err)
	}
	r.keys.Store(keys)
	r.store.view.Store(emptyView(keys))
	// If this master raised the rollback alarm, that lasts for a few seconds after it stopped.
	for deadline := time.Now().Add(etcdstore.AlarmLasts); ; time.Sleep(followEvery / 4) {
		if err = r.catchUp(ctx); !errors.Is(err, etcdstore.ErrAlarm) || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		return nil, "", explainUnchanged(err)
	}
	r.markKeysShared()
	kept, err = o.replace(r.unsaved)
	return r.store.Last(), kept, err
}

// Leave makes the replica in state_dir a single master's store.
func (o *Offline) Leave(keyFile string) (*View, error) {
	s, path := newStore(keyFile, slog.New(slog.DiscardHandler)), o.path()
	if _, err := os.Lstat(path); err != nil {
		return nil, err
	}
	if err := s.load(path); err != nil {
		return nil, err
	}
	defer func() { _ = s.file.close() }() // The commit is synced, and the lock is o's.
	if s.file.position() == nil {
		return nil, errs.Errorf(errs.Invalid, "%s is a single master's store already", path)
	}
	tx := s.begin()
	Peers().Delete(tx)
	tx.changes[positionKey] = nil
	return tx.View, s.file.commit(tx.changes, tx.sums)
}
