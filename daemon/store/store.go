// Package store keeps pillard's tables in one bbolt file, every row encrypted.
//
// The encrypted rows are also held in memory, in a copy-on-write tree. So a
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
	"fmt"
	"sync"
	"sync/atomic"
)

// A Store is safe for concurrent use.
type Store struct {
	// NewKey and NewStore say what Open had to make.
	NewKey, NewStore bool
	// Repairs lists the damage that Open found and repaired.
	Repairs []string

	keyFile  string
	escrow   atomic.Pointer[escrow]
	view     atomic.Pointer[View]
	writing  sync.Mutex
	file     *file
	warnings warnings
	// replica is nil without etcd.
	replica *replica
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
		if err := s.replica.confirmRead(ctx); err != nil {
			return nil, err
		}
	}
	return s.view.Load(), nil
}

// Last returns the newest view that this process has, at once.
func (s *Store) Last() *View { return s.view.Load() }

// begin needs s.writing.
func (s *Store) begin() *Tx {
	before := s.view.Load()
	return &Tx{View: before.fork(), Before: before, changes: Changes{}}
}

// Try returns a transaction that is never committed, and blocks no writer.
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
// An error means that nothing was written, unless its code is errs.Uncertain.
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
	if err := s.file.commit(tx.changes, tx.sums); err != nil {
		return err
	}
	s.view.Store(tx.View)
	s.file.eraseDue = s.file.eraseDue || tx.erase
	s.eraseIfDue()
	return nil
}

// eraseIfDue follows a commit, and needs s.writing. The write stands even if this
// fails, so a failure is a warning, and the next commit tries again.
func (s *Store) eraseIfDue() {
	if s.file.eraseDue {
		s.warnings.set(notErased, s.file.erase())
	}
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
