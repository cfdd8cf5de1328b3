package model

import "time"

// A Minion is what a minion last said of itself.
type Minion struct {
	ID string `json:"id"`
	// Grains is a msgpack map.
	Grains []byte `json:"grains"`
	// Env is its pillarenv, if it names one.
	Env string `json:"env,omitempty"`
	// Skeleton is a msgpack map with the keys of the pillar that Salt had before
	// it asked pillard. The values are left out, since Salt may have decrypted them.
	Skeleton []byte `json:"outline,omitempty"`
}

// Master is what the Salt master last said of itself.
type Master struct {
	// Options is a msgpack map, as the shim sends it.
	Options []byte `json:"options"`
	// FilesLast says that SLS files see other ext_pillars' values (ext_pillar_first).
	FilesLast bool `json:"files_last,omitempty"`
}

// The kinds of Event. Each kind is kept within its own bound, so that a flood
// of one can't push out another.
const (
	EventChange   = "change"
	EventRefusal  = "refusal"
	EventDelivery = "delivery"
)

// An Event is one entry of the audit trail. It holds no value.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// Host is where the daemon ran.
	Host string `json:"host"`
	Who  string `json:"who"`
	Op   string `json:"op"`
	What string `json:"what"`
	// Target is what the event is about, if anything.
	Target Target `json:"target,omitzero"`
	// Names lists the keys that were changed, or the secrets that were sent.
	Names []string `json:"names,omitempty"`
	// Sets, if any secret that was sent came from a set, has that set or "" for each of Names.
	Sets []string `json:"sets,omitempty"`
	// Minions are those that a change names beside Target, up to MaxEventMinions.
	Minions []string `json:"minions,omitempty"`
	// Projects are those whose teams may see the event.
	Projects []string `json:"projects,omitempty"`
	// Count is how many alike events this one stands for, if more than one.
	Count int `json:"count,omitempty"`
}

// MaxEventMinions bounds an Event's Minions, so that one run on a large fleet does not push out other events.
const MaxEventMinions = 1000

// AboutMinions sets Minions.
func (e *Event) AboutMinions(ids []string) { e.Minions = ids[:min(len(ids), MaxEventMinions)] }

// Sent returns the names of the secrets that were sent, each with its set if it came from one.
func (e *Event) Sent() []string {
	sent := append([]string{}, e.Names...)
	for i, set := range e.Sets {
		if set != "" {
			sent[i] += " (set " + set + ")"
		}
	}
	return sent
}
