package model

import (
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"pillard/saltbridge/value"
)

// MinionVariable stands for the minion's ID in a Record's Ref.
const MinionVariable = "{minion}"

// A Host is the machine that has a minion's ID. It outlasts the minion, so that the next
// machine with that ID gets other per-minion secrets. A minion without a row has the zero Host.
type Host struct {
	// Salt goes into each of its per-minion secrets, and is replaced when the ID passes to another machine.
	Salt string `json:"salt,omitempty"`
	// Rotated holds the last rotation of each secret that was rotated for this minion alone, by RotationKey.
	Rotated map[string]Rotation `json:"rotated,omitempty"`
	// Keys are the fingerprints of the keys that masters have accepted under the ID, the latest last.
	Keys []string `json:"keys,omitempty"`
	// Deleted is when the last master stopped accepting it, or zero if one does.
	Deleted time.Time `json:"deleted,omitzero"`
	// FormerSalt is kept if the key was only found missing, as on a master that is being restored.
	// It comes back into use if the latest key does.
	FormerSalt *string `json:"former_salt,omitempty"`
}

// A Rotation is a new value of a per-minion secret for one minion.
type Rotation struct {
	Salt string    `json:"salt"`
	Time time.Time `json:"time"`
}

// PerMinion reports whether each minion gets a value of its own from r.
func (r *Record) PerMinion() bool { return r.Seed != nil || strings.Contains(r.Ref, MinionVariable) }

// ForMinion returns the record that one minion gets of a PerMinion one. It is never stored.
func (r *Record) ForMinion(id string, host *Host) *Record {
	own := *r
	own.Seed, own.Origin = nil, r
	if r.Seed == nil {
		if id == "." || id == ".." || strings.ContainsAny(id, `/\%?#{}`) || strings.ContainsFunc(id, unicode.IsControl) {
			own.Ref, own.Unusable = "", fmt.Errorf("the secret %s can't be fetched: the minion's ID can't be part of a path", r.Address)
		} else {
			own.Ref = strings.ReplaceAll(r.Ref, MinionVariable, url.PathEscape(id))
		}
		return &own
	}
	rotation := host.Rotated[r.RotationKey()]
	if rotation.Time.After(r.Time) {
		own.Time = rotation.Time
	}
	seed, _ := value.Revealed(r.Seed.V).(string)
	if text, err := r.Recipe.Derive(seed, id, host.Salt, rotation.Salt); err == nil {
		own.Value.V = value.Conceal(text)
	} else {
		own.Unusable = fmt.Errorf("the secret %s can't be made: %w", r.Address, err)
	}
	return &own
}

// RotationKey names r in a Host's Rotated.
func (r *Record) RotationKey() string { return strings.Join(r.Key(), "\x00") }
