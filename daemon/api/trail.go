package api

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// A trail lists one kind's events by whose business they are, so that a team's
// page need not open everyone's. It opens an event once, when a team first asks.
type trail struct {
	mu     sync.Mutex
	serial uint64
	// keys holds the rows' keys, oldest first. A list that was handed out is never changed.
	keys map[tag][][]string
}

func eventTime(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// lists returns the keys under each of some tags, for a state no older than view.
func (t *trail) lists(view *store.View, table store.Table[model.Event], tags []tag) (lists [][][]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if serial := table.Stats(view).Serial; serial > t.serial {
		t.keys, t.serial = t.updated(view, table), serial
	}
	for _, tag := range tags {
		lists = append(lists, t.keys[tag])
	}
	return lists
}

func (t *trail) updated(view *store.View, table store.Table[model.Event]) map[tag][][]string {
	var oldest []string
	keys := map[tag][][]string{}
	for row := range table.Scan(view) {
		if oldest == nil {
			oldest = row.Key()
		}
		if row.Serial() <= t.serial {
			continue
		}
		if e, err := row.Open(); err == nil {
			key := row.Key()
			for _, project := range e.Projects {
				keys[tag{"project", project}] = append(keys[tag{"project", project}], key)
			}
			if e.Kind == model.EventRefusal {
				keys[tag{"who", e.Who}] = append(keys[tag{"who", e.Who}], key)
			}
		}
	}
	for tag, list := range t.keys {
		dropped, _ := slices.BinarySearchFunc(list, oldest, slices.Compare)
		if list = list[dropped:]; keys[tag] != nil {
			// A batch may be older than the one before it, and a key rotation makes every row new.
			list = slices.Concat(list, keys[tag])
			slices.SortFunc(list, slices.Compare)
			list = slices.CompactFunc(list, slices.Equal)
		}
		if len(list) > 0 {
			keys[tag] = list
		}
	}
	return keys
}

// eventRows yields, newest first, the events of a kind that the caller may
// perhaps see. It leaves out those from until on, unless that is zero.
func (c *call) eventRows(kind string, until time.Time) iter.Seq[store.Row[model.Event]] {
	table, end := store.Events(kind), "~"
	if !until.IsZero() {
		end = eventTime(until)
	}
	return func(yield func(store.Row[model.Event]) bool) {
		if c.Admin {
			for row := range table.Backward(c.view) {
				if row.Key()[0] < end && !yield(row) {
					return
				}
			}
			return
		}
		lists := c.sieves.trails[kind].lists(c.view, table, append(c.mesh("").tags[0], tag{"who", c.Name}))
		for key := []string{end}; ; {
			if key = latestBefore(lists, key); key == nil {
				return
			}
			if row, ok := table.Find(c.view, key...); ok && !yield(row) {
				return
			}
		}
	}
}

func latestBefore(lists [][][]string, end []string) (latest []string) {
	for _, list := range lists {
		if i, _ := slices.BinarySearchFunc(list, end, slices.Compare); i > 0 && slices.Compare(list[i-1], latest) > 0 {
			latest = list[i-1]
		}
	}
	return latest
}
