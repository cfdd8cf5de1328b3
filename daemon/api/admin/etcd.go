package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/stats"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *Service) sharingGauges() {
	if a.config.Etcd == nil {
		return
	}
	gauge := func(name, help string, of func(*ops.Sharing) float64) {
		a.stats.Gauge("etcd_"+name, help, func() float64 { return of(a.sharing(a.store.ReplicaStatus())) })
	}
	gauge("up", "1 if etcd confirmed the replica at the last check.", func(s *ops.Sharing) float64 { return stats.OneIf(s.State == ops.InStep) })
	gauge("stale", "1 while the replica answers without etcd, as stale_for allows.", func(s *ops.Sharing) float64 { return stats.OneIf(s.State == ops.Stale) })
	gauge("confirmed_time_seconds", "When etcd last confirmed the replica, in Unix time.", func(s *ops.Sharing) float64 { return float64(max(s.Confirmed.Unix(), 0)) })
	gauge("writes", "Writes that the replica has, by all masters.", func(s *ops.Sharing) float64 { return float64(s.Writes) })
	gauge("trees_differ", "1 if running masters have different pillar trees.", func(s *ops.Sharing) float64 { return stats.OneIf(s.TreesDiffer) })
	a.stats.Counter("etcd_checks_total", "Times that etcd was asked to confirm the replica.", func() float64 { return float64(a.store.ReplicaStatus().Checks) })
	a.stats.Counter("etcd_stale_reads_total", "Reads that went without etcd.", func() float64 { return float64(a.store.ReplicaStatus().StaleAnswers) })
}

func (a *Service) sharing(replica *store.ReplicaStatus) *ops.Sharing {
	s := &ops.Sharing{
		State: ops.InStep, Confirmed: replica.Confirmed, StaleAnswers: replica.StaleAnswers,
		Endpoints: a.config.Etcd.Endpoints, Writes: replica.Writes, Written: replica.Written,
	}
	if replica.Stale {
		s.State, s.StaleUntil = ops.Stale, replica.Confirmed.Add(a.config.Etcd.StaleFor)
	} else if replica.Failure != nil {
		s.State = ops.Failing
	}
	self := replica.Self
	s.Masters = []ops.Master{{Name: self.Name, Version: self.Version, Self: true, Running: true, Seen: time.Now(), Tree: self.Tree}}
	for row := range store.Peers().Scan(a.store.Last()) {
		if p, err := row.Open(); err == nil && row.Last() != replica.ID {
			s.Masters = append(s.Masters, ops.Master{Name: p.Name, Version: p.Version, Running: p.Running(), Seen: p.Seen, Tree: p.Tree})
		}
	}
	slices.SortFunc(s.Masters, func(a, b ops.Master) int { return cmp.Compare(a.Name, b.Name) })
	s.TreesDiffer = len(otherTrees(s.Masters, self.Tree)) > 0
	return s
}

// otherTrees passes over a master that has only just started, and has no digest yet.
func otherTrees(masters []ops.Master, own string) (names []string) {
	for _, m := range masters {
		if m.Running && m.Tree != own && m.Tree != "" && own != "" {
			names = append(names, m.Name)
		}
	}
	return names
}

func (a *Service) showSharing(c *gate.Call, state *ops.State) {
	if a.config.Etcd == nil {
		return
	}
	var found findings
	s := a.diagnoseSharing(&found)
	if state.Etcd = s; !c.Admin {
		s.Endpoints, s.Writes, s.Written, s.Masters = nil, 0, time.Time{}, nil
		return
	}
	for _, f := range found {
		state.Warnings = append(state.Warnings, f.Problem+"; "+f.Fix)
	}
}

// diagnoseSharing also returns the state that it judged.
func (a *Service) diagnoseSharing(found *findings) *ops.Sharing {
	if a.config.Etcd == nil {
		return nil
	}
	a.DigestTree()
	replica := a.store.ReplicaStatus()
	s := a.sharing(replica)
	if replica.Failure != nil {
		effect := "minions get _errors"
		if replica.Stale {
			effect = "answers may be stale"
		}
		failure := errs.From(replica.Failure)
		found.add(ops.CheckEtcd, cmp.Or(failure.Hint, "see the daemon's log"), "writes are refused and %s, because %s", effect, failure.Message)
	}
	if s.TreesDiffer {
		found.add(ops.CheckEtcd, "give all masters the same files", "the pillar tree here differs from that of %s, so a minion's pillar depends on the master that it asks",
			strings.Join(otherTrees(s.Masters, replica.Self.Tree), ", "))
	}
	for _, w := range replica.Warnings {
		found.add(ops.CheckEtcd, w.Fix, "%s", w.Problem)
	}
	return s
}
