package store

import "pillard/daemon/envelope"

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

// Snapshot returns the store with the writes so far, as a view that later writes leave alone.
func (tx *Tx) Snapshot() *View { return tx.fork() }
