package filter

import (
	"iter"
	"slices"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// Events lists one kind's events by whose business they are, so that a team's
// page need not open everyone's. It opens an event once, when a team first asks.
// The zero Events is ready.
type Events struct {
	mu     sync.Mutex
	serial uint64
	// keys holds the rows' keys, oldest first. A list that was handed out is never changed.
	keys map[Tag][][]string
}

// Project tags what a project's teams may see.
func Project(name string) Tag { return Tag{"project", name} }

// Refused tags the refusals of one caller.
func Refused(who string) Tag { return Tag{"who", who} }

// Backward yields, newest first, the events that have one of some tags and whose keys lie before end.
func (x *Events) Backward(view *store.View, table store.Table[model.Event], tags []Tag, end string) iter.Seq[store.Row[model.Event]] {
	return func(yield func(store.Row[model.Event]) bool) {
		lists := x.lists(view, table, tags)
		for key := latestBefore(lists, []string{end}); key != nil; key = latestBefore(lists, key) {
			if row, ok := table.Find(view, key...); ok && !yield(row) {
				return
			}
		}
	}
}

// lists returns the keys under each of some tags, for a state no older than view.
func (x *Events) lists(view *store.View, table store.Table[model.Event], tags []Tag) (lists [][][]string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if serial := table.Stats(view).Serial; serial > x.serial {
		x.keys, x.serial = x.updated(view, table), serial
	}
	for _, tag := range tags {
		lists = append(lists, x.keys[tag])
	}
	return lists
}

func (x *Events) updated(view *store.View, table store.Table[model.Event]) map[Tag][][]string {
	var oldest []string
	keys := map[Tag][][]string{}
	for row := range table.Scan(view) {
		if oldest == nil {
			oldest = row.Key()
		}
		if row.Serial() <= x.serial {
			continue
		}
		if e, err := row.Open(); err == nil {
			key := row.Key()
			for _, project := range e.Projects {
				keys[Project(project)] = append(keys[Project(project)], key)
			}
			if e.Kind == model.EventRefusal {
				keys[Refused(e.Who)] = append(keys[Refused(e.Who)], key)
			}
		}
	}
	for tag, list := range x.keys {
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

func latestBefore(lists [][][]string, end []string) (latest []string) {
	for _, list := range lists {
		if i, _ := slices.BinarySearchFunc(list, end, slices.Compare); i > 0 && slices.Compare(list[i-1], latest) > 0 {
			latest = list[i-1]
		}
	}
	return latest
}

// Projects returns the tag of each project.
func Projects(names []string) (tags []Tag) {
	for _, name := range names {
		tags = append(tags, Project(name))
	}
	return tags
}
