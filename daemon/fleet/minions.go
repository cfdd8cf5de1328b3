package fleet

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/filter"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A basis is all that the state of a member depends on, beside the member itself.
type basis struct {
	files    pillar.Snapshot
	stored   store.Serials
	mistakes uint64
}

// storedInputs changes whenever a stored input of pillars does.
func storedInputs(v *store.View) store.Serials {
	return store.SerialsOf(v, store.Records(), store.Sets(), store.Projects(), store.Declarations(), store.Masters(), store.GPGKeys(), store.Hosts())
}

// A memberState is the state of one copy of a member.
type memberState struct {
	*member
	basis basis
	state string
	want  *expected
}

// counts are the members of some projects by state. While nothing
// changes, they are cached, so a page costs no more for a larger fleet.
type counts struct {
	basis basis
	// byProjects has a *tally for each list of projects that a caller has asked with.
	byProjects sync.Map
}

type tally struct {
	// byState lists the members in order. The empty state has all.
	byState map[string][]*memberState
	// suspects has each place in the files that looks like a mistake, and that Salt has not confirmed.
	suspects []suspect
}

// count returns the members of some projects, or of all for nil.
func (s *scan) count(projects []string) (*tally, error) {
	now := basis{s.snapshot(), storedInputs(s.View), s.fleet.mistakes.version.Load()}
	cached := s.counts.Load()
	if cached == nil || cached.basis != now {
		cached = &counts{basis: now}
		s.counts.Store(cached)
	}
	key := strings.Join(projects, " ")
	if known, ok := cached.byProjects.Load(key); ok {
		return known.(*tally), nil
	}
	t := &tally{byState: map[string][]*memberState{}}
	for _, m := range s.sorted {
		if projects != nil && !slices.ContainsFunc(s.Index.ProjectsOf(m.id), func(p string) bool { return slices.Contains(projects, p) }) {
			continue
		}
		j := m.cache.state.Load()
		if j == nil || j.member != m || j.basis != now {
			want := s.want(m)
			if err := s.failure(); err != nil {
				return nil, err
			}
			j = &memberState{m, now, s.stateOf(m, want), want}
			m.cache.state.Store(j)
		}
		t.add(j)
	}
	cached.byProjects.Store(key, t)
	return t, nil
}

func (t *tally) add(j *memberState) {
	t.byState[j.state], t.byState[""] = append(t.byState[j.state], j), append(t.byState[""], j)
	if j.state == ops.MinionErrors {
		return
	}
	for _, place := range j.want.suspects {
		if len(t.suspects) < maxSuspects && !slices.ContainsFunc(t.suspects, func(s suspect) bool { return s.place == place }) {
			t.suspects = append(t.suspects, suspect{place, j.member, j.want})
		}
	}
}

// judge counts the members of some projects, after Salt has judged any file that seems to have a mistake.
// only, unless it is empty, is the one minion to count.
func (f *Fleet) judge(c *gate.Call, projects []string, only string) (*scan, *tally, error) {
	for asked := false; ; asked = true {
		s, err := f.scan(c)
		if err != nil {
			return nil, nil, err
		}
		if only != "" {
			m := s.find(only)
			if s.members = (&members{}); m != nil {
				s.sorted = []*member{m}
			}
		}
		t, err := s.count(projects)
		if err != nil || asked || len(t.suspects) == 0 {
			return s, t, err
		}
		s.askSalt(t.suspects)
	}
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
			return ops.MinionPage{}, c.Check(errs.Errorf(errs.Denied, "%s may not read project %.120s", c.Name, req.Project))
		}
		if _, err := c.FindProject(req.Project); err != nil {
			return ops.MinionPage{}, err
		}
	} else if !c.Admin {
		projects = slices.AppendSeq([]string{}, store.LastParts(store.Projects().Scan(c.View), func(p string) bool { return c.May(model.Read, p) }))
	}
	page := ops.MinionPage{Minions: []ops.Minion{}, Counts: map[string]int{}, Engine: f.engine.Connected()}
	limit, search := ops.PageSize(req.Limit), strings.ToLower(req.Search)
	s, t, err := f.judge(c, projects, req.ID)
	if err != nil {
		return page, err
	}
	for _, state := range ops.MinionStates() {
		page.Counts[state] = len(t.byState[state])
	}
	list := t.byState[""]
	if len(req.States) == 1 {
		list = t.byState[req.States[0]]
	}
	page.Total = ops.TakePage(req.Window, s.search(list, req.From, search), func(j *memberState) bool {
		return len(req.States) == 0 || slices.Contains(req.States, j.state)
	}, func(j *memberState) bool {
		if len(page.Minions) == limit {
			page.Next = j.id
			return false
		}
		page.Minions = append(page.Minions, shownMinion(c, j.member, j.state, j.want))
		return true
	})
	return page, nil
}

func shownMinion(c *gate.Call, m *member, state string, want *expected) ops.Minion {
	shown := ops.Minion{ID: m.id, State: state, Projects: []string{}, Env: m.env(), Since: m.state.Since, Errors: want.errors}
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
func (s *scan) search(list []*memberState, from, text string) iter.Seq[*memberState] {
	find := func(id string) (int, bool) {
		return slices.BinarySearchFunc(list, id, func(j *memberState, id string) int { return strings.Compare(j.id, id) })
	}
	return func(yield func(*memberState) bool) {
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
