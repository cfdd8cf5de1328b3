package values

import (
	"fmt"
	"slices"
	"strconv"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// archive adds a plain record to its history, and drops the oldest versions past the limit.
func (s *Service) archive(c *gate.Call, r *model.Record) {
	store.History().Put(c.Tx, r, append(r.Key(), fmt.Sprintf("%012d", r.Version))...)
	rows := slices.Collect(store.History().Scan(c.Tx.View, r.Key()...))
	// A removal is no version to go back to, so it must not push out the last one that is.
	keep := s.config.Limits.History
	if r.Deleted {
		keep++
	}
	for _, row := range rows[:max(0, len(rows)-keep)] {
		store.History().Delete(c.Tx, row.Key()...)
	}
}

// lastVersion looks in the history too, so that numbers go on after a removal.
func lastVersion(c *gate.Call, at model.Address, current *model.Record) int {
	if current != nil {
		return current.Version
	}
	for row := range store.History().Backward(c.View, at.Key()...) {
		version, _ := strconv.Atoi(row.Last())
		return version
	}
	return 0
}

// versions returns a record's versions, newest first.
func versions(c *gate.Call, at model.Address, current *model.Record) ([]*model.Record, error) {
	all, err := store.History().All(c.View, at.Key()...)
	if current != nil {
		all = append(all, current)
	}
	if err == nil && len(all) == 0 {
		err = noRecord(c, at)
	}
	slices.Reverse(all)
	return all, err
}

func (s *Service) history(c *gate.Call, req ops.Address) ([]ops.Record, error) {
	at, current, err := current(c, ops.RecordRequest{Address: req})
	if err != nil {
		return nil, err
	}
	all, err := versions(c, at, current)
	shown := make([]ops.Record, len(all))
	for i, r := range all {
		shown[i] = s.secrets.Show(r)
	}
	return shown, err
}

func (s *Service) rollback(c *gate.Call, req ops.RollbackRequest) (ops.Change, error) {
	at, current, err := current(c, req.RecordRequest)
	if err != nil {
		return ops.Change{}, err
	}
	if current != nil && current.Secret() {
		return ops.Change{}, notEditable(at)
	}
	all, err := versions(c, at, current)
	if err != nil {
		return ops.Change{}, err
	}
	i := slices.IndexFunc(all, func(r *model.Record) bool {
		return !r.Deleted && (r.Version == req.To || req.To == 0 && r != current)
	})
	if i < 0 {
		return ops.Change{}, errs.Errorf(errs.NotFound, "%s has no such version to go back to", at).
			WithCommand("see those that are kept with", "pillarctl history %s %s", errs.ShellWord(at.Name), ops.PlaceFlags(at))
	}
	r := *all[i]
	return s.save(c, &r, current, fmt.Sprintf("restored version %d of", r.Version))
}
