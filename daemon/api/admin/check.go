package admin

import (
	"fmt"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *Service) findDamage(view *store.View) []string {
	names := view.Damaged()
	a.damaged.Store(int64(len(names)))
	return names
}

// ReportDamage logs the damaged rows, which no request might find.
func (a *Service) ReportDamage() {
	if names := a.findDamage(a.store.Last()); len(names) > 0 {
		a.log.Error("the store has damaged rows; run pillarctl check", "rows", len(names), "first", names[0])
	}
}

func (a *Service) checkStore(c *gate.Call, _ ops.None) (ops.CheckReport, error) {
	if err := a.store.CheckEtcd(c.Ctx); err != nil {
		return ops.CheckReport{}, err
	}
	return ops.CheckReport{
		Rows: c.View.Len(), Records: store.Records().Stats(c.View).Rows,
		Damaged: a.findDamage(c.View), File: append([]string{}, a.store.CheckFile()...), Repaired: a.store.Repairs,
	}, nil
}

func (a *Service) removeDamaged(c *gate.Call, _ ops.Write) (ops.Change, error) {
	names := c.Tx.RemoveDamaged()
	c.Event.Names = names
	c.AfterCommit(func() { a.damaged.Store(0) })
	return ops.Change{Summary: fmt.Sprintf("removed %d damaged rows", len(names)), Notes: names}, nil
}
