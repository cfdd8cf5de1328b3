package web

import (
	"maps"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// A question is a page whose form asks about the whole fleet.
type question[Res any] struct {
	Projects []*model.Project
	// Answer is nil until something has been asked.
	Answer *Res
	// Readable are the targets in the answer whose pages the caller may open.
	Readable []model.Target
}

// pose asks only if the field has been filled in. An error stays beside the form that caused it.
func pose[Req, Res any](v *visit, field string, op ops.Op[Req, Res], req Req) (page question[Res], err error) {
	if page.Projects, err = ask(v, ops.ProjectList, ops.None{}); err != nil || v.word(field) == "" {
		return page, err
	}
	if answer, err := ask(v, op, req); err != nil {
		v.fail(err)
	} else {
		page.Answer = &answer
	}
	return page, nil
}

func (v *visit) showQuery() error {
	page, err := pose(v, "key", ops.Query, ops.QueryRequest{Key: v.word("key"), Project: v.Form.Get("project")})
	if err != nil {
		return err
	}
	if page.Answer != nil {
		page.Answer.Values = pageOf(v, page.Answer.Values, func(ops.QueryValue) string { return "" })
	}
	return v.render("query", "Query", page)
}

func (v *visit) showWhere() error {
	page, err := pose(v, "name", ops.Where, ops.WhereRequest{Name: v.word("name"), Project: v.Form.Get("project")})
	if err != nil {
		return err
	}
	if page.Answer != nil {
		page.Answer.Setters = pageOf(v, page.Answer.Setters, func(s ops.Setter) string { return s.Key })
		targets := map[model.Target]bool{}
		for _, setter := range page.Answer.Setters {
			if setter.Record != nil {
				targets[setter.Record.Target] = true
			}
		}
		allowed, err := ask(v, ops.Rights, ops.RightsRequest{Targets: slices.Collect(maps.Keys(targets))})
		if err != nil {
			return err
		}
		page.Readable = allowed.Readable
	}
	return v.render("where", "Where", page)
}

func (v *visit) showChanges() error {
	minion := v.Form.Get("id")
	changes, err := ask(v, ops.Changes, ops.ChangesRequest{Minion: minion, Limit: ops.PageSize(0)})
	if err != nil {
		return err
	}
	return v.render("changes", "Changes to "+minion, pageOf(v, changes, func(ops.PillarChange) string { return "" }))
}
