package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// Format is the version of the store's file.
const Format = 1

const (
	metaBucket = "meta"
	rowsBucket = "rows"
	formatKey  = "format"
	lockWait   = time.Second
	// positionKey holds a replica's position in etcd. It is not a row: in Changes, it goes to metaBucket.
	positionKey = "position"
	// checksumsKey, in metaBucket, is missing or out of date if the first release wrote the file last.
	checksumsKey = "checksums"
)

// file is the bbolt file. It has one user at a time, and no open transaction between calls.
type file struct {
	db *bolt.DB
	// raw is the same file, for erasing pages and reading headers.
	raw  *os.File
	lock *os.File
	// torn says that a commit failed, and may have left pages past the end of the data.
	torn bool
	// eraseDue says that free pages may hold an old secret.
	eraseDue bool
	// txID and size are as the last commit left them.
	txID int
	size int64
}

// createFile makes a store under another name, and renames it when it is whole.
func createFile(path string, rows Changes) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	defer func() { _ = os.Remove(draft) }()
	// Each time that bbolt's memory map grows, it copies all of the transaction. It fills its pages by half.
	size, sums := 0, checksums{}
	for key, data := range rows {
		if size += 3 * (len(key) + len(data)); key != positionKey && data != nil {
			sums.toggle(key, data)
		}
	}
	db, err := bolt.Open(draft, 0o600, &bolt.Options{InitialMmapSize: size})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket([]byte(metaBucket))
		if err != nil {
			return err
		}
		return errors.Join(meta.Put([]byte(formatKey), []byte(strconv.Itoa(Format))), putRows(tx, rows, sums))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return renameDurably(draft, path)
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return envelope.SyncDir(filepath.Dir(to))
}

// openFile opens for writing a file that readFile accepted.
func openFile(path string) (f *file, err error) {
	defer func() {
		if recover() != nil {
			err = unreadable(path, "its list of free pages can't be read")
		}
	}()
	f = &file{torn: true}
	if f.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType}); err != nil {
		return nil, err
	}
	// A crash may have come between a commit and its erasure.
	if f.raw, err = os.OpenFile(path, os.O_RDWR, 0); err == nil {
		f.noteCommit()
		err = f.erase()
	}
	if err != nil {
		_ = f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) close() error { return errors.Join(f.db.Close(), f.raw.Close(), f.lock.Close()) }

// position returns nil unless the file is a replica.
func (f *file) position() (data []byte) {
	_ = f.db.View(func(tx *bolt.Tx) error { // It fails only on a closed file.
		data = bytes.Clone(tx.Bucket([]byte(metaBucket)).Get([]byte(positionKey)))
		return nil
	})
	return data
}

// noteCommit records what checkUnchanged is to expect.
func (f *file) noteCommit() {
	_ = f.db.View(func(tx *bolt.Tx) error { // It fails only on a closed file.
		f.txID, f.size = tx.ID(), tx.Size()
		return nil
	})
}

// checkUnchanged returns an error unless the next start would find the file at the last commit.
// It does not call bbolt, which would fault with a lock held if the file has shrunk.
func (f *file) checkUnchanged() error {
	named, _ := os.Stat(f.db.Path())
	switch open, _ := f.raw.Stat(); {
	case named == nil || !os.SameFile(named, open):
		return fmt.Errorf("%s was removed or replaced while in use", f.db.Path())
	case named.Size() < f.size:
		return fmt.Errorf("%s was cut short while in use, to %d of %d bytes", f.db.Path(), named.Size(), f.size)
	case lastCommit(f.raw) != f.txID:
		return fmt.Errorf("%s was overwritten or damaged while in use", f.db.Path())
	}
	return nil
}

// commit writes changes. sums are those of all rows afterwards.
func (f *file) commit(changes Changes, sums checksums) error {
	const hint = "to keep what pillard has in memory, take a backup before it stops, and restore that; to use the file as it is now, restart pillard"
	if err := f.checkUnchanged(); err != nil {
		return errs.Errorf(errs.Damaged, "nothing was changed, because %v", err).WithHint(hint)
	}
	err := f.db.Update(func(tx *bolt.Tx) error { return putRows(tx, changes, sums) })
	if err == nil {
		f.noteCommit()
	}
	f.torn = f.torn || err != nil
	// The file may have been replaced meanwhile, or a failed commit may have reached it all the same.
	if changed := f.checkUnchanged(); changed != nil {
		return errs.Errorf(errs.Uncertain, "it is not known whether the change is on disk: %v", cmp.Or(err, changed)).WithHint(hint)
	}
	if err != nil {
		return errs.Errorf(errs.Failed, "the store can't be written, so nothing was changed: %v", err).
			WithHint("check the free space and health of the disk that holds %s", f.db.Path())
	}
	return nil
}

func putRows(tx *bolt.Tx, changes Changes, sums checksums) error {
	rows, err := tx.CreateBucketIfNotExists([]byte(rowsBucket))
	if err != nil {
		return err
	}
	// bbolt splits pages only on commit, so a large unsorted write is quadratic.
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		bucket := rows
		if key == positionKey {
			bucket = tx.Bucket([]byte(metaBucket))
		}
		if data := changes[key]; data == nil {
			err = bucket.Delete([]byte(key))
		} else {
			err = bucket.Put([]byte(key), data)
		}
		if err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(checksumsKey), sums.encode(tx.ID()))
}

// erase zeroes the pages that hold no live data. bbolt never writes a page in
// place, so each old copy of a row is on such a page.
func (f *file) erase() error {
	size := f.db.Info().PageSize
	page, zeros := make([]byte, size), make([]byte, size)
	info, err := f.raw.Stat()
	if err != nil {
		return err
	}
	err = f.db.View(func(tx *bolt.Tx) error {
		end := tx.Size()
		if f.torn {
			end = info.Size()
		}
		for id := 2; id < int(end)/size; id++ { // the first two pages are bbolt's headers
			use, err := tx.Page(id)
			if err != nil {
				return err
			}
			if use != nil && use.Type != "free" {
				id += use.OverflowCount
				continue
			}
			if _, err := f.raw.ReadAt(page, int64(id*size)); err != nil {
				return err
			}
			if !bytes.Equal(page, zeros) {
				if _, err := f.raw.WriteAt(zeros, int64(id*size)); err != nil {
					return err
				}
			}
		}
		return f.raw.Sync()
	})
	if err != nil {
		return fmt.Errorf("can't zero the free pages of %s: %w", f.db.Path(), err)
	}
	f.torn, f.eraseDue = false, false
	return nil
}
