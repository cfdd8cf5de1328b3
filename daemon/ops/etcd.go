package ops

import "time"

// Sharing is how a daemon stands with etcd, and with the other masters.
type Sharing struct {
	// State is one of InStep, Stale and Failing.
	State string `json:"state"`
	// Confirmed is when etcd last confirmed the replica.
	Confirmed time.Time `json:"confirmed,omitzero"`
	// StaleUntil is when Stale turns into Failing.
	StaleUntil   time.Time `json:"stale_until,omitzero"`
	StaleAnswers int64     `json:"stale_answers"`

	// The rest is for admins.
	Endpoints []string `json:"endpoints,omitempty"`
	// Writes counts those that the replica has, and Written is when the last was made.
	Writes      uint64    `json:"writes,omitempty"`
	Written     time.Time `json:"written,omitzero"`
	Masters     []Master  `json:"masters,omitempty"`
	TreesDiffer bool      `json:"trees_differ"`
}

// The states of Sharing.
const (
	InStep  = "in step"
	Stale   = "stale"
	Failing = "failing"
)

// A Master is one of the daemons that share the store.
type Master struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Self    bool      `json:"self"`
	Running bool      `json:"running"`
	Seen    time.Time `json:"seen"`
	// Tree is a digest of its pillar roots, or "none".
	Tree string `json:"tree,omitempty"`
}
