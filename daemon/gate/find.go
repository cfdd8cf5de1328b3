package gate

import (
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// FindProject returns a copy of a project. Its error suggests only names that the caller may see.
func (c *Call) FindProject(name string) (model.Project, error) {
	if p := c.Index.Project(name); p != nil {
		return *p, nil
	}
	visible := func(other string) bool { return c.May(model.Read, other) }
	err := errs.NotFoundNear(name, store.LastParts(store.Projects().Scan(c.View), visible), "there is no project %.120q", name)
	if err.Hint == "" {
		err = err.WithCommand("see the projects with", "pillarctl project list")
	}
	return model.Project{}, err
}

// FindSet is FindProject for a set.
func (c *Call) FindSet(name string) (model.Set, error) {
	if set := c.Index.Set(name); set != nil {
		return *set, nil
	}
	visible := func(other string) bool { return c.May(model.Read, c.Owners(model.InSet(other))...) }
	err := errs.NotFoundNear(name, store.LastParts(store.Sets().Scan(c.View), visible), "there is no set %.120q", name)
	if err.Hint == "" {
		err = err.WithCommand("make it with", "pillarctl varset create %s", errs.ShellWord(name))
	}
	return model.Set{}, err
}

// MinionsOf checks that ids are all in a project, and returns them. Without ids it returns the project's known minions.
func (c *Call) MinionsOf(project string, ids []string) ([]string, error) {
	if _, err := c.FindProject(project); err != nil {
		return nil, err
	}
	holds := func(id string) bool { return slices.Contains(c.Index.ProjectsOf(id), project) }
	for _, id := range ids {
		if err := c.CheckOneMinion(id); err != nil {
			return nil, err
		}
		if !holds(id) {
			return nil, errs.Invalidf("minion %s is not in project %s", id, project)
		}
	}
	if len(ids) == 0 {
		ids = slices.Collect(store.LastParts(store.Minions().Scan(c.View), holds))
	}
	if len(ids) == 0 {
		return nil, errs.Errorf(errs.NotFound, "no known minion is in project %s", project).WithCommand("see them with", "pillarctl minions")
	}
	return ids, nil
}

// CheckOneMinion is model.CheckMinion for a new use of an ID. It also refuses what
// looks like a list or another of Salt's targets, unless a minion has that very ID.
func (c *Call) CheckOneMinion(id string) error {
	switch _, known := store.Minions().Find(c.View, id); {
	case known:
	case model.LooksCompound(id) || strings.Contains(id, "["):
		return errs.Invalidf("%.120q is a pattern, and not one minion's ID", id).WithHint("to reach many minions, attach a set to a project")
	case strings.ContainsAny(strings.TrimSpace(id), ",| "):
		return errs.Invalidf("%.120q is a list, and not one minion's ID", id).WithHint("name each minion by itself")
	}
	return model.CheckMinion(id)
}

// Mistyped returns a note if an unknown ID differs from a known one only in letter case or domain.
// Any other may be a minion that is yet to come.
func (c *Call) Mistyped(id string) []string {
	if _, known := store.Minions().Find(c.View, id); known {
		return nil
	}
	host := func(long, short string) bool {
		return len(long) >= len(short) && strings.EqualFold(long[:len(short)], short) && (len(long) == len(short) || long[len(short)] == '.')
	}
	for other := range store.LastParts(store.Minions().Scan(c.View), nil) {
		if (host(other, id) || host(id, other)) && c.Sees(model.OnMinion(other)) {
			return []string{fmt.Sprintf("no minion %s has asked for its pillar: did you mean %s?", id, other)}
		}
	}
	return nil
}
