package api

import (
	"fmt"
	"slices"
	"strconv"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *API) historyOps() {
	read(a, ops.History, readsPlace, (*call).history)
	write(a, ops.Rollback, writesPlace, (*call).rollback)
}

// archive adds a plain record to its history, and drops the oldest versions past the limit.
func (c *call) archive(r *model.Record) {
	store.History().Put(c.tx, r, append(r.Key(), fmt.Sprintf("%012d", r.Version))...)
	rows := slices.Collect(store.History().Scan(c.tx.View, r.Key()...))
	// A removal is no version to go back to, so it must not push out the last one that is.
	keep := c.config.Limits.History
	if r.Deleted {
		keep++
	}
	for _, row := range rows[:max(0, len(rows)-keep)] {
		store.History().Delete(c.tx, row.Key()...)
	}
}

// lastVersion looks in the history too, so that numbers go on after a removal.
func (c *call) lastVersion(at model.Address, current *model.Record) int {
	if current != nil {
		return current.Version
	}
	for row := range store.History().Backward(c.view, at.Key()...) {
		version, _ := strconv.Atoi(row.Last())
		return version
	}
	return 0
}

// versions returns a record's versions, newest first.
func (c *call) versions(at model.Address, current *model.Record) ([]*model.Record, error) {
	all, err := store.History().All(c.view, at.Key()...)
	if current != nil {
		all = append(all, current)
	}
	if err == nil && len(all) == 0 {
		err = c.noRecord(at)
	}
	slices.Reverse(all)
	return all, err
}

func (c *call) history(req ops.Address) ([]ops.Record, error) {
	at, current, err := c.current(ops.RecordRequest{Address: req})
	if err != nil {
		return nil, err
	}
	all, err := c.versions(at, current)
	shown := make([]ops.Record, len(all))
	for i, r := range all {
		shown[i] = c.shownRecord(r)
	}
	return shown, err
}

func (c *call) rollback(req ops.RollbackRequest) (ops.Change, error) {
	at, current, err := c.current(req.RecordRequest)
	if err != nil {
		return ops.Change{}, err
	}
	if current != nil && current.Secret() {
		return ops.Change{}, notEditable(at)
	}
	all, err := c.versions(at, current)
	if err != nil {
		return ops.Change{}, err
	}
	i := slices.IndexFunc(all, func(r *model.Record) bool {
		return !r.Deleted && (r.Version == req.To || req.To == 0 && r != current)
	})
	if i < 0 {
		return ops.Change{}, errs.Errorf(errs.NotFound, "%s has no such version to go back to", at).
			WithCommand("see those that are kept with", "pillarctl history %s %s", errs.ShellWord(at.Name), placeFlags(at))
	}
	r := *all[i]
	return c.save(&r, current, fmt.Sprintf("restored version %d of", r.Version))
}
