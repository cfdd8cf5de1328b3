package audit_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func TestAProjectFromAnEarlierReleaseInheritsNoEvents(t *testing.T) {
	r := apitest.New(t)
	r.Team("shop", "old*")
	apitest.Do(r, ops.Set, apitest.Plain(model.OnMinion("old1"), "a", "1"))
	apitest.Do(r, ops.ProjectRemove, ops.Removal{Name: "shop"})
	r.Team("shop", "new*")
	// That release stored no time of creation.
	err := r.Store.Update(t.Context(), func(tx *store.Tx) error {
		p, err := store.Projects().Get(tx.View, "shop")
		store.Projects().Put(tx, &model.Project{Name: p.Name, Match: p.Match, Teams: p.Teams}, p.Name)
		return err
	})
	events := apitest.DoAs(r, apitest.Member("shop"), ops.Audit, ops.AuditRequest{})
	if err != nil || len(events) != 2 || events[1].What != "created project shop, matching new*" {
		t.Errorf("the team sees %d events: %v", len(events), err)
	}
}
