package web

import (
	"cmp"
	"slices"
	"strconv"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (v *visit) showTasks() error {
	templates, err := ask(v, ops.TemplateList, ops.None{})
	tasks, tasksErr := ask(v, ops.TaskList, ops.TaskListRequest{From: v.Form.Get("from"), Limit: pageRows})
	if err := cmp.Or(err, tasksErr); err != nil {
		return err
	}
	return v.render("tasks", "Tasks", struct {
		ops.TaskPage
		Templates []*model.Template
		Live      bool
	}{tasks, templates, slices.ContainsFunc(tasks.Tasks, (*model.Task).Open)})
}

func (v *visit) showTask() error {
	after, _ := strconv.Atoi(v.Form.Get("from")) // without one, the first page
	after = max(after, 0)
	task, err := ask(v, ops.TaskShow, ops.TaskRequest{ID: v.Form.Get("id"), After: after, Limit: pageRows})
	if err != nil {
		return err
	}
	page := struct {
		ops.TaskView
		Next string
		Left int
	}{TaskView: task, Left: task.Minions - task.Done()}
	if shown := after + len(task.Results); shown < task.Done() {
		page.Next = strconv.Itoa(shown)
	}
	return v.render("task", "Task from "+task.Template, page)
}

// tally counts a result's steps.
type tally struct{ Failed, Changed, Same int }

// failuresFirst keeps the order of the steps otherwise.
func failuresFirst(steps []model.Step) []model.Step {
	failed := func(s model.Step) bool { return outcome(s) == "failed" }
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(steps), func(s model.Step) bool { return !failed(s) }),
		slices.DeleteFunc(slices.Clone(steps), failed),
	)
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
