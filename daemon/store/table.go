package store

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"pillard/saltbridge/wire"
)

// A Table is the rows of one type, in the order of their keys. A key is a list
// of strings without NUL bytes. What a table returns is shared: copy it before changing it.
type Table[T any] struct {
	name string
	// cold tables are large or seldom read, so their rows are opened again each time.
	cold bool
}

// A Row is one entry of a table, not yet opened.
type Row[T any] struct {
	view *View
	row  *row
	cold bool
}

// Key returns the row's key.
func (r Row[T]) Key() []string { return splitKey(r.row.key)[1:] }

// Last returns the last part of the key, without allocating.
func (r Row[T]) Last() string {
	key := strings.TrimSuffix(r.row.key, partEnd)
	return key[strings.LastIndex(key, partEnd)+1:]
}

// Secret reports whether the row is flagged as holding a secret.
func (r Row[T]) Secret() bool { return r.row.secret() }

// Size is the row's encrypted size.
func (r Row[T]) Size() int { return len(r.row.key) + len(r.row.data) }

// Serial is unique to the row's content while the process lives.
func (r Row[T]) Serial() uint64 { return r.row.serial }

// Open decrypts the row.
func (r Row[T]) Open() (*T, error) {
	if item, ok := r.row.opened.Load().(*T); ok {
		return item, nil
	}
	plain, err := r.view.open(r.row)
	if err != nil {
		return nil, err
	}
	item := new(T)
	if err := wire.Unmarshal(plain, item); err != nil {
		return nil, damaged(r.row, err)
	}
	if r.cold || r.row.opened.CompareAndSwap(nil, item) {
		return item, nil
	}
	return r.Open()
}

// Stats describes the table.
func (t Table[T]) Stats(v *View) Stats { return v.tables[t.name] }

// Find returns a row, and whether there is one.
func (t Table[T]) Find(v *View, key ...string) (Row[T], bool) {
	r, ok := v.rows.Get(joinKey(t.name, key))
	return Row[T]{v, r, t.cold}, ok
}

// Get opens a row. It returns nil if there is none.
func (t Table[T]) Get(v *View, key ...string) (*T, error) {
	if r, ok := t.Find(v, key...); ok {
		return r.Open()
	}
	return nil, nil
}

// Scan yields the rows whose keys begin with the parts of prefix. The view must
// not be written to meanwhile.
func (t Table[T]) Scan(v *View, prefix ...string) iter.Seq[Row[T]] { return t.From(v, nil, prefix...) }

// From is Scan, starting at the key from.
func (t Table[T]) From(v *View, from []string, prefix ...string) iter.Seq[Row[T]] {
	return func(yield func(Row[T]) bool) {
		for r := range v.scan(joinKey(t.name, prefix), joinKey(t.name, from)) {
			if !yield(Row[T]{v, r, t.cold}) {
				return
			}
		}
	}
}

// Since yields the rows that were written after the table had an earlier Serial. It opens none.
func (t Table[T]) Since(v *View, serial uint64) iter.Seq[Row[T]] {
	return func(yield func(Row[T]) bool) {
		if t.Stats(v).Serial == serial {
			return
		}
		for r := range t.Scan(v) {
			if r.row.serial > serial && !yield(r) {
				return
			}
		}
	}
}

// Backward is Scan from the last row to the first.
func (t Table[T]) Backward(v *View, prefix ...string) iter.Seq[Row[T]] {
	start := joinKey(t.name, prefix)
	return func(yield func(Row[T]) bool) {
		v.rows.Descend(strings.TrimSuffix(start, partEnd)+"\x01", func(key string, r *row) bool {
			return strings.HasPrefix(key, start) && yield(Row[T]{v, r, t.cold})
		})
	}
}

// All opens the rows that Scan yields.
func (t Table[T]) All(v *View, prefix ...string) ([]*T, error) {
	items := []*T{}
	for r := range t.Scan(v, prefix...) {
		item, err := r.Open()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Put encrypts item under key. If item has a method Secret that returns true, the
// row is flagged, and is erased from the file when it is replaced or deleted.
// A failure fails the transaction.
func (t Table[T]) Put(tx *Tx, item *T, key ...string) {
	plain, err := wire.Marshal(item)
	if slices.ContainsFunc(key, func(part string) bool { return strings.Contains(part, partEnd) }) {
		err = fmt.Errorf("the key %q holds a NUL byte", key)
	}
	if err != nil {
		tx.err = err
		return
	}
	flagged, ok := any(item).(interface{ Secret() bool })
	secret := ok && flagged.Secret()
	full := joinKey(t.name, key)
	tx.write(full, rowData(secret, tx.keys.Seal(tx.kek, label(full, secret), plain)))
}

// Written yields the keys of the rows that tx has put or deleted, in no order.
func (t Table[T]) Written(tx *Tx) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for key := range tx.changes {
			if tableOf(key) == t.name && !yield(splitKey(key)[1:]) {
				return
			}
		}
	}
}

// Delete removes the rows that Scan yields, and returns their number.
func (t Table[T]) Delete(tx *Tx, prefix ...string) int {
	rows := slices.Collect(tx.scan(joinKey(t.name, prefix), ""))
	for _, r := range rows {
		tx.write(r.key, nil)
	}
	return len(rows)
}

// LastParts yields the last part of each row's key, if visible is nil or accepts it.
func LastParts[T any](rows iter.Seq[Row[T]], visible func(string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range rows {
			if name := row.Last(); (visible == nil || visible(name)) && !yield(name) {
				return
			}
		}
	}
}
