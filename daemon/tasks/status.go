package tasks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/results"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
)

// A task goes from queued to running to its end, each step in a transaction
// that first reads its status. The engine is told to start it only after the
// step to running is on disk, and that step is never undone. So a crash can
// leave a task unstarted, but can't start it twice.

func openTasks(view *store.View) (tasks []*model.Task) {
	for row := range store.OpenTasks().Scan(view) {
		if task, _ := store.Tasks().Get(view, row.Last()); task != nil {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func jobOf(view *store.View, task *model.Task) *ops.Job {
	return &ops.Job{
		Task: task.ID, JID: task.JID, State: task.State, Saltenv: task.Saltenv, Test: task.Test,
		Minions: slices.Collect(store.LastParts(store.TaskGrants().Scan(view, task.ID), nil)),
	}
}

// claim makes the oldest queued task this daemon's to start. It returns nil if there is none.
func (s *Service) claim(c *gate.Call) (job *ops.Job, err error) {
	claimable := func(view *store.View) *model.Task {
		for _, task := range openTasks(view) {
			// The master that was asked may be the only one that the minions are connected to.
			mine := s.config.Etcd == nil || task.Origin == s.name || time.Since(task.Time) > s.config.Tasks.EngineWait/2
			if mine && task.Status == model.Queued && s.overdue(task, time.Now()) == "" && !slices.ContainsFunc(secrets.EphemeralParams(view, task.ID), s.secrets.Lost) {
				return task
			}
		}
		return nil
	}
	if claimable(c.View) == nil {
		return nil, nil
	}
	err = s.store.Update(c.Ctx, func(tx *store.Tx) error {
		job = nil
		if found := claimable(tx.View); found != nil {
			task := *found
			// A minion runs no JID twice, so Salt's own retries of a publish are harmless.
			task.JID = strings.Replace(time.Now().UTC().Format("20060102150405.000000"), ".", "", 1)
			task.Status, task.Daemon = model.Running, s.name
			store.Tasks().Put(tx, &task, task.ID)
			job = jobOf(tx.View, &task)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return job, nil
}

// release forgets the ephemeral parameters of a task that has ended, and tells those who wait for it.
func (s *Service) release(view *store.View, task string) {
	s.secrets.ReleaseTask(view, task)
	s.begun.forget(task)
	s.engine.News.Notify()
}

// putResults gives results to those of a task's minions that have none. The last one ends the task.
func putResults(tx *store.Tx, id string, results []*model.Result) (ended bool) {
	stored, _ := store.Tasks().Get(tx.View, id)
	if stored == nil || !stored.Open() {
		return false
	}
	task := *stored
	for _, result := range results {
		if store.TaskGrants().Delete(tx, id, result.Minion) == 0 {
			continue
		}
		store.Results().Put(tx, result, resultKey(id, task.Done())...)
		switch result.Status {
		case model.Succeeded:
			task.Succeeded++
		case model.NoAnswer:
			task.NoAnswer++
		default:
			task.Failed++
		}
	}
	if task.Done() == task.Minions {
		task.Status, task.Ended = model.Failed, time.Now()
		if task.Succeeded == task.Minions {
			task.Status = model.Succeeded
		}
		store.OpenTasks().Delete(tx, id)
	}
	if task.Done() > stored.Done() {
		store.Tasks().Put(tx, &task, id)
	}
	return !task.Open()
}

// overdue says why an open task must end now, if it must.
func (s *Service) overdue(task *model.Task, now time.Time) string {
	const unknown = "; the state may have run, or may still be running"
	switch wait := s.config.Tasks.EngineWait; {
	case task.Status == model.Queued && (now.After(task.Deadline) || now.Sub(task.Time) > wait):
		return "the task was never started, because no engine could take it in time"
	case now.After(task.Deadline):
		return fmt.Sprintf("no result came within the timeout of %s", task.Deadline.Sub(task.Time)) + unknown
	case task.Daemon == s.name && s.engine.Absence(now) > wait:
		return fmt.Sprintf("the master's engine has been away for %s", wait) + unknown
	}
	return ""
}

// expired names the ended tasks that are past tasks.keep and, oldest first, past results_bytes.
func (s *Service) expired(view *store.View, now time.Time) (ids []string) {
	// Whoever watches a task must get to see its end.
	const atLeast = time.Minute
	keep, excess := s.config.Tasks.Keep, store.Results().Stats(view).Bytes-int(s.config.Tasks.ResultsBytes)
	for row := range store.Tasks().Scan(view) {
		task, err := row.Open()
		if err != nil || task.Open() {
			continue
		}
		if excess <= 0 && now.Sub(task.Time) < keep {
			break
		}
		if age := now.Sub(task.Ended); age >= keep || excess > 0 && age >= atLeast {
			ids = append(ids, task.ID)
			for result := range store.Results().Scan(view, task.ID) {
				excess -= result.Size()
			}
		}
	}
	return ids
}

// Tend ends the tasks that are overdue, and removes those that have expired.
func (s *Service) Tend(ctx context.Context, now time.Time) error {
	view, err := s.store.View(ctx)
	if err != nil {
		return err
	}
	var ended []string
	expired := s.expired(view, now)
	if len(expired) == 0 && !slices.ContainsFunc(openTasks(view), func(task *model.Task) bool { return s.overdue(task, now) != "" }) {
		return nil
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		ended = nil
		for _, task := range openTasks(tx.View) {
			if why := s.overdue(task, now); why != "" {
				var results []*model.Result
				for _, minion := range jobOf(tx.View, task).Minions {
					results = append(results, &model.Result{Minion: minion, Status: model.NoAnswer, Time: now, Messages: []string{why, s.howFar(task, minion)}})
				}
				putResults(tx, task.ID, results)
				ended = append(ended, task.ID)
			}
		}
		for _, id := range expired {
			deleteTask(tx, id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range ended {
		s.release(view, id)
	}
	return nil
}

// TakeReturns stores minions' results. One that its task does not wait for is dropped.
func (s *Service) TakeReturns(c *gate.Call, returns []ops.Return) error {
	if len(returns) == 0 {
		return nil
	}
	known, err := s.secrets.Known(c)
	if err != nil {
		return err
	}
	byTask := map[string][]*model.Result{}
	for _, r := range returns {
		if task, _ := store.Tasks().Get(c.View, r.Task); task != nil {
			if r.Status == model.NoAnswer {
				r.Messages = append(r.Messages, ops.Input(s.howFar(task, r.Minion)))
			}
			room := results.Room(int(s.config.Tasks.ResultsBytes), task.Minions)
			byTask[r.Task] = append(byTask[r.Task], results.Of(r, known, room, s.config.Limits.Depth))
		}
	}
	var ended []string
	err = s.store.Update(c.Ctx, func(tx *store.Tx) error {
		ended = nil
		for id, list := range byTask {
			if putResults(tx, id, list) {
				ended = append(ended, id)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range ended {
		s.release(c.View, id)
	}
	s.engine.News.Notify()
	return nil
}
