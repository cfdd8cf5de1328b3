// Package etcdstore keeps a set of rows in etcd, which orders the writes of several daemons.
//
// Rows are encrypted together, names included, in numbered packs of a few kilobytes.
// A pack never changes: a write drops each pack that holds a row that it touches, and
// adds new ones. So each row is in one pack, and etcd's keyspace holds nothing that was
// replaced. One more key, the head, says which packs are live. A write takes effect
// when it replaces the head.
//
// A reader needs neither etcd's history nor a watch. It compares the head with its own,
// reads the packs with higher numbers, and verifies the whole set against the head's
// checksum. It refuses a head that does not descend from its own.
package etcdstore

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/tidwall/btree"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
)

// Format is the version of what is kept in etcd.
const Format = 1

// The keys under the prefix. Those that end in a dot are followed by a number.
const (
	headKey = "head"
	// A pack that is too large for one key takes several numbers in a row.
	packKeys = "pack."
	// droppedKeys has, for each recent write, the spans of packs that it dropped.
	droppedKeys = "gone."
	// lockKeys is the queue for the write lock.
	lockKeys = "turn."
	// handoverKeys has one entry for each rotation, under the ID of the new key.
	handoverKeys = "handover."
	// alarmKey exists while a daemon has writes that etcd has lost. Its name lets one read get it with the head.
	alarmKey = headKey + ".doubt"
)

// A Client is one daemon's connection. It is safe for concurrent use, with one Lock at a time.
type Client struct {
	*conn
	prefix string

	// writer identifies this process in the head. It and the two limits are used only under a Lock.
	writer           uint64
	maxOps, maxBytes int

	mu sync.Mutex
	// head is the state that packs and packOf describe, or nil. packOf maps a row's name to its pack.
	head   *Head
	packs  btree.Map[uint64, *pack]
	packOf map[string]*pack
}

// Dial returns at once. Connections are made, and made again, as they are needed.
func Dial(c *config.Etcd) (*Client, error) {
	conn, err := newConn(c)
	if err != nil {
		return nil, err
	}
	// etcd's defaults are 128 operations and 1.5 MiB.
	return &Client{conn: conn, prefix: c.Prefix, writer: rand.Uint64(), maxOps: 128, maxBytes: 1 << 20, packOf: map[string]*pack{}}, nil
}

func (c *Client) key(kind string, number uint64) string {
	return fmt.Sprintf("%s%s%016x", c.prefix, kind, number)
}

// A KeyFinder returns a keyring that has the given key, or says why it can't.
type KeyFinder func(envelope.KeyID) (*envelope.Keyring, error)

// A Delta is the change from one head to a later one.
type Delta struct {
	Head *Head
	// Rows has the new data of rows that may have changed, and nil for those that were deleted.
	// With Whole it has all rows, and no deletion. It is nil for the daemon's own write.
	Rows  map[string][]byte
	Whole bool

	dropped, added []*pack
}

// Advance records that the caller has applied d, which must be based on the previous head.
// Fetch and Commit continue from there.
func (c *Client) Advance(d *Delta) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.head = d.Head; d.Whole {
		c.packs, c.packOf = btree.Map[uint64, *pack]{}, make(map[string]*pack, len(d.Rows))
	}
	for _, p := range d.dropped {
		c.packs.Delete(p.From)
		for _, key := range p.keys {
			delete(c.packOf, key)
		}
	}
	for _, p := range d.added {
		c.packs.Set(p.From, p)
		for _, key := range p.keys {
			c.packOf[key] = p
		}
	}
}
