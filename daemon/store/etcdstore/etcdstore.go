// Package etcdstore keeps a set of rows in etcd, which orders the writes of several daemons.
//
// Rows are sealed together, names and all, in packs of a few kilobytes that
// have only a number. A pack never changes: a write drops each pack that holds
// a row that it touches, and adds new ones. So each row is in one pack, and
// etcd's keyspace holds nothing that was replaced. One more key, the head, says
// which packs count, and a write takes effect when it swaps the head.
//
// A reader needs neither etcd's history nor a watch. It compares the head with
// its own, takes the packs with higher numbers, and checks the whole set
// against the head's sum. It refuses a head that does not descend from its own.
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
	// goneKeys has, for each recent write, the spans of packs that it dropped.
	goneKeys = "gone."
	// turnKeys is the queue of writers.
	turnKeys = "turn."
	// handoverKeys has one entry for each rotation, under the ID of the new key.
	handoverKeys = "handover."
	// doubtKey is there while a daemon has writes that etcd has lost. One read gets it with the head.
	doubtKey = headKey + ".doubt"
)

// A Ledger is one daemon's connection. It is safe for concurrent use, with one Turn at a time.
type Ledger struct {
	*client
	prefix string

	// writer, maxOps and maxBytes belong to the Turn.
	writer           uint64
	maxOps, maxBytes int

	mu sync.Mutex
	// head is what packs and home describe, or nil.
	head  *Head
	packs btree.Map[uint64, *pack]
	home  map[string]*pack
}

// Dial returns at once. Connections are made, and made again, as they are needed.
func Dial(c *config.Etcd) (*Ledger, error) {
	client, err := newClient(c)
	if err != nil {
		return nil, err
	}
	// etcd's defaults are 128 operations and 1.5 MiB.
	return &Ledger{client: client, prefix: c.Prefix, writer: rand.Uint64(), maxOps: 128, maxBytes: 1 << 20, home: map[string]*pack{}}, nil
}

func (l *Ledger) key(kind string, number uint64) string {
	return fmt.Sprintf("%s%s%016x", l.prefix, kind, number)
}

// A Keyer returns keys that include one, or says why it can't.
type Keyer func(envelope.KeyID) (*envelope.Keyring, error)

// A Delta leads from one head to a later one.
type Delta struct {
	Head *Head
	// Rows has the new data of rows that may have changed, and nil for those that were deleted.
	// With Whole it has all rows, and no deletion. It is nil for the daemon's own write.
	Rows  map[string][]byte
	Whole bool

	dropped, added []*pack
}

// Advance makes d's head the one that Fetch and Commit go on from.
// The caller sees to it that d was made from the head before.
func (l *Ledger) Advance(d *Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.head = d.Head; d.Whole {
		l.packs, l.home = btree.Map[uint64, *pack]{}, make(map[string]*pack, len(d.Rows))
	}
	for _, p := range d.dropped {
		l.packs.Delete(p.From)
		for _, key := range p.keys {
			delete(l.home, key)
		}
	}
	for _, p := range d.added {
		l.packs.Set(p.From, p)
		for _, key := range p.keys {
			l.home[key] = p
		}
	}
}
