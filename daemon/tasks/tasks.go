package tasks

import (
	"cmp"
	"fmt"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// ScopeOf returns the layers that a request sees. Every wrong use of a task's ID gets the same error.
func (s *Service) ScopeOf(c *gate.Call, req *ops.PillarRequest) (resolve.Scope, error) {
	scope := resolve.Scope{Minion: req.Minion, Env: req.Env}
	if req.Task == "" {
		return scope, nil
	}
	task, err := store.Tasks().Get(c.View, req.Task)
	grant, grantErr := store.TaskGrants().Get(c.View, req.Task, req.Minion)
	if err := cmp.Or(err, grantErr); err != nil {
		return scope, err
	}
	if task == nil || grant == nil || task.Status != model.Running || time.Now().After(task.Deadline) {
		refusal := errs.Errorf(errs.NotFound, "no task with this ID is running for minion %s", req.Minion)
		c.About(model.OnMinion(req.Minion))
		c.Record(model.EventRefusal, refusal.Message)
		return scope, refusal
	}
	s.begun.add(task.ID, req.Minion)
	scope.Task, scope.Template = task.ID, model.SavedFor(task.Template, grant.Project).ID
	return scope, nil
}

// findTask does not tell another team's task from none.
func findTask(c *gate.Call, id string) (*model.Task, error) {
	task, err := store.Tasks().Get(c.View, id)
	if err == nil && (task == nil || !c.May(model.Read, task.Project)) {
		err = errs.Errorf(errs.NotFound, "there is no task %.120q", id).WithCommand("see the tasks with", "pillarctl task list")
	}
	return task, err
}

const (
	// A call that waits for a result returns after this long at the latest.
	longestWait = 10 * time.Second
	// What another daemon wrote comes without news, so it is looked for this often.
	pollEvery = 500 * time.Millisecond
)

func (s *Service) showTask(c *gate.Call, req ops.TaskRequest) (ops.TaskView, error) {
	for until := time.Now().Add(longestWait); ; {
		news := s.engine.News.Next()
		if err := c.Look(); err != nil {
			return ops.TaskView{}, err
		}
		task, err := findTask(c, req.ID)
		if err != nil {
			return ops.TaskView{}, err
		}
		if !req.Wait || !task.Open() || task.Done() > req.After || time.Now().After(until) || !s.engine.Pause(c.Ctx, news, pollEvery) {
			return s.taskView(c, task, req)
		}
	}
}

func resultKey(task string, place int) []string { return []string{task, fmt.Sprintf("%09d", place)} }

func tasks(c *gate.Call, req ops.TaskListRequest) (ops.TaskPage, error) {
	page := ops.TaskPage{Tasks: []*model.Task{}}
	page.Total = ops.TakePage(req.Window, store.Tasks().Backward(c.View), func(row store.Row[model.Task]) bool {
		if req.From != "" && row.Last() > req.From {
			return false
		}
		// One damaged task must not hide the rest. pillarctl check names it.
		task, err := row.Open()
		return err == nil && c.May(model.Read, task.Project) && (!req.Failed || task.Failed+task.NoAnswer > 0) &&
			(req.Template == "" || req.Template == task.Template) && (req.Project == "" || req.Project == task.Project)
	}, func(row store.Row[model.Task]) bool {
		if len(page.Tasks) == ops.PageSize(req.Limit) {
			page.Next = row.Last()
			return false
		}
		task, _ := row.Open() // it has just been opened
		page.Tasks = append(page.Tasks, task)
		return true
	})
	return page, nil
}

func (s *Service) removeTask(c *gate.Call, req ops.TaskRemoval) (ops.Change, error) {
	change := ops.Change{Summary: "removed task " + req.Name}
	switch task, err := findTask(c, req.Name); {
	case err != nil && errs.From(err).Code == errs.Damaged:
		// Removal is how a damaged task is fixed.
	case err != nil:
		return ops.Change{}, err
	case task.Open() && !req.Force:
		return ops.Change{}, errs.Errorf(errs.Conflict, "task %s is %s", task.ID, task.Status).WithTerminalHint("wait until it has ended, or add --force")
	case task.Status == model.Running:
		change.Notes = []string{"a state that has begun goes on until Salt's job is stopped"}
		change.Commands = []string{"salt '*' saltutil.term_job " + task.JID}
	}
	c.About(model.InTask(req.Name))
	deleteTask(c.Tx, req.Name)
	c.AfterCommit(func() { s.release(c.View, req.Name) })
	return change, nil
}

// Disown leaves a project's tasks to the admins, so that a later project of that name does not see them.
func Disown(c *gate.Call, project string) {
	for row := range store.Tasks().Scan(c.View) {
		if task, err := row.Open(); err == nil && task.Project == project {
			disowned := *task
			disowned.Project = ""
			store.Tasks().Put(c.Tx, &disowned, task.ID)
		}
	}
}

func deleteTask(tx *store.Tx, id string) {
	deleteRecords(tx, model.InTask(id))
	store.Results().Delete(tx, id)
	store.TaskGrants().Delete(tx, id)
	store.OpenTasks().Delete(tx, id)
	store.Tasks().Delete(tx, id)
}
