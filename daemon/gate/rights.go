package gate

import (
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// May reports whether the caller has a right in one of projects.
func (c *Call) May(right model.Right, projects ...string) bool {
	return c.Admin || slices.ContainsFunc(projects, func(name string) bool {
		p := c.Index.Project(name)
		return p != nil && p.Grants(c.Groups, right)
	})
}

// Owners names the projects whose teams have rights on a target.
func (c *Call) Owners(target model.Target) []string {
	switch target.Kind {
	case model.KindMinion:
		return c.Index.ProjectsOf(target.ID)
	case model.KindTask, model.KindTemplate:
		return c.taskOwners(target)
	case model.KindSet:
		if set := c.Index.Set(target.ID); set != nil && set.Project != "" {
			return []string{set.Project}
		}
	}
	return nil
}

// taskOwners is Owners for a task, or for a template's defaults.
func (c *Call) taskOwners(target model.Target) []string {
	if target.Kind == model.KindTask {
		if task, _ := store.Tasks().Get(c.View, target.ID); task != nil && task.Project != "" {
			return []string{task.Project}
		}
		return nil
	}
	name, project := target.Saved()
	if t, _ := store.Templates().Get(c.View, name); t != nil && slices.Contains(t.Projects, project) {
		return []string{project}
	}
	return nil
}

// OwnerSerials changes whenever the result of Owners may.
func OwnerSerials(v *store.View) store.Serials {
	return store.SerialsOf(v, store.Projects(), store.Sets(), store.Templates())
}

// Sees reports whether the caller may be shown a target's values where they
// reach its own minions. That leaves out only what belongs to other projects.
func (c *Call) Sees(target model.Target) bool {
	owners := c.Owners(target)
	return c.May(model.Read, owners...) || len(owners) == 0 && target.Kind != model.KindMinion
}

// ProjectsWith names the projects in which the caller has a right.
func (c *Call) ProjectsWith(right model.Right) []string {
	return slices.Collect(store.LastParts(store.Projects().Scan(c.View), func(name string) bool { return c.May(right, name) }))
}
