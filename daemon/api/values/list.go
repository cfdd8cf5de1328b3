package values

import (
	"iter"
	"slices"
	"strings"
	"time"

	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

// get also finds a name inside a record's value, as pillar.get would.
func (s *Service) get(c *gate.Call, req ops.Address) (ops.Record, error) {
	at, err := address(c, req)
	if err != nil {
		return ops.Record{}, err
	}
	switch r, err := store.Records().Get(c.View, at.Key()...); {
	case err != nil:
		return ops.Record{}, err
	case r != nil:
		return s.secrets.Show(r), nil
	}
	outer, inner := holder(c, at)
	if outer == nil {
		return ops.Record{}, noRecord(c, at)
	}
	shown := s.secrets.Show(outer)
	shown.Name, shown.Value.V, shown.Text = at.Name, inner, ""
	return shown, nil
}

func (s *Service) list(c *gate.Call, req ops.ListRequest) (ops.RecordPage, error) {
	var prefix []string
	switch {
	case req.Target.ID != "" || req.Target == model.Root():
		if _, err := place(c, req.Place); err != nil {
			return ops.RecordPage{}, err
		}
		prefix = []string{req.Target.Kind, req.Target.ID}
	case req.Target.Kind != "":
		prefix = []string{req.Target.Kind}
	}
	page := ops.RecordPage{Records: []ops.Record{}}
	limit, size, category := ops.PageSize(req.Limit), 0, strings.ToLower(req.Category)
	rows := s.searchRecords(c, query(c, req.Search).With(envTag(req.Env)).With(categoryTag(category)), req.From, prefix...)
	if req.Deleted {
		rows = deletions(c, strings.ToLower(req.Search), req.From, prefix)
	}
	numbered := req.Count && limit <= 100
	// The whole table needs no counting.
	whole := req.Count && c.Admin && !req.Deleted && req.Search == "" && !req.Secrets && req.WrittenBefore.IsZero() && req.From == nil && req.Place == ops.Place{}
	req.Count = req.Count && !whole
	page.Total = ops.TakePage(req.Window, rows, func(row store.Row[model.Record]) bool {
		at := model.AddressOf(row.Key())
		// A task's parameters are no lasting values, and are listed only on request.
		return (at.Target.Kind != model.KindTask || req.Target.Kind != "") && (req.Env == "" || at.Env == req.Env) &&
			(category == "" || category == ops.AddressOf(at).Category) && (c.Admin || c.May(model.Read, c.Owners(at.Target)...)) &&
			(!req.Secrets || row.Secret()) && writtenBefore(row, req.WrittenBefore)
	}, func(row store.Row[model.Record]) bool {
		at := model.AddressOf(row.Key())
		// A page that is asked for by number must have its full count of rows.
		if len(page.Records) == limit || size > ops.PageBytes && !numbered {
			page.Next = at.Key()
			return false
		}
		page.Records, size = append(page.Records, s.secrets.ShowRow(row, at)), size+row.Size()
		return true
	})
	if whole {
		page.Total = store.Records().Stats(c.View).Rows - len(slices.Collect(store.Records().Scan(c.View, model.KindTask)))
	}
	return page, nil
}

// writtenBefore passes every row for the zero time, and a damaged row for any.
func writtenBefore(row store.Row[model.Record], t time.Time) bool {
	if t.IsZero() {
		return true
	}
	r, err := row.Open()
	return err != nil || r.Time.Before(t)
}

// deletions yields the last entry in the history of each record that no longer exists, if its name holds search.
func deletions(c *gate.Call, search string, from, prefix []string) iter.Seq[store.Row[model.Record]] {
	return func(yield func(store.Row[model.Record]) bool) {
		var seen model.Address
		for row := range store.History().From(c.View, from, prefix...) {
			at := model.AddressOf(row.Key())
			if _, exists := store.Records().Find(c.View, at.Key()...); exists || at == seen || !strings.Contains(strings.ToLower(at.Name), search) {
				continue
			}
			seen = at
			for last := range store.History().Backward(c.View, at.Key()...) {
				if !yield(last) {
					return
				}
				break
			}
		}
	}
}

func envTag(env string) filter.Tag { return filter.Tag{Kind: "env", Name: env} }

func categoryTag(category string) filter.Tag { return filter.Tag{Kind: "category", Name: category} }

// query passes what the caller may see, if its name holds search.
func query(c *gate.Call, search string) filter.Query {
	if c.Admin {
		return filter.Query{Search: search}
	}
	return filter.Query{Search: search, Tags: [][]filter.Tag{filter.Projects(c.ProjectsWith(model.Read))}}
}

func tagOwners(c *gate.Call, target model.Target, add func(filter.Tag)) {
	for _, project := range c.Owners(target) {
		add(filter.Project(project))
	}
}

// searchRecords, like the other searches, leaves it to its caller to check what q's tags stand for.
func (s *Service) searchRecords(c *gate.Call, q filter.Query, from []string, prefix ...string) iter.Seq[store.Row[model.Record]] {
	tagging := filter.Tagging{Serials: gate.OwnerSerials(c.View), Of: func(key []string, add func(filter.Tag)) {
		at := model.AddressOf(key)
		tagOwners(c, at.Target, add)
		add(envTag(at.Env))
		add(categoryTag(ops.AddressOf(at).Category))
	}}
	return s.records.Scan(c.View, tagging, q, from, prefix...)
}

func (s *Service) searchSets(c *gate.Call, q filter.Query, from string) iter.Seq[store.Row[model.Set]] {
	tagging := filter.Tagging{Serials: gate.OwnerSerials(c.View), Of: func(key []string, add func(filter.Tag)) { tagOwners(c, model.InSet(key[0]), add) }}
	return s.sets.Scan(c.View, tagging, q, []string{from})
}
