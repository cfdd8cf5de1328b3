package store

// Snapshot returns the store with the writes so far, as a view that later writes leave alone.
func (tx *Tx) Snapshot() *View { return tx.fork() }
