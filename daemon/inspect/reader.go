// Package inspect shows people what minions get: one minion's pillar, where its values come
// from, and how a change would affect a fleet. The daemon and the offline commands both use
// it, so they give the same answers. It fetches no secret and checks no right.
package inspect

import (
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
)

// A Reader is the person who looks. The zero Reader is an admin.
type Reader struct {
	// Team is nil for an admin.
	Team Team
}

// A Team is a caller who sees only some projects, and no file's name.
type Team interface {
	May(right model.Right, projects ...string) bool
	Owners(target model.Target) []string
	Sees(target model.Target) bool
}

func (r Reader) admin() bool { return r.Team == nil }

func (r Reader) reads(project string) bool { return r.admin() || r.Team.May(model.Read, project) }

// Request returns a known minion's request. It hides from a team the values that other projects give its minions.
func (r Reader) Request(m *model.Minion, master model.Master) (pillar.Request, error) {
	req, err := pillar.RequestOf(m, master)
	req.Withhold = func(project string) bool { return !r.reads(project) }
	return req, err
}

// errors gives files and lines to admins. A team gets what its minions get.
func (r Reader) errors(base *sls.Result, outcome resolve.Outcome) []string {
	if r.admin() {
		return pillar.ErrorsInFull(base, outcome)
	}
	return outcome.Errors
}

const fileNeedsSalt = "a file needs Salt"

// whySalt says why a compile needs Salt.
func (r Reader) whySalt(base *sls.Result) string {
	if !r.admin() {
		return fileNeedsSalt
	}
	return pillar.HandBackPlaces(base)
}

// Paths rewrites the paths in a text for the reader. A nil Paths leaves them as they are.
type Paths func(text string) string

func (p Paths) one(text string) string {
	if p == nil {
		return text
	}
	return p(text)
}

func (p Paths) all(texts []string) (shown []string) {
	for _, text := range texts {
		shown = append(shown, p.one(text))
	}
	return shown
}
