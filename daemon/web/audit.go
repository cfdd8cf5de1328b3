package web

import (
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (v *visit) showAudit() error {
	req := ops.AuditRequest{Kind: v.Form.Get("events"), Who: v.word("who"), Name: v.word("name"), Limit: pageRows + 1}
	var page struct {
		Events []*model.Event
		Next   string
	}
	var err error
	if from := v.Form.Get("from"); from != "" {
		if req.Until, err = time.Parse(time.RFC3339Nano, from); err != nil {
			return errs.Errorf(errs.NotFound, "there is no such page")
		}
	}
	if page.Events, err = ask(v, ops.Audit, req); err != nil {
		return err
	}
	if len(page.Events) > pageRows {
		page.Events, page.Next = page.Events[:pageRows], page.Events[pageRows].Time.Add(time.Nanosecond).UTC().Format(time.RFC3339Nano)
	}
	return v.render("audit", "Audit trail", page)
}
