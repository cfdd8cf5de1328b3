package model

import "time"

// A Peer is what one of the daemons that share a store last said of itself.
type Peer struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Seen    time.Time `json:"seen"`
	// Mailbox is where a rotation hands over its key. It is empty once the daemon has stopped.
	Mailbox string `json:"mailbox,omitempty"`
	// FixedKey says that the daemon can't write its key file.
	FixedKey bool `json:"fixed_key,omitempty"`
	// Tree is a digest of the pillar roots, or empty until the daemon has read them.
	Tree string `json:"tree,omitempty"`
}

// PeerPulse is how often a running daemon renews its Peer.
const PeerPulse = time.Minute

// Running reports whether the daemon has been heard from lately, and has not stopped.
func (p *Peer) Running() bool { return p.Mailbox != "" && time.Since(p.Seen) < 3*PeerPulse }
