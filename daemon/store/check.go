package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"pillard/daemon/envelope"
	"pillard/daemon/store/etcdstore"
)

// Len counts the rows of all tables.
func (v *View) Len() int { return v.rows.Len() }

func (v *View) damagedRows() (rows []*row) {
	for r := range v.scan("", "") {
		plain, err := v.open(r)
		if clear(plain); err != nil {
			rows = append(rows, r)
		}
	}
	return rows
}

// Damaged opens every row, and names those that fail.
func (v *View) Damaged() []string {
	names := []string{}
	for _, r := range v.damagedRows() {
		names = append(names, describe(r.key))
	}
	return names
}

// RemoveDamaged deletes the rows that Damaged names.
func (tx *Tx) RemoveDamaged() []string {
	names := []string{}
	for _, r := range tx.damagedRows() {
		names = append(names, describe(r.key))
		tx.write(r.key, nil)
	}
	return names
}

// CheckFile says how the file differs from the rows in memory, which are
// what requests read. Such damage would otherwise show only at the next start.
func (s *Store) CheckFile() (faults []string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.file.compare(s.Last())
}

// CheckEtcd reads all that etcd has, if there is one, as the next start would.
func (s *Store) CheckEtcd(ctx context.Context) error {
	if s.replica == nil {
		return nil
	}
	for {
		if _, err := s.replica.etcd.Fetch(ctx, &etcdstore.Head{}, s.replica.keyFinder(ctx)); !errors.Is(err, etcdstore.ErrRetry) {
			return err
		}
	}
}

func (f *file) compare(v *View) (faults []string) {
	if err := f.checkUnchanged(); err != nil {
		return []string{err.Error()}
	}
	if headers := readHeaders(f.raw); !headers[0].valid() || !headers[1].valid() {
		faults = append(faults, "one of the file's two headers is damaged")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			faults = append(faults, "the file's pages don't fit together")
		}
	}()
	found := 0
	err := f.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(rowsBucket)).ForEach(func(key, data []byte) error {
			r, known := v.rows.Get(string(key))
			if known {
				found++
			}
			if !known || !bytes.Equal(r.data, data) {
				faults = append(faults, describe(string(key))+" has changed on disk")
			}
			return nil
		})
	})
	if err != nil {
		return append(faults, err.Error())
	}
	if found != v.Len() {
		faults = append(faults, fmt.Sprintf("the file has %d of the %d rows", found, v.Len()))
	}
	return faults
}

// CheckKeyFile returns an error if the next start would not find the key.
func (s *Store) CheckKeyFile() error {
	needed := s.Last().kek
	keys, err := envelope.LoadKeyring(s.keyFile)
	if err == nil && !keys.Has(needed) {
		return fmt.Errorf("%s lacks the key %s", s.keyFile, needed)
	}
	return err
}
