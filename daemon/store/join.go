package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/store/etcdstore"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// Join opens the store that the config describes: with etcd a replica, and otherwise as Open does.
//
// The first daemon makes an empty store in etcd. One that has a replica starts
// even while etcd does not confirm it, unless it lacks the key.
func Join(ctx context.Context, c *config.Config, log *slog.Logger, version string) (*Store, error) {
	if c.Etcd == nil {
		return open(c.StateDir, c.KeyFile, log)
	}
	lock, err := lockDir(c.StateDir)
	if err != nil {
		return nil, err
	}
	r, err := newReplica(c, log, version)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if err := r.join(ctx); err != nil {
		r.release()
		return nil, errors.Join(err, lock.Close())
	}
	r.store.file.lock, r.store.replica = lock, r
	r.follow()
	if r.checks.failure() == nil {
		r.warnings.set(notAnnounced, r.announce(ctx))
	}
	return r.store, nil
}

// newReplica touches no file. Its store has none until loadFile or join.
func newReplica(c *config.Config, log *slog.Logger, version string) (*replica, error) {
	r := &replica{
		store: newStore(c.KeyFile, log), warnings: warnings{log: log}, config: c.Etcd, log: log, path: filepath.Join(c.StateDir, FileName),
		id: rand.Text(), writer: make(chan struct{}, 1), checks: checks{wanted: make(chan struct{}, 1)},
	}
	var err error
	if r.mailbox, err = envelope.NewMailbox(); err != nil {
		return nil, err
	}
	r.head.Store(&etcdstore.Head{})
	r.self.Store(&model.Peer{Name: c.Name(), Version: version, Mailbox: r.mailbox.Address(), FixedKey: c.KeyCredential != ""})
	r.etcd, err = etcdstore.Dial(c.Etcd)
	return r, err
}

// release undoes newReplica and loadFile.
func (r *replica) release() {
	r.etcd.Close()
	if f := r.store.file; f != nil {
		_ = f.close() // Each commit was synced, and the lock is the caller's.
		r.store.file = nil
	}
}

// loadFile opens the file, if there is one. A single master's store is left at the zero head.
func (r *replica) loadFile() error {
	if absent(r.path) {
		return nil
	}
	if err := r.store.load(r.path); err != nil {
		switch refusal := errs.From(err); refusal.Code {
		case errs.Damaged:
			return refusal.WithHint("it was left as it is").WithCommand("if etcd has the store, set this file aside with", "pillard etcd pull")
		case errs.Invalid, errs.NotFound:
			return refusal.WithTerminalHint("a master that is running has the same key file")
		}
		return err
	}
	r.keys.Store(r.store.Last().keys)
	data := r.store.file.position()
	if data == nil {
		return nil
	}
	var at position
	if err := wire.Unmarshal(data, &at); err != nil || at.Head == nil {
		return errs.Errorf(errs.Damaged, "the replica %s has no readable position in etcd", r.path).WithCommand("set it aside with", "pillard etcd pull")
	}
	// A state_dir that was copied to another machine must get a new ID.
	if r.checks.confirmed = at.Confirmed; at.Name == r.self.Load().Name {
		r.id = at.ID
	}
	r.head.Store(at.Head)
	return nil
}

func (r *replica) join(ctx context.Context) error {
	if err := r.loadFile(); err != nil {
		return err
	}
	if r.store.file == nil {
		return r.joinFirstTime(ctx)
	}
	if r.head.Load().Seq == 0 {
		return errs.Errorf(errs.Conflict, "%s is a single master's store, and not a replica of the one in etcd", r.path).
			WithCommand("move it into an empty etcd with: pillard etcd push; or set it aside and use etcd's with", "pillard etcd pull")
	}
	if err := r.check(ctx); errors.Is(err, errLacksKey) {
		return err
	}
	return nil
}

func (r *replica) joinFirstTime(ctx context.Context) error {
	// Read the keys before etcd. They are marked as shared only after the store exists
	// there, so in this order a new store is never mistaken for a wiped one.
	keys, err := envelope.LoadKeyring(r.store.keyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.keys.Store(keys)
	head, err := r.etcd.ReadHead(ctx, r.keyFinder(ctx))
	if err == nil && head.Seq == 0 && (keys == nil || !keys.Shared()) {
		err = r.createInEtcd(ctx, head)
	}
	if err != nil {
		return err
	}
	return r.createReplica(ctx)
}

// createReplica makes the replica's file, whole or not at all.
func (r *replica) createReplica(ctx context.Context) (err error) {
	r.store.view.Store(emptyView(r.keys.Load()))
	if err := r.check(ctx); err != nil {
		return err
	}
	r.markKeysShared()
	if err := createFile(r.path, r.unsaved); err != nil {
		return fmt.Errorf("can't make the replica %s: %w", r.path, err)
	}
	r.unsaved = nil
	r.store.file, err = openFile(r.path)
	return err
}

// createInEtcd makes an empty store in etcd, unless another daemon is quicker.
func (r *replica) createInEtcd(ctx context.Context, empty *etcdstore.Head) error {
	keys := r.keys.Load()
	if r.store.NewKey, r.store.NewStore = keys == nil, true; keys == nil {
		keys = envelope.NewKeyring()
		if err := r.store.saveFirstKey(keys); err != nil {
			return err
		}
		r.keys.Store(keys)
	}
	lock := r.etcd.NewLock()
	defer lock.Release()
	if err := lock.Acquire(ctx); err != nil {
		return err
	}
	_, err := lock.Commit(ctx, r.write(ctx, firstWrite(keys), empty, true))
	if errors.Is(err, etcdstore.ErrRetry) {
		r.store.NewStore, err = false, nil
	}
	return err
}
