package model

import "time"

// A PillarChange says how the pillar of some minions differed from the one that they were sent before.
type PillarChange struct {
	// Minions gives the time at which each was sent the new pillar.
	Minions map[string]time.Time `json:"minions"`
	Keys    []KeyChange          `json:"keys"`
	// More counts the keys that are left out.
	More int `json:"more,omitempty"`
}

// How a key has changed.
const (
	KeyAdded   = "added"
	KeyChanged = "changed"
	KeyRemoved = "removed"
)

// A KeyChange names a key that changed, and the cause. It holds no value.
type KeyChange struct {
	Key string `json:"key"`
	How string `json:"how"`
	// Source is a file and line, with its commit if it is from git, or a stored record.
	Source string `json:"source"`
	// Target is the record's, and Project the owner of a declaration.
	Target  Target `json:"target,omitzero"`
	Project string `json:"project,omitempty"`
	// Written says who wrote or removed the record, and when.
	Written *Stamp `json:"written,omitempty"`
}

// A LastPillar stands for the last pillar that any master sent a minion.
type LastPillar struct {
	Digest []byte    `json:"digest"`
	Env    string    `json:"env,omitempty"`
	Time   time.Time `json:"time"`
}
