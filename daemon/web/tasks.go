package web

import (
	"cmp"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (v *visit) showTasks() error {
	templates, err := ask(v, ops.TemplateList, ops.None{})
	tasks, tasksErr := ask(v, ops.TaskList, ops.TaskListRequest{Window: v.window(pageRows), Failed: v.Form.Has("failed"), Limit: pageRows})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{})
	if err := cmp.Or(err, tasksErr, rightsErr); err != nil {
		return err
	}
	v.paginate(pageRows, tasks.Total)
	return v.render("tasks", "Tasks", struct {
		ops.TaskPage
		Templates []*model.Template
		RunsIn    []string
		Live      bool
	}{tasks, templates, allowed.RunsIn, slices.ContainsFunc(tasks.Tasks, (*model.Task).Open)})
}

// resultRows results of the largest size fit into one answer of the API.
const resultRows = 25

func (v *visit) showTask() error {
	req := ops.TaskRequest{
		ID: v.Form.Get("id"), Minion: v.Form.Get("minion"), After: v.window(resultRows).Skip, Limit: resultRows,
		FailedFirst: true, OnlyFailed: v.Form.Has("failed"),
	}
	task, err := ask(v, ops.TaskShow, req)
	if err != nil {
		return err
	}
	page := struct {
		ops.TaskView
		Left, Unsuccessful int
		CanRun             bool
	}{TaskView: task, Left: task.Minions - task.Done(), Unsuccessful: task.Done() - task.Succeeded}
	// The template may have been deleted since, or closed to the project.
	if template, err := ask(v, ops.TemplateShow, ops.Named{Name: task.Template}); err == nil {
		page.CanRun = v.Admin || slices.Contains(template.Runnable, task.Project)
	}
	switch {
	case req.Minion != "":
	case req.OnlyFailed:
		v.paginate(resultRows, page.Unsuccessful)
	default:
		v.paginate(resultRows, task.Done())
	}
	if v.All() {
		// This skips every result, and so gets only the minions that have none.
		all, err := ask(v, ops.TaskShow, ops.TaskRequest{ID: req.ID, After: task.Minions})
		if err != nil {
			return err
		}
		page.Waiting = all.Waiting
	}
	return v.render("task", "Task from "+task.Template, page)
}

// tally counts a result's steps.
type tally struct{ Failed, Changed, Same int }

// shownSteps returns every step that failed, then up to most others: first those that changed something.
func shownSteps(most int, steps []model.Step) []model.Step {
	order := map[string]int{"failed": -1, "unchanged": 1}
	steps = slices.Clone(steps)
	slices.SortStableFunc(steps, func(a, b model.Step) int { return order[outcome(a)] - order[outcome(b)] })
	return steps[:min(len(steps), tallyOf(steps).Failed+most)]
}

func tallyOf(steps []model.Step) (t tally) {
	for _, step := range steps {
		switch outcome(step) {
		case "failed":
			t.Failed++
		case "unchanged":
			t.Same++
		default:
			t.Changed++
		}
	}
	return t
}

func outcome(step model.Step) string {
	switch {
	case step.Result == nil:
		return "would change"
	case !*step.Result:
		return "failed"
	case step.Changes != "":
		return "changed"
	}
	return "unchanged"
}
