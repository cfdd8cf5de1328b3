package store

import (
	"iter"
)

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

// Unconfirmed says why etcd did not confirm the replica at the last check. It is nil without etcd.
func (s *Store) Unconfirmed() error {
	if replica := s.ReplicaStatus(); replica != nil {
		return replica.Failure
	}
	return nil
}
