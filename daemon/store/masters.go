package store

import (
	"context"
	"time"

	"pillard/daemon/model"
)

// forgetPeers is how long a stopped daemon stays listed.
const forgetPeers = 7 * 24 * time.Hour

// peerDue reports whether this daemon's Peer in v is missing, different or old.
func (r *replica) peerDue(v *View) bool {
	self := *r.self.Load()
	stored, _ := Peers().Get(v, r.id)
	if stored == nil {
		return true
	}
	self.Seen = stored.Seen
	return self != *stored || time.Since(stored.Seen).Abs() > model.PeerPulse
}

// announce writes this daemon's Peer in a transaction of its own, if that is due.
func (r *replica) announce(ctx context.Context) error {
	if !r.peerDue(r.store.Last()) {
		return nil
	}
	return r.update(ctx, false, func(tx *Tx) error {
		r.writePeer(tx)
		return nil
	})
}

// writePeer adds this daemon's Peer to tx, if that is due, and removes those of daemons that are gone.
func (r *replica) writePeer(tx *Tx) {
	if !r.peerDue(tx.View) {
		return
	}
	self := *r.self.Load()
	for row := range Peers().Scan(tx.Before) {
		// A master that has recreated its replica has left a row under the old ID.
		if peer, err := row.Open(); err != nil || time.Since(peer.Seen) > forgetPeers || peer.Name == self.Name && !peer.Running() {
			Peers().Delete(tx, row.Last())
		}
	}
	self.Seen = time.Now()
	Peers().Put(tx, &self, r.id)
}

// SetTree publishes a digest of this master's pillar roots to the others. Calls must not overlap with each other or Close.
func (s *Store) SetTree(digest string) {
	self := *s.replica.self.Load()
	self.Tree = digest
	s.replica.self.Store(&self)
}

// A ReplicaStatus says how a replica stands with etcd.
type ReplicaStatus struct {
	// ID is this daemon's key in Peers, and Self is its row there, perhaps not yet written.
	ID   string
	Self model.Peer
	// Writes counts those that the replica has, and Written is when the last was made.
	Writes  uint64
	Written time.Time
	// Confirmed is when etcd last confirmed the replica, and Failure why it does not now.
	Confirmed time.Time
	Failure   error
	// Stale says that reads go ahead in spite of Failure.
	Stale bool
	// These count since the start.
	Checks, StaleAnswers int64
	Warnings             []Warning
}

// ReplicaStatus returns at once, and nil without etcd.
func (s *Store) ReplicaStatus() *ReplicaStatus {
	r := s.replica
	if r == nil {
		return nil
	}
	head := r.head.Load()
	state := &ReplicaStatus{ID: r.id, Self: *r.self.Load(), Writes: head.Seq, Written: head.Time}
	state.Warnings = r.warnings.list()
	c := &r.checks
	c.mu.Lock()
	defer c.mu.Unlock()
	state.Confirmed, state.Failure, state.Stale, state.Checks, state.StaleAnswers = c.confirmed, c.failed, r.stale(), c.count, c.staleAnswers
	return state
}

// Unconfirmed says why etcd did not confirm the replica at the last check. It is nil without etcd.
func (s *Store) Unconfirmed() error {
	if replica := s.ReplicaStatus(); replica != nil {
		return replica.Failure
	}
	return nil
}
