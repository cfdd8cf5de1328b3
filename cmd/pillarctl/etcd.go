package main

import (
	"cmp"
	"fmt"

	"pillard/daemon/ops"
)

// sharingRows is the part of status about etcd and the other masters.
func sharingRows(s *ops.Sharing) (rows [][]any) {
	if s == nil {
		return nil
	}
	state := s.State
	if s.State != ops.InStep && !s.Confirmed.IsZero() {
		state += ", last confirmed " + moment(s.Confirmed)
	}
	if s.State == ops.Stale {
		state += fmt.Sprintf("; the replica answers until %s", moment(s.StaleUntil))
	}
	rows = append(rows, []any{"etcd", state})
	if s.Writes > 0 {
		rows = append(rows, []any{"last write", fmt.Sprintf("number %d, at %s", s.Writes, moment(s.Written))})
	}
	for _, m := range s.Masters {
		about := "running"
		if m.Self {
			about = "this one"
		} else if !m.Running {
			about = "last seen " + moment(m.Seen)
		}
		rows = append(rows, []any{"master", fmt.Sprintf("%s (%s), version %s, tree %s", m.Name, about, m.Version, cmp.Or(m.Tree, "not read yet"))})
	}
	return rows
}
