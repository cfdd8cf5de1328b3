package tasks

import (
	"iter"
	"slices"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (s *Service) taskView(c *gate.Call, task *model.Task, req ops.TaskRequest) (view ops.TaskView, err error) {
	view = ops.TaskView{Task: task, Params: s.shownParams(c, model.InTask(task.ID)), Results: []*model.Result{}, Waiting: []string{}}
	limit, size := ops.PageSize(req.Limit), 0
	for result, rowSize := range chosenResults(c.View, task, req, &err) {
		view.Results, size = append(view.Results, result), size+rowSize
		if len(view.Results) == limit || size > ops.PageBytes {
			break
		}
	}
	for row := range store.TaskGrants().Scan(c.View, task.ID) {
		if view.Waiting = append(view.Waiting, row.Last()); len(view.Waiting) == limit {
			break
		}
	}
	for _, at := range task.Defaults {
		shown := ops.UsedDefault{Address: ops.AddressOf(at)}
		if r, _ := store.Records().Get(c.View, at.Key()...); r != nil && !r.Time.After(task.Time) && c.May(model.Read, c.Owners(at.Target)...) {
			shown.Value = &ops.Value{V: r.Value.V}
		}
		view.DefaultValues = append(view.DefaultValues, shown)
	}
	if req.AllMinions {
		view.MinionIDs = jobOf(c.View, task).Minions
		for result := range chosenResults(c.View, task, ops.TaskRequest{}, &err) {
			view.MinionIDs = append(view.MinionIDs, result.Minion)
		}
		slices.Sort(view.MinionIDs)
	}
	return view, err
}

// chosenResults yields the results that req asks for, with their stored sizes. A damaged one ends it, and sets failure.
func chosenResults(view *store.View, task *model.Task, req ops.TaskRequest, failure *error) iter.Seq2[*model.Result, int] {
	return func(yield func(*model.Result, int) bool) {
		skip := max(req.After, 0)
		// pass yields the count results that are wanted, from a place in the order of arrival on.
		pass := func(from, count int, wanted func(*model.Result) bool) bool {
			for row := range store.Results().From(view, resultKey(task.ID, from), task.ID) {
				if count == 0 {
					break
				}
				result, err := row.Open()
				if err != nil {
					*failure = err
					return false
				}
				if !wanted(result) {
					continue
				}
				if count, skip = count-1, skip-1; skip < 0 && !yield(result, row.Size()) {
					return false
				}
			}
			return true
		}
		succeeded := func(r *model.Result) bool { return r.Status == model.Succeeded }
		switch {
		case req.Minion != "":
			pass(0, 1, func(r *model.Result) bool { return r.Minion == req.Minion })
		case !req.FailedFirst && !req.OnlyFailed:
			from := skip
			skip = 0
			pass(from, task.Done(), func(*model.Result) bool { return true })
		case pass(0, task.Failed+task.NoAnswer, func(r *model.Result) bool { return !succeeded(r) }) && !req.OnlyFailed:
			pass(0, task.Succeeded, succeeded)
		}
	}
}
