package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"pillard/saltbridge/errs"
)

func unreadable(path string, cause any) error {
	return errs.Errorf(errs.Damaged, "the store %s is damaged: %v", path, cause).
		WithCommand("it was left as it is; restore a backup with", "pillard --config FILE restore BACKUP")
}

// incomplete is unreadable for a file of which Salvage can keep a part.
func incomplete(path, cause string) error {
	return errs.Errorf(errs.Damaged, "the store %s is damaged, so minions could get wrong values: %s", path, cause).
		WithTerminalHint("it was left as it is; restore a backup with: pillard --config FILE restore BACKUP").
		WithCommand("or, with no backup, keep what can be read", "pillard --config FILE salvage")
}

// contents is all that a file holds, before any of it is verified.
type contents struct {
	rows     []*row
	position []byte
	// sums is nil if the file has none. current says that they are from its last commit.
	sums    *checksums
	current bool
}

// readFile changes nothing.
func readFile(path string) (*contents, error) {
	var c contents
	return &c, viewFile(path, func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		c.position = bytes.Clone(meta.Get([]byte(positionKey)))
		c.sums, c.current = decodeChecksums(meta.Get([]byte(checksumsKey)), tx.ID())
		return tx.Bucket([]byte(rowsBucket)).ForEach(func(key, data []byte) error {
			if int64(len(key)+len(data)) > tx.Size() {
				return unreadable(path, "a row is longer than the file")
			}
			c.rows = append(c.rows, &row{key: string(key), data: append([]byte{}, data...)})
			return nil
		})
	})
}

// viewFile calls read on a file that may be damaged, if it has the right format.
func viewFile(path string, read func(*bolt.Tx) error) (err error) {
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
		return read(tx)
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
