package ops

import "time"

// The operations on the pillars that minions hold.
const (
	Minions Op[MinionsRequest, MinionPage] = "minions"
	Refresh Op[RefreshRequest, Refreshed]  = "refresh"
)

// The states of a Minion.
const (
	// MinionCurrent holds the pillar that it would get now.
	MinionCurrent = "current"
	MinionBehind  = "behind"
	// MinionErrors would get _errors.
	MinionErrors = "errors"
	// MinionUnknown has not been seen to take a pillar, or only Salt can tell what it would get.
	MinionUnknown = "unknown"
)

// MinionStates lists the states.
func MinionStates() []string {
	return []string{MinionCurrent, MinionBehind, MinionErrors, MinionUnknown}
}

// A MinionsRequest asks for one page of the minions that the caller may see. Empty fields don't filter.
type MinionsRequest struct {
	Window
	// ID asks for that one minion. No other is judged, so the Counts are of it alone.
	ID      string   `json:"id,omitempty"`
	States  []string `json:"states,omitempty"`
	Project string   `json:"project,omitempty"`
	// Search is a part of the ID, in any letter case.
	Search string `json:"search,omitempty"`
	// From is the Next of the page before.
	From  string `json:"from,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// A MinionPage is a run of minions by ID.
type MinionPage struct {
	Minions []Minion `json:"minions"`
	Next    string   `json:"next,omitempty"`
	// Total counts all that the request matches, if it asks for that.
	Total int `json:"total,omitempty"`
	// Counts gives, for each state, how many of all the minions that the caller may see are in it.
	Counts map[string]int `json:"counts"`
	// Engine says that the master's engine is connected.
	Engine bool `json:"engine"`
}

// A Minion is one minion's state.
type Minion struct {
	ID       string   `json:"id"`
	State    string   `json:"state"`
	Projects []string `json:"projects"`
	Env      string   `json:"env,omitempty"`
	// Since is when it took the pillar that it holds, if that is known.
	Since time.Time `json:"since,omitzero"`
	// Errors begin with a file and line, for an admin and where there is one.
	Errors []string `json:"errors,omitempty"`
	// NeedsSalt tells an admin where and why only Salt can say what the minion would get now.
	NeedsSalt string `json:"needs_salt,omitempty"`
}

// A RefreshRequest refreshes those of Minions, of Project or of all that may be behind.
type RefreshRequest struct {
	Write
	Minions []string `json:"minions,omitempty"`
	Project string   `json:"project,omitempty"`
	// Force refreshes the current ones too.
	Force bool `json:"force,omitempty"`
}

// Refreshed says what became of each minion.
type Refreshed struct {
	// Refreshed took their pillar or, in a dry run, would be told to.
	Refreshed []string `json:"refreshed"`
	// NoAnswer were told to, and did not.
	NoAnswer []string `json:"no_answer"`
	// Errors were left alone.
	Errors  []Minion `json:"errors"`
	Current int      `json:"current"`
}

// MinionsExport sends the fleet file for the offline commands, as notes of bytes.
const MinionsExport Op[None, FleetSummary] = "minions.export"

// A FleetSummary says what a fleet file holds.
type FleetSummary struct {
	Minions int `json:"minions"`
	Records int `json:"records"`
	// Masked names the grains, options and plain values that held a known secret, and have a mask in its place.
	Masked []string `json:"masked,omitempty"`
}
