package audit

import (
	"context"
	"hash/maphash"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// Past this many unwritten events, as when the disk is full, further ones are dropped.
const maxBuffered = 1 << 16

// A buffer holds the events that have yet to be written.
type buffer struct {
	seed maphash.Seed

	mu      sync.Mutex
	events  map[eventKey]*model.Event
	dropped int
}

// Events with one key are counted as one.
type eventKey struct {
	kind, who, op, what string
	target              model.Target
	names               uint64
}

// Record buffers an event until the next Flush.
func (l *Log) Record(e model.Event) { l.buffer.add(e) }

func (b *buffer) add(e model.Event) {
	key := eventKey{kind: e.Kind, who: e.Who, op: e.Op, what: e.What, target: e.Target}
	for _, name := range e.Names {
		key.names = key.names*31 + maphash.String(b.seed, name)
	}
	for _, set := range e.Sets {
		key.names = key.names*31 + maphash.String(b.seed, set)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.events == nil {
		b.events = map[eventKey]*model.Event{}
	}
	switch first := b.events[key]; {
	case first != nil:
		first.Count = max(first.Count, 1) + 1
	case len(b.events) < maxBuffered:
		kept := e
		b.events[key] = &kept
	default:
		b.dropped++
	}
}

func (b *buffer) take() (events map[eventKey]*model.Event, dropped int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	events, dropped = b.events, b.dropped
	b.events, b.dropped = nil, 0
	return events, dropped
}

// putBack returns events that could not be written.
func (b *buffer) putBack(failed map[eventKey]*model.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, e := range b.events {
		if first := failed[key]; first != nil {
			first.Count = max(first.Count, 1) + max(e.Count, 1)
		} else {
			failed[key] = e
		}
	}
	b.events = failed
}

// Buffered counts the events that have yet to be written.
func (l *Log) Buffered() int {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	return len(l.buffer.events)
}

// Flush writes the buffered events. If that fails, they are kept for the next Flush.
func (l *Log) Flush(ctx context.Context) {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	taken, dropped := l.buffer.take()
	if dropped > 0 {
		l.log.Error("audit events were dropped, because too many were waiting", "events", dropped)
	}
	if len(taken) == 0 {
		return
	}
	events := make([]model.Event, 0, len(taken))
	for _, e := range taken {
		events = append(events, *e)
	}
	err := l.store.Update(ctx, func(tx *store.Tx) error {
		l.Put(tx, events...)
		return nil
	})
	if err != nil {
		if l.store.Unconfirmed() == nil {
			l.log.Error("can't write the audit trail; will try again", "error", err)
		}
		l.buffer.putBack(taken)
	}
}
