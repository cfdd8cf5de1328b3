package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"pillard/daemon/envelope"
)

// EscrowName is the file in state_dir that holds the keys, encrypted to the recovery key.
const EscrowName = "recovery.age"

// escrow is where, and to whom, a copy of the keys goes.
type escrow struct {
	dir string
	to  *envelope.Recovery
}

// KeepEscrow keeps a copy of the keys in stateDir and in each backup, for a recovery key to
// open. Without one it removes the copy, so that a key that was withdrawn opens nothing new.
func (s *Store) KeepEscrow(stateDir string, to *envelope.Recovery) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if to == nil {
		if err := os.Remove(filepath.Join(stateDir, EscrowName)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	s.escrow.Store(&escrow{stateDir, to})
	return s.escrow.Load().save(s.Last().keys)
}

func (e *escrow) seal(keys *envelope.Keyring) ([]byte, error) {
	if e == nil {
		return nil, nil
	}
	return e.to.Escrow(keys)
}

func (e *escrow) save(keys *envelope.Keyring) error {
	sealed, err := e.seal(keys)
	if sealed == nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(e.dir, EscrowName), sealed, 0o600, renameio.WithTempDir(e.dir)); err != nil {
		return fmt.Errorf("can't write the recovery copy of the keys: %w", err)
	}
	return envelope.SyncDir(e.dir)
}

// saveKeys must succeed before a new key encrypts anything.
func (s *Store) saveKeys(keys *envelope.Keyring) error {
	if err := keys.Save(s.keyFile); err != nil {
		return err
	}
	return s.escrow.Load().save(keys)
}
