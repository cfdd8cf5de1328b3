package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/store/etcdstore"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A replica keeps a Store in step with etcd.
type replica struct {
	store  *Store
	etcd   *etcdstore.Client
	config *config.Etcd
	log    *slog.Logger
	path   string
	// id names this state_dir among the peers.
	id      string
	mailbox *envelope.Mailbox

	// head is stored after the view that it describes.
	head atomic.Pointer[etcdstore.Head]
	// keys is changed under keysMu, and only ever gains keys.
	keys   atomic.Pointer[envelope.Keyring]
	keysMu sync.Mutex
	// writer admits one write at a time, in the order of arrival.
	writer chan struct{}
	// unsaved holds the changes that are not yet in the file. It needs store.writing.
	unsaved   Changes
	self      atomic.Pointer[model.Peer]
	checks    checks
	warnings  warnings
	stop      context.CancelFunc
	following sync.WaitGroup
}

// A position records in a replica's file which state of etcd it has.
type position struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Head *etcdstore.Head `json:"head"`
	// Confirmed is a time at which etcd had no newer head.
	Confirmed time.Time `json:"confirmed"`
}

func (r *replica) position(head *etcdstore.Head, confirmed time.Time) []byte {
	data, _ := wire.Marshal(position{r.id, r.self.Load().Name, head, confirmed}) // It is plain data.
	return data
}

// catchUp applies every write that was made before the call.
func (r *replica) catchUp(ctx context.Context) error {
	findKey, began := r.keyFinder(ctx), time.Now()
	for {
		base := r.head.Load()
		d, err := r.etcd.Fetch(ctx, base, findKey)
		if d == nil && !errors.Is(err, etcdstore.ErrRetry) {
			return err
		}
		// If this daemon's own write caused the retry, the lock also waits for that to be installed.
		r.store.writing.Lock()
		applies := d != nil && r.head.Load() == base
		if applies {
			r.install(r.replay(d, base), d, began)
		}
		r.store.writing.Unlock()
		if applies || d != nil && r.head.Load().Includes(d.Head) {
			return nil
		}
	}
}

// replay needs store.writing. It leaves alone the rows that only moved to another pack.
func (r *replica) replay(d *etcdstore.Delta, base *etcdstore.Head) *Tx {
	tx := r.store.begin()
	tx.keys, tx.erase = r.keys.Load(), d.Head.Erased > base.Seq
	if d.Whole {
		for row := range tx.Before.scan("", "") {
			if d.Rows[row.key] == nil {
				tx.write(row.key, nil)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(d.Rows)) {
		if old, had := tx.Before.rows.Get(key); !had || d.Rows[key] == nil || !bytes.Equal(old.data, d.Rows[key]) {
			tx.write(key, d.Rows[key])
		}
	}
	return tx
}

// install needs store.writing. It writes the file first, so that after a restart the replica
// has every write that it has served. A failure is only a warning, since etcd has the write.
func (r *replica) install(tx *Tx, d *etcdstore.Delta, confirmed time.Time) {
	if r.unsaved == nil {
		r.unsaved = tx.changes
	} else {
		maps.Copy(r.unsaved, tx.changes)
	}
	r.unsaved[positionKey] = r.position(d.Head, confirmed)
	// A new replica has no file yet. It is made from unsaved.
	if file := r.store.file; file != nil {
		err := file.commit(r.unsaved, tx.sums)
		if file.eraseDue = file.eraseDue || tx.erase; err == nil {
			r.unsaved = nil
		}
		r.store.warnings.set(notSaved, err)
	}
	r.etcd.Advance(d)
	r.store.view.Store(tx.View)
	r.head.Store(d.Head)
	if r.unsaved == nil {
		r.store.eraseIfDue()
	}
}

// A write needs more than two tries only if it loses the lock, or etcd's limits are below the defaults.
const maxTries = 16

// update is Store.Update. With queue it acquires the write lock before it first calls change.
func (r *replica) update(ctx context.Context, queue bool, change func(*Tx) error) error {
	// While etcd is unreachable, fail here, rather than queue behind other writes that will fail.
	if r.checks.failure() != nil {
		if err := r.confirm(ctx); err != nil {
			return explainUnchanged(err)
		}
	}
	select {
	case r.writer <- struct{}{}:
		defer func() { <-r.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lock := r.etcd.NewLock()
	defer lock.Release()
	for tries := 1; ; tries++ {
		var err error
		if queue || tries > 1 {
			err = lock.Acquire(ctx)
		}
		if err == nil {
			err = r.confirm(ctx)
		}
		if err != nil {
			return explainUnchanged(err)
		}
		began := time.Now()
		tx, base := r.begin()
		if err := change(tx); err != nil {
			return err
		}
		if tx.err != nil || !tx.Changed() {
			return tx.err
		}
		// A daemon that started while etcd was unreachable has not yet published its mailbox for new keys.
		r.writePeer(tx)
		d, err := lock.Commit(ctx, r.write(ctx, tx, base, tx.handover != nil))
		if err == nil {
			r.installOwn(tx, base, d, began)
			return nil
		}
		if !errors.Is(err, etcdstore.ErrRetry) || tries == maxTries {
			return explainUnchanged(err)
		}
	}
}

func (r *replica) begin() (*Tx, *etcdstore.Head) {
	r.store.writing.Lock()
	defer r.store.writing.Unlock()
	return r.store.begin(), r.head.Load()
}

func (r *replica) installOwn(tx *Tx, base *etcdstore.Head, d *etcdstore.Delta, began time.Time) {
	r.store.writing.Lock()
	defer r.store.writing.Unlock()
	// A request may have fetched the write meanwhile.
	if r.head.Load() == base {
		r.install(tx, d, began)
	}
}

func explainUnchanged(err error) error {
	if errs.From(err).Code == errs.Uncertain {
		return err
	}
	return fmt.Errorf("nothing was changed: %w", err)
}

// write describes tx to etcdstore: its changes or, with whole, all its rows.
func (r *replica) write(ctx context.Context, tx *Tx, base *etcdstore.Head, whole bool) *etcdstore.Write {
	w := &etcdstore.Write{
		Base: base, Whole: whole, Keys: tx.keys, KEK: tx.kek, Handover: tx.handover, KeyFinder: r.keyFinder(context.WithoutCancel(ctx)), Erase: tx.erase,
		Row: func(key string) []byte {
			if row, ok := tx.rows.Get(key); ok {
				return row.data
			}
			return nil
		},
	}
	if whole {
		w.Names = tx.rows.Keys()
	} else {
		w.Names = slices.Collect(maps.Keys(tx.changes))
	}
	return w
}
