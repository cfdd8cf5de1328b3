package tasks

import (
	"sync"
	"time"

	"pillard/daemon/model"
)

// begun records which minions have fetched a task's pillar, which is the first thing that a state run does.
type begun struct {
	// since is when this daemon began to keep track.
	since time.Time

	mu    sync.Mutex
	tasks map[string]map[string]bool
}

func (b *begun) add(task, minion string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tasks[task] == nil {
		b.tasks[task] = map[string]bool{}
	}
	b.tasks[task][minion] = true
}

func (b *begun) forget(task string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.tasks, task)
}

// howFar says whether a minion that gave no answer had begun the state.
func (s *Service) howFar(task *model.Task, minion string) string {
	s.begun.mu.Lock()
	defer s.begun.mu.Unlock()
	switch {
	case s.begun.tasks[task.ID][minion]:
		return "it had begun the state, which may be partly applied"
	case task.Status == model.Running && (s.config.Etcd != nil || task.Time.Before(s.begun.since)):
		// It may have asked another master, or this daemon before a restart.
		return "it is not known whether it had begun the state"
	}
	return "it never began the state"
}
