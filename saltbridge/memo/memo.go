// Package memo caches values within a number of bytes. Minions choose their
// grains and environments, so whatever is cached by those needs such a bound.
package memo

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A Cache drops what was used least recently. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu          sync.Mutex
	items       *simplelru.LRU[K, item[V]]
	size, limit int
}

type item[V any] struct {
	value V
	size  int
}

// What an item costs beyond its own size: its key, and its place in the map and the list.
const overhead = 320

// New returns an empty cache of limit bytes.
func New[K comparable, V any](limit int) *Cache[K, V] {
	c := &Cache[K, V]{limit: limit}
	// It fails only for a count below one.
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ K, gone item[V]) { c.size -= gone.size })
	return c
}

// Get returns the value of key, and whether there is one.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.items.Get(key)
	return found.value, ok
}

// Put replaces the value of key by one of size bytes. One that is larger than the whole cache is not kept.
func (c *Cache[K, V]) Put(key K, v V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(key)
	if size > c.limit {
		return
	}
	size = min(size+overhead, c.limit)
	c.items.Add(key, item[V]{v, size})
	for c.size += size; c.size > c.limit; {
		c.items.RemoveOldest()
	}
}

// Grow raises the limit, if it is lower.
func (c *Cache[K, V]) Grow(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = max(c.limit, limit)
}

// Remove reports whether key was there.
func (c *Cache[K, V]) Remove(key K) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.items.Remove(key)
}

// Clear removes everything.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Purge()
}

// Values lists the values, the least recently used first.
func (c *Cache[K, V]) Values() []V {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := make([]V, 0, c.items.Len())
	for _, each := range c.items.Values() {
		values = append(values, each.value)
	}
	return values
}

// Size is the number of bytes in use.
func (c *Cache[K, V]) Size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
