// Package tasks keeps templates, and runs them as tasks: one state on some minions, with parameters
// that only that run's pillar has. It stores each minion's result with its secrets masked.
package tasks

import (
	"time"

	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/records"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
)

// Deps are what a Service works with.
type Deps struct {
	Config  *config.Config
	Store   *store.Store
	Gate    *gate.Gate
	Secrets *secrets.Keeper
	Fleet   *fleet.Fleet
	Engine  *engine.Hub
}

// A Service is safe for concurrent use.
type Service struct {
	config  *config.Config
	limits  records.Limits
	store   *store.Store
	gate    *gate.Gate
	secrets *secrets.Keeper
	fleet   *fleet.Fleet
	engine  *engine.Hub
	// name tells this daemon from others that share the store.
	name  string
	begun begun
}

// New returns the service. Its owner must call Tend now and then.
func New(d Deps) *Service {
	return &Service{
		config: d.Config, limits: records.Limits(d.Config.Limits), store: d.Store, gate: d.Gate,
		secrets: d.Secrets, fleet: d.Fleet, engine: d.Engine, name: d.Config.Name(),
		begun: begun{since: time.Now(), tasks: map[string]map[string]bool{}},
	}
}

// Register adds the package's operations to g.
func (s *Service) Register(g *gate.Gate) {
	gate.Write(g, ops.TemplateCreate, gate.Admins(), createTemplate)
	gate.Write(g, ops.TemplateUpdate, gate.Admins(), updateTemplate)
	gate.Write(g, ops.TemplateRemove, gate.Admins(), removeTemplate)
	gate.Write(g, ops.TemplateForget, gate.NewRule("whoever may write in the project", func(c *gate.Call, req ops.ForgetRequest) error {
		return c.Need(model.Write, model.SavedFor(req.Name, req.Project))
	}), forgetDefaults)
	gate.Read(g, ops.TemplateList, gate.Members(), templates)
	gate.Read(g, ops.TemplateShow, gate.Members(), s.showTemplate)

	gate.Action(g, ops.TaskRun, gate.NewRule("whoever may run tasks in some project", runsTasks), s.runTask)
	gate.Read(g, ops.TaskShow, gate.Members(), s.showTask)
	gate.Read(g, ops.TaskList, gate.Members(), tasks)
	gate.Write(g, ops.TaskRemove, gate.NewRule("whoever may run tasks in its project", func(c *gate.Call, req ops.TaskRemoval) error {
		return c.Need(model.Run, model.InTask(req.Name))
	}), s.removeTask)
}

// Dispatch gives tasks to an engine, until its link ends or the daemon stops.
func (s *Service) Dispatch(l *engine.Link) {
	told := map[string]bool{}
	for l.Alive() {
		news := s.engine.News.Next()
		var job *ops.Job
		s.gate.Background(l.Context(), "start a task", func(c *gate.Call) (err error) {
			if err = c.Look(); err != nil {
				return err
			}
			told = s.handOver(c, l, told)
			job, err = s.claim(c)
			return err
		})
		if job != nil {
			told[job.Task] = true
			_ = l.Send(ops.Order{Start: job}) // A failure ends the link, and with that the loop.
		} else if !s.engine.Pause(l.Context(), news, time.Second) {
			return
		}
	}
}

// handOver has the engine follow this daemon's running tasks that it has not been told of: those from
// before it connected, and one whose claim seemed to fail. It returns all that the engine now knows.
func (s *Service) handOver(c *gate.Call, l *engine.Link, told map[string]bool) map[string]bool {
	running := map[string]bool{}
	for _, task := range openTasks(c.View) {
		if task.Daemon != s.name {
			continue
		}
		if running[task.ID] = true; !told[task.ID] {
			_ = l.Send(ops.Order{Follow: jobOf(c.View, task)})
		}
	}
	return running
}
