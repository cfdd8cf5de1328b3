package web

import (
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// countedEvents is how many events past the page are counted. Each must be decrypted for that.
const countedEvents = 1000

func (v *visit) showAudit() error {
	projects, err := ask(v, ops.ProjectList, ops.None{})
	if err != nil {
		return err
	}
	events, err := v.findEvents()
	if err != nil {
		// The filter that caused it stays in view.
		v.fail(err)
	}
	return v.render("audit", "Audit trail", struct {
		Events   []*model.Event
		Projects []*model.Project
	}{events, projects})
}

func (v *visit) findEvents() (events []*model.Event, err error) {
	skip := v.window(pageRows).Skip
	req := ops.AuditRequest{
		Kind: v.Form.Get("events"), Who: v.word("who"), Name: v.word("name"), Set: v.word("set"), Project: v.Form.Get("project"),
		Limit: skip + pageRows + countedEvents + 1,
	}
	if minion := v.word("minion"); minion != "" {
		req.Target = model.OnMinion(minion)
	}
	if req.Since, err = v.moment("since"); err != nil {
		return nil, err
	}
	// Later pages end where the first did, so that new events do not shift them.
	if req.Until, err = v.moment("end"); err == nil && req.Until.IsZero() {
		req.Until, err = v.moment("until")
	}
	if err != nil {
		return nil, err
	}
	if events, err = ask(v, ops.Audit, req); err != nil || len(events) == 0 {
		return nil, err
	}
	v.paginate(pageRows, min(len(events), req.Limit-1), "end", events[0].Time.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano))
	v.Pager.More = len(events) == req.Limit
	return events[min(skip, len(events)):v.Pager.Last], nil
}

// moment reads a time in UTC, or the zero time from an empty field.
func (v *visit) moment(key string) (time.Time, error) {
	if v.word(key) == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.DateOnly, time.RFC3339Nano} {
		if t, err := time.Parse(layout, v.word(key)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errs.Errorf(errs.Invalid, "%.40q is not a time such as 2027-01-31T09:30", v.word(key))
}
