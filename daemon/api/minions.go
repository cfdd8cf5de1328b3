package api

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) minionOps() {
	read(a, ops.Minions, members, (*call).minions)
	read(a, ops.Refresh, admins, (*call).refresh)
}

// A census is the members by state. While nothing changes, a page of it costs no more for a larger fleet.
type census struct {
	revision
	serials [6]uint64
	// counts is nil once any member's verdict is. Otherwise it has, for all and
	// for each list of projects that a team has asked with, the members in each state.
	counts map[string]map[string][]*member
}

// serialsOf changes whenever a stored input of pillars does.
func serialsOf(v *store.View) [6]uint64 {
	return [6]uint64{
		store.Records().Stats(v).Serial, store.Sets().Stats(v).Serial, store.Projects().Stats(v).Serial,
		store.Declarations().Stats(v).Serial, store.Masters().Stats(v).Serial, store.GPGKeys().Stats(v).Serial,
	}
}

// count returns the members of some projects, or all for nil, in order and by state. The empty state has all.
func (s *survey) count(projects []string) map[string][]*member {
	c := &s.fleet.census
	if now := (census{revision: s.watch(), serials: serialsOf(s.view)}); c.revision != now.revision || c.serials != now.serials {
		*c = now
		for _, m := range s.fleet.sorted {
			m.verdict = nil
		}
	}
	key := strings.Join(projects, " ")
	if known := c.counts[key]; known != nil {
		return known
	}
	byState := map[string][]*member{}
	for _, m := range s.fleet.sorted {
		if projects != nil && !slices.ContainsFunc(s.index.ProjectsOf(m.id), func(p string) bool { return slices.Contains(projects, p) }) {
			continue
		}
		if m.verdict == nil {
			want := s.want(m)
			if s.err = cmp.Or(s.err, s.ctx.Err()); s.err != nil {
				return nil
			}
			m.verdict, m.state = want, s.stateOf(m, want)
		}
		byState[m.state], byState[""] = append(byState[m.state], m), append(byState[""], m)
	}
	if c.counts == nil {
		c.counts = map[string]map[string][]*member{}
	}
	c.counts[key] = byState
	return byState
}

func (c *call) minions(req ops.MinionsRequest) (ops.MinionPage, error) {
	for _, state := range req.States {
		if !slices.Contains(ops.MinionStates(), state) {
			return ops.MinionPage{}, invalid("%.40q is not a state: they are %s", state, strings.Join(ops.MinionStates(), ", "))
		}
	}
	var projects []string
	if req.Project != "" {
		if projects = []string{req.Project}; !c.may(model.Read, req.Project) {
			return ops.MinionPage{}, c.check(admins(c, req))
		}
		if _, err := c.findProject(req.Project); err != nil {
			return ops.MinionPage{}, err
		}
	} else if !c.Admin {
		projects = slices.AppendSeq([]string{}, lastParts(store.Projects().Scan(c.view), func(p string) bool { return c.may(model.Read, p) }))
	}
	page := ops.MinionPage{Minions: []ops.Minion{}, Counts: map[string]int{}, Engine: c.engine.Connected()}
	limit, search := pageSize(req.Limit), strings.ToLower(req.Search)
	err := c.survey(func(s *survey) {
		byState, found := s.count(projects), map[string]*member{}
		for _, state := range ops.MinionStates() {
			page.Counts[state] = len(byState[state])
		}
		if len(req.States) == 0 {
			req.States = []string{""}
		}
		// The page lies within the first of each state.
		for _, state := range req.States {
			room := limit + 1
			for m := range s.search(byState[state], req.From, search) {
				if found[m.id], room = m, room-1; room == 0 {
					break
				}
			}
		}
		for _, id := range slices.Sorted(maps.Keys(found)) {
			if len(page.Minions) == limit {
				page.Next = id
				break
			}
			page.Minions = append(page.Minions, c.shownMinion(found[id], found[id].state, found[id].verdict))
		}
	})
	return page, err
}

func (c *call) shownMinion(m *member, state string, want *forecast) ops.Minion {
	shown := ops.Minion{ID: m.id, State: state, Projects: []string{}, Env: m.env(), Since: m.standing.Since, Errors: want.errors}
	if c.Admin {
		shown.Errors, shown.NeedsSalt = want.inFull, want.whySalt
	}
	for _, project := range c.index.ProjectsOf(m.id) {
		if c.may(model.Read, project) {
			shown.Projects = append(shown.Projects, project)
		}
	}
	return shown
}

// search yields the members of a list, from an ID on, whose IDs hold a text in lower case.
func (s *survey) search(list []*member, from, text string) iter.Seq[*member] {
	find := func(id string) (int, bool) {
		return slices.BinarySearchFunc(list, id, func(m *member, id string) int { return strings.Compare(m.id, id) })
	}
	return func(yield func(*member) bool) {
		if text != "" && len(list) > filter.PlainRows {
			for row := range s.searchMinions(text, from) {
				if i, listed := find(row.Last()); listed && !yield(list[i]) {
					return
				}
			}
			return
		}
		first, _ := find(from)
		for _, m := range list[first:] {
			if strings.Contains(strings.ToLower(m.id), text) && !yield(m) {
				return
			}
		}
	}
}
