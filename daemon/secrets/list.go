package secrets

import (
	"slices"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// listedSecrets holds no value. It leaves out references, which are rotated at
// their source, and tasks' secrets, which end with them.
type listedSecrets struct {
	// byAge has the oldest first, and byProject gives places in it.
	byAge     []model.Address
	byProject map[string][]int
	ephemeral []*model.Record
}

func (k *Keeper) listedSecrets(c *gate.Call) *listedSecrets {
	// The list holds until a record or its owners change.
	serials := store.SerialsOf(c.View, store.Records(), store.Projects(), store.Sets(), store.Templates())
	return k.secretList.Get(serials, func() *listedSecrets { return listSecrets(c) })
}

func listSecrets(c *gate.Call) *listedSecrets {
	records, _ := secretRecords(c.View)
	records = slices.DeleteFunc(records, func(r *model.Record) bool { return r.Ref != "" || r.Target.Kind == model.KindTask })
	slices.SortFunc(records, func(a, b *model.Record) int { return a.Time.Compare(b.Time) })
	list := &listedSecrets{byAge: make([]model.Address, len(records)), byProject: map[string][]int{}}
	for i, r := range records {
		if list.byAge[i] = r.Address; r.Ephemeral != nil {
			list.ephemeral = append(list.ephemeral, r)
		}
		for _, project := range c.Owners(r.Target) {
			list.byProject[project] = append(list.byProject[project], i)
		}
	}
	return list
}

func (k *Keeper) oldestSecrets(c *gate.Call, req ops.OldSecretsRequest) ([]ops.Record, error) {
	list, limit := k.listedSecrets(c), ops.PageSize(req.Limit)
	oldest := list.byAge
	if !c.Admin {
		var places []int
		for _, project := range c.ProjectsWith(model.Read) {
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
		row, _ := store.Records().Find(c.View, at.Key()...)
		found = append(found, k.ShowRow(row, at))
	}
	return found, nil
}

// Warnings names the secrets whose minions get errors.
func (k *Keeper) Warnings(c *gate.Call) (warnings []string) {
	for _, r := range k.listedSecrets(c).ephemeral {
		if k.Lost(r) {
			warnings = append(warnings, k.LostError(r).Error())
		}
	}
	return errs.FirstFew(append(warnings, k.refs.Failures()...))
}

// secretRecords opens every record that is a secret, and names those that can't be opened.
func secretRecords(view *store.View) (records []*model.Record, damaged []string) {
	for row := range store.Records().Scan(view) {
		if !row.Secret() {
			continue
		}
		if r, err := row.Open(); err == nil {
			records = append(records, r)
		} else {
			damaged = append(damaged, err.Error())
		}
	}
	return records, damaged
}
