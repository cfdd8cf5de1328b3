package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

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
	// positionKey is where a replica stands. It is no row's key, and among Changes it goes to metaBucket.
	positionKey = "position"
)

// file is the bbolt file. It has one user at a time, and no open transaction between calls.
type file struct {
	db *bolt.DB
	// raw writes zeros behind bbolt's back.
	raw  *os.File
	lock *os.File
	// torn says that a commit failed, and may have left pages past the end of the data.
	torn bool
}

// lockDir makes stateDir if need be, and keeps other daemons out of it until the result is closed.
func lockDir(stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, inUse(stateDir)
		}
		return nil, fmt.Errorf("can't lock %s: %w", stateDir, err)
	}
	return dir, nil
}

func inUse(path string) error {
	return errs.Errorf(errs.Conflict, "another pillard is using the store in %s", path).
		WithHint("stop it first, or give this one a state_dir of its own")
}

func unreadable(path string, cause any) error {
	return errs.Errorf(errs.Damaged, "the store %s is damaged: %v", path, cause).
		WithHint("it was left as it is; restore a backup with: pillard --config FILE restore BACKUP")
}

// createFile makes a store under another name, and renames it when it is whole.
func createFile(path string, rows Changes) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	defer func() { _ = os.Remove(draft) }()
	// Each time that bbolt's memory map grows, it copies all of the transaction. It fills its pages by half.
	size := 0
	for key, data := range rows {
		size += 3 * (len(key) + len(data))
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
		return errors.Join(meta.Put([]byte(formatKey), []byte(strconv.Itoa(Format))), putRows(tx, rows))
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

// readFile hands over each row, and changes nothing.
func readFile(path string, each func(key string, data []byte)) (err error) {
	// bbolt panics, or faults in its memory map, on a damaged file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = unreadable(path, "its pages don't fit together")
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return unreadable(path, "it is empty")
	}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return inUse(path)
	case errors.Is(err, os.ErrPermission):
		return err
	case err != nil:
		return unreadable(path, err)
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return unreadable(path, fmt.Sprintf("it is cut short, to %d of %d bytes", info.Size(), tx.Size()))
		}
		if err := checkFormat(path, tx); err != nil {
			return err
		}
		return tx.Bucket([]byte(rowsBucket)).ForEach(func(key, data []byte) error {
			each(string(key), append([]byte{}, data...))
			return nil
		})
	})
}

func checkFormat(path string, tx *bolt.Tx) error {
	var format int
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		format, _ = strconv.Atoi(string(meta.Get([]byte(formatKey))))
	}
	switch {
	case format > Format:
		return errs.Errorf(errs.Invalid, "the store %s has format %d, from a newer pillard; this one reads format %d", path, format, Format).
			WithHint("it was left as it is; install the newer pillard again")
	case format != Format:
		return unreadable(path, "it has no format version")
	}
	return nil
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

func (f *file) commit(changes Changes) error {
	if err := f.db.Update(func(tx *bolt.Tx) error { return putRows(tx, changes) }); err != nil {
		f.torn = true
		return errs.Errorf(errs.Failed, "the store can't be written, so nothing was changed: %v", err).
			WithHint("check the free space and health of the disk that holds %s", f.db.Path())
	}
	return nil
}

func putRows(tx *bolt.Tx, changes Changes) error {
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
	return nil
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
		return fmt.Errorf("the store is up to date, but old data could not be erased from %s: %w", f.db.Path(), err)
	}
	f.torn = false
	return nil
}
