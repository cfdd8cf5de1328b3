package store

// An addition is one link in a short chain of the keys most recently added to a table.
type addition struct {
	key    string
	serial uint64
	before *addition
	length int
}

const maxAdditions = 128

// then returns the chain with key added. It starts a new chain when a is full.
func (a *addition) then(key string, serial uint64) *addition {
	if a == nil || a.length == maxAdditions {
		return &addition{key: key, serial: serial}
	}
	return &addition{key, serial, a, a.length + 1}
}

// AddedSince returns the keys that the table has gained since it had an earlier
// Serial. Only a few are kept, and known is false if there may be others.
func (t Table[T]) AddedSince(v *View, serial uint64) (keys [][]string, known bool) {
	stats := t.Stats(v)
	for a := stats.added; a != nil && serial <= stats.Serial; a = a.before {
		if a.serial <= serial {
			return keys, true
		}
		keys = append(keys, splitKey(a.key)[1:])
	}
	return nil, false
}
