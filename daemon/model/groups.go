package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pillard/saltbridge/py/pyre"
)

// A Right is what a team may do in a project. Any right includes Read.
type Right string

// The rights.
const (
	Read  Right = "read"
	Write Right = "write"
	Run   Right = "run"
)

// A Project is a named list of minion ID globs.
type Project struct {
	Stamp
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Match       []string `json:"match"`
	// Created is zero for a project from before it was recorded. Its teams see no older audit event.
	Created time.Time `json:"created,omitzero"`
	// Teams gives the rights of each group.
	Teams map[string][]Right `json:"teams,omitempty"`
}

// Matches reports whether a minion is in p.
func (p *Project) Matches(minion string) bool {
	return slices.ContainsFunc(p.Match, func(glob string) bool {
		// The text before the first wildcard rules most minions out cheaply.
		if !strings.HasPrefix(minion, glob[:strings.IndexAny(glob+"*", "*?[")]) {
			return false
		}
		matches, _ := pyre.Fnmatch(minion, glob) // a glob is checked when it is written
		return matches
	})
}

// Grants reports whether one of groups has a right in p.
func (p *Project) Grants(groups []string, right Right) bool {
	return slices.ContainsFunc(groups, func(group string) bool {
		rights := p.Teams[group]
		return slices.Contains(rights, right) || right == Read && len(rights) > 0
	})
}

// A Reach is a choice of minions.
type Reach struct {
	All      bool     `json:"all,omitempty"`
	Projects []string `json:"projects,omitempty"`
	Minions  []string `json:"minions,omitempty"`
}

// Empty reports whether r names no one.
func (r Reach) Empty() bool { return !r.All && len(r.Projects)+len(r.Minions) == 0 }

// Without returns the part of r that other does not name.
func (r Reach) Without(other Reach) Reach {
	without := func(names, others []string) []string {
		others = SortedSet(others)
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, found := slices.BinarySearch(others, name)
			return found
		})
	}
	return Reach{All: r.All && !other.All, Projects: without(r.Projects, other.Projects), Minions: without(r.Minions, other.Minions)}
}

func (r Reach) String() string {
	var parts []string
	if r.All {
		parts = append(parts, "all minions")
	}
	for _, project := range r.Projects {
		parts = append(parts, "project "+project)
	}
	for _, minion := range r.Minions {
		parts = append(parts, "minion "+minion)
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// A Set is a named group of records that is attached to minions.
type Set struct {
	Stamp
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Project owns the set. Without one, the organisation does.
	Project  string `json:"project,omitempty"`
	Priority bool   `json:"priority,omitempty"`
	Attached Reach  `json:"attached"`
}

// A Declaration says what a key must be, for a project or for everyone.
type Declaration struct {
	Stamp
	Name        string `json:"name"`
	Project     string `json:"project,omitempty"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
	Default     *Held  `json:"default,omitempty"`
	// Schema is a JSON Schema, as JSON.
	Schema string `json:"schema,omitempty"`
}

// Reach returns the minions that d covers.
func (d *Declaration) Reach() Reach {
	if d.Project == "" {
		return Reach{All: true}
	}
	return Reach{Projects: []string{d.Project}}
}
