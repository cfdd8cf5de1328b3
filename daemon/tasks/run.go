package tasks

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A run is a request for a task that has been checked.
type run struct {
	template model.Template
	params   []param
	// minions groups them by the project whose saved defaults they get.
	minions map[string][]string
}

func runsTasks(c *gate.Call, _ ops.RunRequest) error {
	for row := range store.Projects().Scan(c.View) {
		if c.May(model.Run, row.Last()) {
			return nil
		}
	}
	if c.Admin {
		return nil
	}
	return errs.Errorf(errs.Denied, "%s may not run tasks", c.Name).WithTerminalHint("an admin can give a group the right run with pillarctl project grant")
}

func (s *Service) runTask(c *gate.Call, req ops.RunRequest) (started ops.Started, err error) {
	// An engine that has just connected brings the list of minions, so its absence is reported last.
	_, noEngine := s.engine.Await(c.Ctx)
	s.fleet.Flush(c.Ctx)
	unsaved := req.Save && req.Test
	req.Save = req.Save && !req.Test
	err = c.Update(func() error {
		r, err := s.checkRun(c, req)
		if err = cmp.Or(c.Check(err), noEngine); err == nil {
			started, err = s.putTask(c, r, req)
		}
		return err
	})
	if err != nil {
		return ops.Started{}, err
	}
	s.engine.News.Notify()
	if unsaved {
		started.Notes = append(started.Notes, "a test run saves no defaults")
	}
	return started, nil
}

func (s *Service) checkRun(c *gate.Call, req ops.RunRequest) (r run, err error) {
	if req.Timeout < 0 {
		return r, errs.Invalidf("the timeout must be above zero")
	}
	if r.template, err = findTemplate(c, req.Template); err != nil {
		return r, err
	}
	if r.minions, err = chooseMinions(c, &r.template, req); err != nil {
		return r, err
	}
	if r.params, err = s.readParams(&r.template, req.Params); err != nil {
		return r, err
	}
	projects := slices.Sorted(maps.Keys(r.minions))
	if len(projects) > 1 && !c.Admin {
		return r, errs.Invalidf("the minions are of the projects %s, and a team's task is for one", strings.Join(projects, " and ")).
			WithHint("run it once for each")
	}
	if c.May(model.Write, projects[0]) {
		return r, nil
	}
	if req.Save {
		return r, errs.Errorf(errs.Denied, "%s may not write in project %s, which saving defaults needs", c.Name, projects[0])
	}
	// A variable such as LD_PRELOAD would turn the right to run one state into the right to run anything.
	for _, p := range r.params {
		if model.Within(p.name, model.EnvKey) && len(r.template.Params) == 0 {
			return r, errs.Errorf(errs.Denied, "%s may not write in project %s, which setting environment variables needs", c.Name, projects[0])
		}
	}
	return r, nil
}

func chooseMinions(c *gate.Call, t *model.Template, req ops.RunRequest) (map[string][]string, error) {
	ids := model.SortedSet(req.Minions)
	if req.Project != "" {
		if !mayRun(c, t, req.Project) {
			return nil, mayNotRun(c, t, "in project "+req.Project)
		}
		var err error
		if ids, err = c.MinionsOf(req.Project, ids); err != nil {
			return nil, err
		}
		return map[string][]string{req.Project: ids}, nil
	}
	if len(ids) == 0 {
		return nil, errs.Invalidf("a task needs minions").WithTerminalHint("add --minion ID or --project NAME")
	}
	saved, chosen := savedProjects(c, t.Name), map[string][]string{}
	for _, id := range ids {
		if err := c.CheckOneMinion(id); err != nil {
			return nil, err
		}
		projects := projectsFor(c, t, id)
		switch {
		case len(projects) == 0 && !c.Admin:
			return nil, mayNotRun(c, t, "on minion "+id)
		case len(projects) > 1 && (req.Save || !c.Admin || slices.ContainsFunc(projects, func(p string) bool { return slices.Contains(saved, p) })):
			return nil, errs.Invalidf("minion %s is in the projects %s, and each has its own saved defaults", id, strings.Join(projects, " and ")).
				WithTerminalHint("choose one with --project")
		}
		project := cmp.Or(projects...)
		if req.Save && req.OnlyOutside && project != "" {
			return nil, errs.Invalidf("minion %s is in project %s, so saving would replace that project's defaults", id, project).
				WithHint("run it for that project, or without saving")
		}
		chosen[project] = append(chosen[project], id)
	}
	return chosen, nil
}

// projectsFor names a minion's projects in which the caller may run t, and of those the ones that t names, if any.
func projectsFor(c *gate.Call, t *model.Template, minion string) []string {
	all := slices.DeleteFunc(slices.Clone(c.Index.ProjectsOf(minion)), func(p string) bool { return !mayRun(c, t, p) })
	if named := slices.DeleteFunc(slices.Clone(all), func(p string) bool { return !slices.Contains(t.Projects, p) }); len(named) > 0 {
		return named
	}
	return all
}

func mayNotRun(c *gate.Call, t *model.Template, where string) error {
	return errs.Errorf(errs.Denied, "%s may not run template %s %.200s", c.Name, t.Name, where).
		WithTerminalHint("that needs the right run in a project that the template names; see pillarctl template show %s", t.Name)
}

// newTaskID is the time, so that IDs sort by it, and 130 random bits.
func newTaskID(now time.Time) string {
	return strconv.FormatInt(now.UnixMilli(), 36) + "-" + strings.ToLower(rand.Text())
}

func (s *Service) putTask(c *gate.Call, r run, req ops.RunRequest) (ops.Started, error) {
	task := &model.Task{Stamp: c.Stamp(), Template: r.template.Name, State: r.template.State, Saltenv: r.template.Saltenv, Test: req.Test, Status: model.Queued, Origin: s.name}
	task.ID, task.Deadline = newTaskID(task.Time), task.Time.Add(cmp.Or(req.Timeout, s.config.Tasks.Timeout))
	var all []string
	for project, ids := range r.minions {
		all = append(all, ids...)
		for _, id := range ids {
			store.TaskGrants().Put(c.Tx, &model.TaskGrant{Project: project}, task.ID, id)
		}
		if len(r.minions) == 1 && slices.Contains(r.template.Projects, project) {
			task.Project, c.Event.Projects = project, []string{project}
		}
	}
	slices.Sort(all)
	const few = 5
	task.Minions, task.FirstMinions, task.WholeProject = len(all), all[:min(len(all), few)], len(req.Minions) == 0
	defaults := appliedDefaults(c, r)
	for _, d := range defaults {
		task.Defaults = append(task.Defaults, d.Address)
	}
	task.Overridden = overridden(c, r, defaults)
	store.Tasks().Put(c.Tx, task, task.ID)
	store.OpenTasks().Put(c.Tx, &struct{}{}, task.ID)

	started := ops.Started{Task: task, Notes: r.notes(task)}
	for _, p := range r.params {
		c.Event.Names = append(c.Event.Names, p.name)
		if err := s.putParam(c, p, model.InTask(task.ID), model.Reach{Minions: all}, 1); err != nil {
			return started, err
		}
		if req.Save && p.ephemeral {
			started.Notes = append(started.Notes, p.name+" is ephemeral, so it is not saved")
		} else if req.Save {
			for project, ids := range r.minions {
				if err := s.saveDefault(c, p, model.SavedFor(task.Template, project), model.Reach{Minions: ids}); err != nil {
					return started, err
				}
			}
		}
	}
	what := fmt.Sprintf("ran template %s (state %s)", task.Template, task.State)
	if req.Test {
		what += " as a test"
	}
	if req.Save {
		what += ", saving its parameters,"
	}
	c.Event.Target = model.InTask(task.ID)
	c.Event.AboutMinions(all)
	c.Audit(c.Tx, fmt.Sprintf("%s on %s: %s", what, english.Plural(len(all), "minion", ""), strings.Join(all, " ")))
	return started, nil
}
