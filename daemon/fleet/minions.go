package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A stateCounts is the members by state. While nothing changes, a page of it costs no more for a larger fleet.
type stateCounts struct {
	files   pillar.Snapshot
	serials [7]uint64
	// counts is nil once any member's judged is. Otherwise it has, for all and
	// for each list of projects that a team has asked with, the members in each state.
	counts map[string]map[string][]*member
}

// serialsOf changes whenever a stored input of pillars does.
func serialsOf(v *store.View) [7]uint64 {
	return [7]uint64{
		store.Records().Stats(v).Serial, store.Sets().Stats(v).Serial, store.Projects().Stats(v).Serial,
		store.Declarations().Stats(v).Serial, store.Masters().Stats(v).Serial, store.GPGKeys().Stats(v).Serial, store.Hosts().Stats(v).Serial,
	}
}

// count returns the members of some projects, or all for nil, in order and by state. The empty state has all.
func (s *scan) count(projects []string) map[string][]*member {
	c := &s.fleet.stateCounts
	if now := (stateCounts{files: s.watch(), serials: serialsOf(s.View)}); c.files != now.files || c.serials != now.serials {
		*c = now
		for _, m := range s.fleet.sorted {
			m.judged = nil
		}
	}
	key := strings.Join(projects, " ")
	if known := c.counts[key]; known != nil {
		return known
	}
	byState := map[string][]*member{}
	for _, m := range s.fleet.sorted {
		if projects != nil && !slices.ContainsFunc(s.Index.ProjectsOf(m.id), func(p string) bool { return slices.Contains(projects, p) }) {
			continue
		}
		if m.judged == nil {
			want := s.want(m)
			if s.err = cmp.Or(s.err, s.Ctx.Err()); s.err != nil {
				return nil
			}
			m.judged, m.state = want, s.stateOf(m, want)
		}
		byState[m.state], byState[""] = append(byState[m.state], m), append(byState[""], m)
	}
	if c.counts == nil {
		c.counts = map[string]map[string][]*member{}
	}
	c.counts[key] = byState
	return byState
}

func (f *Fleet) minions(c *gate.Call, req ops.MinionsRequest) (ops.MinionPage, error) {
	for _, state := range req.States {
		if !slices.Contains(ops.MinionStates(), state) {
			return ops.MinionPage{}, errs.Invalidf("%.40q is not a state: they are %s", state, strings.Join(ops.MinionStates(), ", "))
		}
	}
	var projects []string
	if req.Project != "" {
		if projects = []string{req.Project}; !c.May(model.Read, req.Project) {
			return ops.MinionPage{}, c.Check(c.NeedAdmin())
		}
		if _, err := c.FindProject(req.Project); err != nil {
			return ops.MinionPage{}, err
		}
	} else if !c.Admin {
		projects = slices.AppendSeq([]string{}, store.LastParts(store.Projects().Scan(c.View), func(p string) bool { return c.May(model.Read, p) }))
	}
	page := ops.MinionPage{Minions: []ops.Minion{}, Counts: map[string]int{}, Engine: f.engine.Connected()}
	limit, search := ops.PageSize(req.Limit), strings.ToLower(req.Search)
	err := f.scan(c, func(s *scan) {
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
			page.Minions = append(page.Minions, shownMinion(c, found[id], found[id].state, found[id].judged))
		}
	})
	return page, err
}

func shownMinion(c *gate.Call, m *member, state string, want *expected) ops.Minion {
	shown := ops.Minion{ID: m.id, State: state, Projects: []string{}, Env: m.env(), Since: m.stored.Since, Errors: want.errors}
	if c.Admin {
		shown.Errors, shown.NeedsSalt = want.inFull, want.whySalt
	}
	for _, project := range c.Index.ProjectsOf(m.id) {
		if c.May(model.Read, project) {
			shown.Projects = append(shown.Projects, project)
		}
	}
	return shown
}

// search yields the members of a list, from an ID on, whose IDs hold a text in lower case.
func (s *scan) search(list []*member, from, text string) iter.Seq[*member] {
	find := func(id string) (int, bool) {
		return slices.BinarySearchFunc(list, id, func(m *member, id string) int { return strings.Compare(m.id, id) })
	}
	return func(yield func(*member) bool) {
		if text != "" && len(list) > filter.PlainRows {
			for row := range s.fleet.search.Scan(s.View, filter.Tagging{}, filter.Query{Search: text}, []string{from}) {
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
