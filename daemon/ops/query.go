package ops

import (
	"time"

	"pillard/daemon/model"
)

// The operations that answer questions about the whole fleet, or about a minion's past.
const (
	// Query groups the minions by the value that they have for a key.
	Query Op[QueryRequest, QueryResult] = "query"
	// Where finds what sets a key, or which minions get a file.
	Where Op[WhereRequest, Whereabouts] = "where"
	// Changes lists the changes to a minion's pillar, newest first.
	Changes Op[ChangesRequest, []PillarChange] = "changes"
)

// A QueryRequest asks about the known minions that the caller may see.
type QueryRequest struct {
	Key string `json:"key"`
	// Project, if set, narrows it to that project's minions.
	Project string `json:"project,omitempty"`
}

// A QueryResult has the most common value first. All secrets count as one value.
type QueryResult struct {
	Values []QueryValue `json:"values"`
	// Missing names the minions that lack the key.
	Missing []string `json:"missing"`
	// Unknown groups the minions whose value may be another, because of errors or of a part that only Salt can render.
	Unknown []Unplanned `json:"unknown"`
}

// A QueryValue is one value, with the minions that have it.
type QueryValue struct {
	Value   Value    `json:"value"`
	Minions []string `json:"minions"`
}

// A WhereRequest asks about the known minions that the caller may see.
type WhereRequest struct {
	// Name is a key, the end of a file's path, or an SLS name as in a top file.
	Name    string `json:"name"`
	Project string `json:"project,omitempty"`
}

// Whereabouts has Files if the name was a file's, and else Setters.
type Whereabouts struct {
	Files   []FileUse `json:"files,omitempty"`
	Setters []Setter  `json:"setters,omitempty"`
	// Dependents are the keys that salt['pillard.ref'] makes from the key.
	Dependents []Dependent `json:"dependents,omitempty"`
	// Unknown groups the minions for which the answer may lack something.
	Unknown []Unplanned `json:"unknown,omitempty"`
}

// A FileUse is a file, with the minions whose pillar is rendered from it.
type FileUse struct {
	File    string   `json:"file"`
	Minions []string `json:"minions"`
}

// A Setter is one place that gives a key a value.
type Setter struct {
	// Key is the one that was asked for, or one inside or around it.
	Key   string `json:"key"`
	Layer string `json:"layer"`
	// Source says in a few words where the value is: a file and line, or a stored record.
	Source string   `json:"source"`
	File   string   `json:"file,omitempty"`
	Line   int      `json:"line,omitempty"`
	Record *Address `json:"record,omitempty"`
	// Reaches counts the minions that it applies to, and Wins those that get its value.
	Reaches int `json:"reaches"`
	Wins    int `json:"wins"`
}

// A Dependent is a key that is made from another.
type Dependent struct {
	Key  string `json:"key"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// A ChangesRequest asks how one minion's pillar has changed.
type ChangesRequest struct {
	Minion string    `json:"minion"`
	Since  time.Time `json:"since,omitzero"`
	Limit  int       `json:"limit,omitempty"`
}

// A PillarChange is the difference between two pillars that a minion was sent. It holds no value.
type PillarChange struct {
	Time time.Time `json:"time"`
	// Pending says that the minion has yet to ask: this is what it would get now.
	Pending bool `json:"pending,omitempty"`
	// Keys is empty if the earlier pillar is not known. More counts those that are left out.
	Keys []model.KeyChange `json:"keys"`
	More int               `json:"more,omitempty"`
}
