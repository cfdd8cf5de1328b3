package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// ReplacedGlob matches, in state_dir, the stores that a restore has replaced.
const ReplacedGlob = FileName + replacedMark + "*"

const replacedMark = ".replaced-"

// Offline is a state_dir that is locked against daemons until Close.
type Offline struct {
	lock *os.File
}

// TakeOffline locks a state_dir.
func TakeOffline(stateDir string) (*Offline, error) {
	lock, err := lockDir(stateDir)
	if refusal, ok := errors.AsType[*errs.Error](err); ok && refusal.Code == errs.Conflict {
		err = errs.Errorf(errs.Conflict, "%v", refusal).WithCommand("stop it first", "systemctl stop pillard.socket pillard.service")
	}
	return &Offline{lock}, err
}

// Close lets a daemon start.
func (o *Offline) Close() error { return o.lock.Close() }

func (o *Offline) path() string { return filepath.Join(o.lock.Name(), FileName) }

// Init makes an empty store, where there is none.
func (o *Offline) Init(keys *envelope.Keyring) error {
	if !absent(o.path()) {
		return errs.Errorf(errs.Conflict, "the store %s exists, and was left as it is", o.path())
	}
	return createEmpty(o.path(), keys)
}

// Restore makes b the store, in one step. It keeps the store that was there, if any, and returns its new name.
func (o *Offline) Restore(b *Backup) (kept string, err error) { return o.replace(b.View.asChanges()) }

// Salvage replaces a damaged store with the rows of it that can be trusted. It names
// those that it leaves out, keeps the old file, and returns that one's new name.
func (o *Offline) Salvage(keyFile string) (view *View, dropped []string, kept string, err error) {
	keys, err := loadKeys(o.path(), keyFile)
	if err != nil {
		return nil, nil, "", err
	}
	_, _ = repairHeaders(o.path()) // If the newer header is lost, the older one is all there is.
	rows, position, err := readVerified(o.path(), keyFile, keys)
	if err != nil {
		return nil, nil, "", err
	}
	tx := &Tx{View: rows.view, changes: Changes{}}
	dropped = tx.RemoveDamaged()
	kept, err = o.replace(withPosition(tx.View, position))
	return tx.View, dropped, kept, err
}

func (o *Offline) replace(rows Changes) (kept string, err error) {
	path := o.path()
	if kept, err = KeepAside(path); err != nil {
		return "", err
	}
	if err := createFile(path, rows); err != nil {
		now, _ := os.Lstat(path)
		if before, _ := os.Lstat(kept); os.SameFile(now, before) {
			_ = os.Remove(kept)
		}
		return "", fmt.Errorf("can't write the new store: %w", err)
	}
	return kept, nil
}

// KeepAside gives a file that is about to be replaced a second name, and returns that, or "" if there is no file.
func KeepAside(path string) (string, error) {
	kept := path + replacedMark + time.Now().UTC().Format("20060102T150405Z")
	err := os.Link(path, kept)
	if errors.Is(err, fs.ErrExist) {
		kept += "-" + rand.Text()[:6]
		err = os.Link(path, kept)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("can't keep the file that would be replaced: %w", err)
	}
	return kept, envelope.SyncDir(filepath.Dir(path))
}
