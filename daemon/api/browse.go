package api

import (
	"cmp"
	"slices"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) browseOps() {
	a.sieves = newSieves()
	read(a, ops.Rights, members, (*call).rights)
	read(a, ops.VarsetFind, members, (*call).findSets)
	read(a, ops.VarsetGet, func(c *call, req ops.Named) error { return c.need(model.Read, model.InSet(req.Name)) },
		func(c *call, req ops.Named) (model.Set, error) { return c.findSet(req.Name) })
	read(a, ops.OldSecrets, members, (*call).oldestSecrets)
}

// projectsWith names the projects in which the caller has a right.
func (c *call) projectsWith(right model.Right) []string {
	return slices.Collect(lastParts(store.Projects().Scan(c.view), func(name string) bool { return c.may(right, name) }))
}

func (c *call) rights(req ops.RightsRequest) (ops.Allowed, error) {
	allowed := ops.Allowed{Targets: []model.Target{}, Projects: append([]string{}, c.projectsWith(model.Write)...)}
	for _, target := range req.Targets {
		if writesPlace(c, ops.Place{Target: target}) == nil {
			allowed.Targets = append(allowed.Targets, target)
		}
	}
	return allowed, nil
}

func pageSize(limit int) int { return min(cmp.Or(max(limit, 0), pageRecords), pageRecords) }

func (c *call) findSets(req ops.FindRequest) (ops.SetPage, error) {
	page := ops.SetPage{Sets: []*model.Set{}}
	for row := range c.sieves.sets.sift(c, c.mesh(req.Search).with("project", req.Project), []string{req.From}) {
		// A damaged set has no entry. pillarctl check names it.
		set := c.index.Set(row.Last())
		if set == nil || req.Project != "" && req.Project != set.Project || !c.may(model.Read, set.Project) {
			continue
		}
		if len(page.Sets) == pageSize(req.Limit) {
			page.Next = set.Name
			break
		}
		page.Sets = append(page.Sets, set)
	}
	return page, nil
}

// A secretList remembers which records are secrets, until a record or its owners change.
type secretList struct {
	mu   sync.Mutex
	made *listedSecrets
}

// listedSecrets holds no value. It leaves out references, which are rotated at
// their source, and tasks' secrets, which end with them.
type listedSecrets struct {
	records uint64
	owners  [3]uint64
	// byAge has the oldest first, and byProject gives places in it.
	byAge     []model.Address
	byProject map[string][]int
	ephemeral []*model.Record
}

func (c *call) listedSecrets() *listedSecrets {
	s := &c.sieves.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	serial, owners := store.Records().Stats(c.view).Serial, ownerSerials(c.view)
	if s.made != nil && s.made.records == serial && s.made.owners == owners {
		return s.made
	}
	records, _ := secretRecords(c.view)
	records = slices.DeleteFunc(records, func(r *model.Record) bool { return r.Ref != "" || r.Target.Kind == model.KindTask })
	slices.SortFunc(records, func(a, b *model.Record) int { return a.Time.Compare(b.Time) })
	list := &listedSecrets{records: serial, owners: owners, byAge: make([]model.Address, len(records)), byProject: map[string][]int{}}
	for i, r := range records {
		if list.byAge[i] = r.Address; r.Ephemeral != nil {
			list.ephemeral = append(list.ephemeral, r)
		}
		for _, project := range c.owners(r.Target) {
			list.byProject[project] = append(list.byProject[project], i)
		}
	}
	s.made = list
	return list
}

func (c *call) oldestSecrets(req ops.OldSecretsRequest) ([]ops.Record, error) {
	list, limit := c.listedSecrets(), pageSize(req.Limit)
	oldest := list.byAge
	if !c.Admin {
		var places []int
		for _, project := range c.projectsWith(model.Read) {
			own := list.byProject[project]
			places = append(places, own[:min(len(own), limit)]...)
		}
		slices.Sort(places)
		oldest = nil
		for _, i := range slices.Compact(places) {
			oldest = append(oldest, list.byAge[i])
		}
	}
	found := []ops.Record{}
	for _, at := range oldest[:min(len(oldest), limit)] {
		row, _ := store.Records().Find(c.view, at.Key()...)
		found = append(found, c.shownRow(row, at))
	}
	return found, nil
}
