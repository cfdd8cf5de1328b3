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

// A secretList remembers which records are secrets, until one changes. It holds no value.
type secretList struct {
	mu     sync.Mutex
	serial uint64
	// byAge has the oldest first, and leaves out references, which are rotated at their source.
	byAge     []model.Address
	ephemeral []*model.Record
}

// of leaves out tasks' secrets, which end with them.
func (s *secretList) of(view *store.View) (byAge []model.Address, ephemeral []*model.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if serial := store.Records().Stats(view).Serial; serial != s.serial {
		records, _ := secretRecords(view)
		records = slices.DeleteFunc(records, func(r *model.Record) bool { return r.Ref != "" || r.Target.Kind == model.KindTask })
		s.serial, s.byAge, s.ephemeral = serial, make([]model.Address, len(records)), nil
		slices.SortFunc(records, func(a, b *model.Record) int { return a.Time.Compare(b.Time) })
		for i, r := range records {
			if s.byAge[i] = r.Address; r.Ephemeral != nil {
				s.ephemeral = append(s.ephemeral, r)
			}
		}
	}
	return s.byAge, s.ephemeral
}

func (c *call) oldestSecrets(req ops.OldSecretsRequest) ([]ops.Record, error) {
	byAge, _ := c.sieves.secrets.of(c.view)
	found := []ops.Record{}
	for _, at := range byAge {
		if len(found) == pageSize(req.Limit) {
			break
		}
		if c.may(model.Read, c.owners(at.Target)...) {
			row, _ := store.Records().Find(c.view, at.Key()...)
			found = append(found, c.shownRow(row, at))
		}
	}
	return found, nil
}
