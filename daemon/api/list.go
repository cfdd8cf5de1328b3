package api

import (
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

func (a *API) listOps() {
	read(a, ops.Get, readsPlace, (*call).get)
	read(a, ops.List, func(c *call, req ops.ListRequest) error {
		if req.Target.ID != "" || req.Target == model.Root() {
			return readsPlace(c, req)
		}
		return members(c, req)
	}, (*call).list)
}

func (c *call) shownRecord(r *model.Record) ops.Record {
	return ops.Record{
		Address: shownAddress(r.Address), Value: ops.Value{V: r.Value.V}, Secret: r.Secret(), Format: r.Format, Text: r.Text,
		Description: r.Description, Version: r.Version, Stamp: r.Stamp, Deleted: r.Deleted, SecretState: c.secretState(r),
	}
}

// get also finds a name inside a record's value, as pillar.get would.
func (c *call) get(req ops.Address) (ops.Record, error) {
	at, err := c.address(req)
	if err != nil {
		return ops.Record{}, err
	}
	switch r, err := store.Records().Get(c.view, at.Key()...); {
	case err != nil:
		return ops.Record{}, err
	case r != nil:
		return c.shownRecord(r), nil
	}
	outer, inner := c.holder(at)
	if outer == nil {
		return ops.Record{}, c.noRecord(at)
	}
	shown := c.shownRecord(outer)
	shown.Name, shown.Value.V, shown.Text = at.Name, inner, ""
	return shown, nil
}

// A page ends at either bound.
const (
	pageRecords = 10_000
	pageBytes   = 8 << 20
)

func (c *call) list(req ops.ListRequest) (ops.RecordPage, error) {
	var prefix []string
	switch {
	case req.Target.ID != "" || req.Target == model.Root():
		if _, err := c.place(req.Place); err != nil {
			return ops.RecordPage{}, err
		}
		prefix = []string{req.Target.Kind, req.Target.ID}
	case req.Target.Kind != "":
		prefix = []string{req.Target.Kind}
	}
	page := ops.RecordPage{Records: []ops.Record{}}
	limit, size, category := pageSize(req.Limit), 0, strings.ToLower(req.Category)
	query := c.query(req.Search).With(envTag(req.Env)).With(categoryTag(category))
	for row := range c.searchRecords(query, req.From, prefix...) {
		at := model.AddressOf(row.Key())
		// A task's parameters are no lasting values, and are listed only on request.
		if at.Target.Kind == model.KindTask && req.Target.Kind == "" {
			continue
		}
		if req.Env != "" && at.Env != req.Env || category != "" && category != shownAddress(at).Category ||
			!c.Admin && !c.may(model.Read, c.owners(at.Target)...) {
			continue
		}
		if len(page.Records) == limit || size > pageBytes {
			page.Next = at.Key()
			break
		}
		page.Records, size = append(page.Records, c.shownRow(row, at)), size+row.Size()
	}
	return page, nil
}

func (c *call) shownRow(row store.Row[model.Record], at model.Address) ops.Record {
	r, err := row.Open()
	if err != nil {
		return ops.Record{Address: shownAddress(at), Value: ops.Value{V: value.Mask}, Secret: row.Secret(), Damaged: err.Error()}
	}
	return c.shownRecord(r)
}
