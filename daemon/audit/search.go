package audit

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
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
	Name  string
	Admin bool
	// Projects gives the time at which each was created, or zero. An older event is about an earlier project of that name.
	Projects map[string]time.Time
}

func (r Reader) tags() []filter.Tag {
	return append(filter.Projects(slices.Collect(maps.Keys(r.Projects))), filter.Refused(r.Name))
}

// narrow leaves out of an event what it tells of other projects, and reports whether the reader may see the rest.
func (r Reader) narrow(e *model.Event) bool {
	if r.Admin {
		return true
	}
	all := len(e.Projects)
	e.Projects = slices.DeleteFunc(e.Projects, func(name string) bool {
		created, own := r.Projects[name]
		return !own || e.Time.Before(created)
	})
	if len(e.Projects) < all && (e.Kind == model.EventDelivery || e.Op == string(ops.Pillar)) {
		e.Names, e.Sets = nil, nil
	}
	return len(e.Projects) > 0 || e.Kind == model.EventRefusal && e.Who == r.Name
}

// Search returns the newest events in view that match req and that the reader may see.
func (l *Log) Search(view *store.View, reader Reader, req ops.AuditRequest) ([]*model.Event, error) {
	kinds := eventKinds()
	if req.Kind != "" {
		if kinds = []string{req.Kind}; !slices.Contains(eventKinds(), req.Kind) {
			return nil, errs.Invalidf("%.40q is not a kind of event: they are change, refusal and delivery", req.Kind)
		}
	}
	for project, created := range reader.Projects {
		if created.IsZero() && !reader.Admin {
			reader.Projects[project] = l.creationOf(view, project)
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
			// A search must not match what the reader may not see.
			if reader.narrow(e) && matches(e, req) {
				found, room = append(found, e), room-1
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *model.Event) int { return b.Time.Compare(a.Time) })
	return found[:min(len(found), limit)], nil
}

// creationOf finds in the trail when a project was created, for one that does not say so itself.
func (l *Log) creationOf(view *store.View, project string) (created time.Time) {
	if known, ok := l.created.Load(project); ok {
		return known.(time.Time)
	}
	for row := range l.indexes[model.EventChange].Backward(view, store.Events(model.EventChange), []filter.Tag{filter.Project(project)}, "~") {
		if e, err := row.Open(); err == nil && e.Op == string(ops.ProjectCreate) {
			created = e.Time
			break
		}
	}
	l.created.Store(project, created)
	return created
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
	if req.Who != "" && req.Who != e.Who || req.Op != "" && req.Op != e.Op || req.Project != "" && !slices.Contains(e.Projects, req.Project) {
		return false
	}
	if req.Set != "" && !matches(e, ops.AuditRequest{Target: model.InSet(req.Set), Name: req.Name}) {
		return false
	}
	part := strings.ToLower(req.Name)
	named := func(name string) bool {
		return strings.Contains(strings.ToLower(name), part) || model.Overlap(name, req.Name)
	}
	switch target := req.Target; {
	case target == model.Target{}, target == e.Target, target.Kind == model.KindMinion && slices.Contains(e.Minions, target.ID):
		return req.Name == "" || slices.ContainsFunc(e.Names, named)
	case target.Kind == model.KindSet:
		for i, set := range e.Sets {
			if set != "" && set == target.ID && named(e.Names[i]) {
				return true
			}
		}
	}
	return false
}
