package store

import (
	"pillard/daemon/envelope"
)

// InMemory returns a view of what fill writes. It has no file, and its key is thrown away with it.
func InMemory(fill func(*Tx)) (*View, error) {
	var s Store
	s.view.Store(emptyView(envelope.NewKeyring()))
	tx := s.begin()
	fill(tx)
	return tx.View, tx.err
}
