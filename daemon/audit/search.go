package audit

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

const (
	defaultEvents = 100
	maxEvents     = 100_000
)

// A Reader is who searches. One that is no admin sees the events of its Projects, and its own refusals.
type Reader struct {
	Name     string
	Admin    bool
	Projects []string
}

func (r Reader) reads(project string) bool { return r.Admin || slices.Contains(r.Projects, project) }

func (r Reader) sees(e *model.Event) bool {
	return r.Admin || slices.ContainsFunc(e.Projects, r.reads) || e.Kind == model.EventRefusal && e.Who == r.Name
}

func (r Reader) tags() []filter.Tag {
	return append(filter.Projects(r.Projects), filter.Refused(r.Name))
}

// narrow leaves out of an event what it tells of other projects.
func (r Reader) narrow(e *model.Event) {
	all := len(e.Projects)
	e.Projects = slices.DeleteFunc(e.Projects, func(name string) bool { return !r.reads(name) })
	if len(e.Projects) < all && e.Kind == model.EventDelivery {
		e.Names = nil
	}
}

// Search returns the newest events in view that match req and that the reader may see.
func (l *Log) Search(view *store.View, reader Reader, req ops.AuditRequest) ([]*model.Event, error) {
	kinds := eventKinds()
	if req.Kind != "" {
		if kinds = []string{req.Kind}; !slices.Contains(eventKinds(), req.Kind) {
			return nil, errs.Invalidf("%.40q is not a kind of event: they are change, refusal and delivery", req.Kind)
		}
	}
	limit := min(cmp.Or(max(req.Limit, 0), defaultEvents), maxEvents)
	found := []*model.Event{}
	for _, kind := range kinds {
		room := limit
		for row := range l.rows(view, reader, kind, req.Until) {
			e, err := row.Open()
			if err != nil {
				// One damaged event must not hide the rest. pillarctl check names it.
				continue
			}
			if room == 0 || e.Time.Before(req.Since) {
				break
			}
			if matches(e, req) && reader.sees(e) {
				found, room = append(found, e), room-1
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *model.Event) int { return b.Time.Compare(a.Time) })
	found = found[:min(len(found), limit)]
	for _, e := range found {
		reader.narrow(e)
	}
	return found, nil
}

// rows yields, newest first, the events of a kind that the reader may
// perhaps see. It leaves out those from until on, unless that is zero.
func (l *Log) rows(view *store.View, reader Reader, kind string, until time.Time) iter.Seq[store.Row[model.Event]] {
	table, end := store.Events(kind), "~"
	if !until.IsZero() {
		end = eventTime(until)
	}
	if !reader.Admin {
		return l.indexes[kind].Backward(view, table, reader.tags(), end)
	}
	return func(yield func(store.Row[model.Event]) bool) {
		for row := range table.Backward(view) {
			if row.Key()[0] < end && !yield(row) {
				return
			}
		}
	}
}

func matches(e *model.Event, req ops.AuditRequest) bool {
	return (req.Who == "" || req.Who == e.Who) && (req.Op == "" || req.Op == e.Op) &&
		(req.Target == model.Target{} || req.Target == e.Target) &&
		(req.Project == "" || slices.Contains(e.Projects, req.Project)) &&
		(req.Name == "" || slices.ContainsFunc(e.Names, func(name string) bool { return model.Overlap(name, req.Name) }))
}
