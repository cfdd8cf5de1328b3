package store

import (
	"sync"
)

// Serials stand for the content of some tables: they differ between two views if any of those tables does.
// Whatever is worked out from the tables can be cached under them.
type Serials [8]uint64

// SerialsOf returns the serials of up to eight tables.
func SerialsOf(v *View, tables ...interface{ Stats(*View) Stats }) (serials Serials) {
	for i, table := range tables {
		serials[i] = table.Stats(v).Serial
	}
	return serials
}

// A Cached holds one value that was worked out from some tables. It is safe for concurrent use.
type Cached[T any] struct {
	mu      sync.Mutex
	serials Serials
	value   *T
}

// Get returns the value for some serials, and calls build if it holds none, or that for others.
func (c *Cached[T]) Get(serials Serials, build func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.value == nil || c.serials != serials {
		c.serials, c.value = serials, new(build())
	}
	return *c.value
}
