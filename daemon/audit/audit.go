// Package audit keeps the audit trail: who changed what, who was refused, and which
// minion was sent which secrets. An event holds names, and never a value.
//
// A change is written in the transaction that makes it. Other events are buffered,
// so that no request waits for the disk.
package audit

import (
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"log/slog"
	"os"
	"sync"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/store"
)

// A Log is one daemon's access to the audit trail. It is safe for concurrent use.
type Log struct {
	store    *store.Store
	log      *slog.Logger
	host     string
	maxBytes int
	indexes  map[string]*filter.Events

	// created caches the results of creationOf.
	created sync.Map

	buffer buffer
	// flushing is held for a whole Flush, and is taken before the buffer's lock.
	flushing sync.Mutex
}

// New returns the audit trail of a store. Its owner must call Flush now and then.
func New(c *config.Config, s *store.Store, log *slog.Logger) *Log {
	l := &Log{store: s, log: log, host: c.Name(), maxBytes: int(c.Limits.AuditBytes), indexes: map[string]*filter.Events{}}
	if c.Etcd == nil {
		l.host, _ = os.Hostname()
	}
	l.buffer.seed = maphash.MakeSeed()
	for _, kind := range eventKinds() {
		l.indexes[kind] = &filter.Events{}
	}
	return l
}

func eventKinds() []string {
	return []string{model.EventChange, model.EventRefusal, model.EventDelivery}
}

// Parts of a refused request end up in its event.
const maxWhat = 512

// Stamp returns e with the time and this daemon's name, ready for Put or Record.
func (l *Log) Stamp(e model.Event) model.Event {
	e.Time, e.Host, e.What = time.Now(), l.host, fmt.Sprintf("%.*s", maxWhat, e.What)
	return e
}

// Put writes events in tx. It then drops the oldest of each kind that is over its share of audit_bytes.
func (l *Log) Put(tx *store.Tx, events ...model.Event) {
	for _, e := range events {
		// An event keeps its key if it is written again, after a write whose outcome was not known.
		alike := crc32.ChecksumIEEE(fmt.Append(nil, e.Who, e.Op, e.What, e.Target, e.Names))
		store.Events(e.Kind).Put(tx, &e, eventTime(e.Time), fmt.Sprintf("%s %x", e.Host, alike))
	}
	for _, kind := range eventKinds() {
		table := store.Events(kind)
		stats := table.Stats(tx.View)
		excess := stats.Bytes - l.maxBytes/len(eventKinds())
		var old [][]string
		for row := range table.Scan(tx.View) {
			if excess <= 0 || len(old) == stats.Rows-1 {
				break
			}
			old, excess = append(old, row.Key()), excess-row.Size()
		}
		for _, key := range old {
			table.Delete(tx, key...)
		}
	}
}

func eventTime(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// Offline returns the write that records work on the store of a daemon that is stopped.
func Offline(c *config.Config, who, op, what string) func(*store.Tx) {
	l := New(c, nil, nil)
	return func(tx *store.Tx) {
		l.Put(tx, l.Stamp(model.Event{Kind: model.EventChange, Who: who, Op: op, What: what}))
	}
}

// Restoring adds to a backup's audit trail who is restoring it, which explains the gap before.
func Restoring(c *config.Config, b *store.Backup, who string) error {
	return b.Amend(Offline(c, who, "restore", "restored the backup of "+b.Made.UTC().Format(time.RFC3339)))
}
