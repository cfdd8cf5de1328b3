package api

import (
	"fmt"

	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) checkOps() {
	read(a, ops.Check, admins, (*call).checkStore)
	write(a, ops.RemoveDamaged, admins, (*call).removeDamaged)
	a.stats.Gauge("damaged_rows", "Rows that did not open at the start, or at the last check or backup.", func() float64 { return float64(a.damaged.Load()) })
}

func (a *API) findDamage(view *store.View) []string {
	names := view.Damaged()
	a.damaged.Store(int64(len(names)))
	return names
}

// reportDamage finds what no request might, such as a row whose name was damaged.
func (a *API) reportDamage() {
	if names := a.findDamage(a.store.Last()); len(names) > 0 {
		a.log.Error("the store has damaged rows; run pillarctl check", "rows", len(names), "first", names[0])
	}
}

func (c *call) checkStore(ops.None) (ops.CheckReport, error) {
	if err := c.store.CheckEtcd(c.ctx); err != nil {
		return ops.CheckReport{}, err
	}
	return ops.CheckReport{
		Rows: c.view.Len(), Records: store.Records().Stats(c.view).Rows,
		Damaged: c.findDamage(c.view), File: append([]string{}, c.store.CheckFile()...),
	}, nil
}

func (c *call) removeDamaged(ops.Write) (ops.Change, error) {
	names := c.tx.RemoveDamaged()
	c.event.Names = names
	c.committed = append(c.committed, func() { c.damaged.Store(0) })
	return ops.Change{Summary: fmt.Sprintf("removed %d damaged rows", len(names)), Notes: names}, nil
}
