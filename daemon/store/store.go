// Package store keeps pillard's tables in one bbolt file, every row sealed.
//
// The sealed rows are also held in memory, in a copy-on-write tree. So a
// reader gets a View without a lock or the disk, and a write can be tried out
// on a fork. A write becomes visible only once it is on disk, and returns only
// once it is visible. A secret that is replaced or deleted is erased from the
// file's free pages before the write returns.
//
// After Join, etcd orders the writes and the file is a replica. The same
// promises then hold across all the daemons that have joined.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"pillard/daemon/envelope"
	"pillard/saltbridge/wire"
)

// FileName is the store's name in state_dir.
const FileName = "pillard.db"

// A Store is safe for concurrent use.
type Store struct {
	// NewKey and NewStore say what Open had to make.
	NewKey, NewStore bool

	keyFile string
	escrow  atomic.Pointer[escrow]
	view    atomic.Pointer[View]
	writing sync.Mutex
	file    *file
	// replica is nil without etcd.
	replica *replica
}

// Open opens the store in stateDir. With neither key nor store it makes both,
// the key first, so that a crash never leaves a store without its key.
func Open(stateDir, keyFile string) (*Store, error) {
	lock, err := lockDir(stateDir)
	if err != nil {
		return nil, err
	}
	s := &Store{keyFile: keyFile}
	if err := s.load(filepath.Join(stateDir, FileName)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.file.lock = lock
	if s.file.position() != nil {
		return nil, errors.Join(wire.Errorf(wire.Invalid, "the store in %s is a replica of one in etcd, but the config has no etcd", stateDir).
			WithHint("put etcd back in the config; or, to go on alone from the replica, run: pillard etcd leave"), s.Close())
	}
	return s, nil
}

func (s *Store) load(path string) error {
	_, err := os.Lstat(path)
	s.NewStore = errors.Is(err, fs.ErrNotExist)
	keys, err := s.loadKeys(path)
	if err != nil {
		return err
	}
	if s.NewStore {
		if err := createFile(path, founding(keys).changes); err != nil {
			return fmt.Errorf("can't make the store %s: %w", path, err)
		}
	}
	view := emptyView(keys)
	if err := readFile(path, func(key string, data []byte) { view.set(key, data) }); err != nil {
		return err
	}
	if !keys.Has(view.kek) {
		return wire.Errorf(wire.Invalid, "%s is not the key file of the store %s, which needs key %s", s.keyFile, path, view.kek).
			WithHint("put the store's own key file there, as it was after the last key rotation")
	}
	if found, err := markers().Get(view); err != nil || found == nil {
		return unreadable(path, "its first row does not open")
	}
	s.view.Store(view)
	s.file, err = openFile(path)
	return err
}

func (s *Store) loadKeys(storePath string) (*envelope.Keyring, error) {
	keys, err := envelope.LoadKeyring(s.keyFile)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	if !s.NewStore {
		return nil, wire.Errorf(wire.NotFound, "the store %s exists, but its key file %s does not", storePath, s.keyFile).
			WithHint("put the key file back from your backup, or with a recovery key run: pillard recover --recovery-key FILE")
	}
	s.NewKey, keys = true, keys.Extended()
	if err := keys.Save(s.keyFile); err != nil {
		return nil, fmt.Errorf("can't make the key file %s: %w", s.keyFile, err)
	}
	return keys, nil
}

// founding returns the first write of a new store.
func founding(keys *envelope.Keyring) *Tx {
	tx := &Tx{View: emptyView(keys), changes: Changes{}}
	markers().Put(tx, &marker{ID: rand.Text()})
	return tx
}

func emptyView(keys *envelope.Keyring) *View {
	return &View{
		rows: new(btree.Map[string, *row]), tables: map[string]Stats{},
		keys: keys, kek: keys.Newest(), serials: new(atomic.Uint64),
	}
}

// Close waits for any write, and closes the file.
func (s *Store) Close() error {
	if s.replica != nil {
		s.replica.close()
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.file.close()
}

// View returns the store with every write that returned before the call.
// With etcd out of reach that fails, unless the config allows stale answers.
func (s *Store) View(ctx context.Context) (*View, error) {
	if s.replica != nil {
		if err := s.replica.fresh(ctx); err != nil {
			return nil, err
		}
	}
	return s.view.Load(), nil
}

// Last returns the newest view that this process has, at once.
func (s *Store) Last() *View { return s.view.Load() }

// Changes maps row keys to their new data, which is nil for a deletion.
type Changes map[string][]byte

// A Tx is a view that can be written to, by one goroutine.
type Tx struct {
	*View
	// Before is the store as it was.
	Before *View

	changes Changes
	erase   bool
	err     error
	// handover gives a new key to the other masters.
	handover envelope.Handover
}

// Erase has the file's free pages zeroed on commit, as when a secret is replaced.
func (tx *Tx) Erase() { tx.erase = true }

// Changed reports whether anything was written.
func (tx *Tx) Changed() bool { return len(tx.changes) > 0 }

func (tx *Tx) write(key string, data []byte) {
	if old := tx.set(key, data); old != nil && old.secret() {
		tx.erase = true
	}
	tx.changes[key] = data
}

// begin needs s.writing.
func (s *Store) begin() *Tx {
	before := s.view.Load()
	return &Tx{View: before.fork(), Before: before, changes: Changes{}}
}

// Try returns a transaction that is never committed, and holds up no one.
func (s *Store) Try(ctx context.Context) (*Tx, error) {
	if _, err := s.View(ctx); err != nil {
		return nil, err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.begin(), nil
}

// Update commits all that change writes, or nothing. It may call change more
// than once, so change must have no other effect.
// An error with the code wire.Uncertain leaves open which of the two it was.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	if s.replica != nil {
		return s.replica.update(ctx, false, change)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.update(change)
}

func (s *Store) update(change func(*Tx) error) error {
	tx := s.begin()
	if err := change(tx); err != nil {
		return err
	}
	if tx.err != nil || !tx.Changed() {
		return tx.err
	}
	if err := s.file.commit(tx.changes); err != nil {
		return err
	}
	s.view.Store(tx.View)
	if tx.erase {
		return s.file.erase()
	}
	return nil
}

// RotateKey adds a key to the key file, then rewraps every data key with it in
// one transaction, to which also may add. A crash between the two steps leaves
// an unused key. A damaged row stays as it is.
func (s *Store) RotateKey(ctx context.Context, also func(tx *Tx, rewrapped int)) error {
	if s.replica != nil {
		return s.replica.rotateKey(ctx, also)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	keys := s.view.Load().keys.Extended()
	if err := s.saveKeys(keys); err != nil {
		return keyNotSaved(err)
	}
	return s.update(func(tx *Tx) error {
		also(tx, tx.rewrap(keys, keys.Newest()))
		return nil
	})
}

func keyNotSaved(cause error) error {
	return fmt.Errorf("can't write the key file, so the key stays as it was: %w", cause)
}

// rewrap moves every row to one of keys, and counts them.
func (tx *Tx) rewrap(keys *envelope.Keyring, kek envelope.KeyID) int {
	tx.keys = keys
	for r := range tx.Before.scan("", "") {
		if sealed, err := keys.Rewrap(kek, label(r.key, r.secret()), r.sealed()); err == nil {
			tx.write(r.key, rowData(r.secret(), sealed))
		}
	}
	tx.Erase()
	return len(tx.changes)
}
