package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// FileName is the store's name in state_dir.
const FileName = "pillard.db"

// firstSuffix marks a new store until its key file is safely on disk.
const firstSuffix = ".first"

// Open opens the store in stateDir. With neither key nor store it makes both. With only
// one of them it refuses: an empty store would give minions pillars that lack their values.
func Open(stateDir, keyFile string) (*Store, error) {
	return open(stateDir, keyFile, slog.New(slog.DiscardHandler))
}

func newStore(keyFile string, log *slog.Logger) *Store {
	return &Store{keyFile: keyFile, warnings: warnings{log: log}}
}

func open(stateDir, keyFile string, log *slog.Logger) (*Store, error) {
	lock, err := lockDir(stateDir)
	if err != nil {
		return nil, err
	}
	s, path := newStore(keyFile, log), filepath.Join(stateDir, FileName)
	if absent(path) {
		err = s.firstStart(path)
	}
	if err == nil {
		err = s.load(path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.file.lock = lock
	if s.file.position() != nil {
		return nil, errors.Join(errs.Errorf(errs.Invalid, "the store in %s is a replica of one in etcd, but the config has no etcd", stateDir).
			WithCommand("put etcd back in the config; or, to go on alone from the replica, run", "pillard etcd leave"), s.Close())
	}
	return s, nil
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// firstStart writes the store under another name, then the key, and then renames the store. So
// no crash leaves a store without its key, or a key that looks as if its store had been lost.
func (s *Store) firstStart(path string) error {
	first := path + firstSuffix
	switch keys, err := envelope.LoadKeyring(s.keyFile); {
	case errors.Is(err, fs.ErrNotExist):
		keys = envelope.NewKeyring()
		if err := createEmpty(first, keys); err != nil {
			return err
		}
		if err := s.saveFirstKey(keys); err != nil {
			return err
		}
	case err != nil:
		return err
	case !opensWith(first, keys):
		return errs.Errorf(errs.NotFound, "the key file %s exists, but its store %s does not", s.keyFile, path).
			WithTerminalHint("mount its disk, or correct state_dir or etcd in the config; if it is lost, run: pillard --config FILE restore BACKUP; " +
				"or, to go on with no stored values: pillard --config FILE init")
	}
	s.NewKey, s.NewStore = true, true
	return renameDurably(first, path)
}

// opensWith reports whether there is a store at path that keys open. An interrupted first start may have left one without its key.
func opensWith(path string, keys *envelope.Keyring) bool {
	c, err := readFile(path)
	return err == nil && keys.Has(c.verify(keys).view.kek)
}

func (s *Store) saveFirstKey(keys *envelope.Keyring) error {
	if err := keys.Save(s.keyFile); err != nil {
		return fmt.Errorf("can't make the key file %s: %w", s.keyFile, err)
	}
	return nil
}

func createEmpty(path string, keys *envelope.Keyring) error {
	if err := createFile(path, firstWrite(keys).changes); err != nil {
		return fmt.Errorf("can't make the store %s: %w", path, err)
	}
	return nil
}

// load opens a store that exists. It repairs what can be repaired for certain, and lists that in s.Repairs.
func (s *Store) load(path string) error {
	keys, err := loadKeys(path, s.keyFile)
	if err != nil {
		return err
	}
	if repaired, err := repairHeaders(path); err != nil {
		return err
	} else if repaired {
		s.Repairs = append(s.Repairs, "a flipped bit in the file's header")
	}
	rows, position, err := readVerified(path, s.keyFile, keys)
	if err != nil {
		return err
	}
	if rows.fault != "" {
		return incomplete(path, rows.fault)
	}
	// A damaged key is out of order in bbolt's tree, which would mislead later writes.
	if len(rows.repairs) > 0 {
		if err := createFile(path, withPosition(rows.view, position)); err != nil {
			return fmt.Errorf("can't repair the store %s: %w", path, err)
		}
		s.Repairs = append(s.Repairs, rows.repairs...)
	}
	if len(s.Repairs) > 0 {
		s.warnings.set(wasRepaired, errors.New(errs.FirstAndMore(s.Repairs)))
	}
	// A first start that was cut short, and followed by a restore, leaves this file.
	_ = os.Remove(path + firstSuffix)
	s.view.Store(rows.view)
	s.file, err = openFile(path)
	return err
}

func loadKeys(path, keyFile string) (*envelope.Keyring, error) {
	keys, err := envelope.LoadKeyring(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.Errorf(errs.NotFound, "the store %s exists, but its key file %s does not", path, keyFile).
			WithCommand("put the key file back from your backup, or with a recovery key run", "pillard recover --recovery-key FILE")
	}
	return keys, err
}

// readVerified reads a store that keys must open. It also returns a replica's position.
func readVerified(path, keyFile string, keys *envelope.Keyring) (*verified, []byte, error) {
	c, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	rows := c.verify(keys)
	if !keys.Has(rows.view.kek) {
		return nil, nil, errs.Errorf(errs.Invalid, "%s is not the key file of the store %s, which needs key %s", keyFile, path, rows.view.kek).
			WithHint("put the store's own key file there, as it was after the last key rotation")
	}
	if !rows.view.hasMarker() {
		return nil, nil, unreadable(path, "its first row does not open")
	}
	return rows, c.position, nil
}

// withPosition returns what createFile needs. position is nil for a single master's store.
func withPosition(v *View, position []byte) Changes {
	rows := v.asChanges()
	rows[positionKey] = position
	return rows
}

// firstWrite returns the first write of a new store.
func firstWrite(keys *envelope.Keyring) *Tx {
	tx := &Tx{View: emptyView(keys), changes: Changes{}}
	markers().Put(tx, &marker{ID: rand.Text()})
	return tx
}
