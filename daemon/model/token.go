package model

import "time"

// A Token lets a program call the HTTP API. Only the hash of its text is stored, as the row's key.
type Token struct {
	Stamp
	Name string `json:"name"`
	// It acts as an admin, or else as a member of the group Team.
	Admin    bool      `json:"admin,omitempty"`
	Team     string    `json:"team,omitempty"`
	ReadOnly bool      `json:"read_only,omitempty"`
	Expires  time.Time `json:"expires"`
}

// Role says in a few words what a token may do.
func (t *Token) Role() string {
	role := "team " + t.Team
	if t.Admin {
		role = "admin"
	}
	if t.ReadOnly {
		role += ", read-only"
	}
	return role
}
