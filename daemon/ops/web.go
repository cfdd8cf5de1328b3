package ops

import (
	"time"

	"pillard/daemon/model"
)

// The operations on logins to the web interface, and those that only its pages need.
const (
	LoginLink Op[None, Link]              = "login.link"
	LoginList Op[None, []Login]           = "login.list"
	LoginEnd  Op[LoginEndRequest, Change] = "login.end"

	Rights     Op[RightsRequest, Allowed]         = "rights"
	MinionIDs  Op[MinionIDsRequest, MinionIDPage] = "minions.ids"
	VarsetFind Op[FindRequest, SetPage]           = "varset.find"
	VarsetGet  Op[Named, SetView]                 = "varset.get"
	OldSecrets Op[OldSecretsRequest, []Record]    = "secrets.oldest"
)

// A Link logs one browser in, once, as the caller.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// Host is the machine whose loopback Port is open.
	Host string `json:"host"`
	Port int    `json:"port"`
}

// A Login is one browser's stay. Its ID names it, and opens nothing.
type Login struct {
	ID    string `json:"id"`
	Who   string `json:"who"`
	Admin bool   `json:"admin"`
	// Way is link or openid.
	Way     string    `json:"way"`
	Started time.Time `json:"started"`
	Used    time.Time `json:"used"`
	// Expires is when it ends, even if it is in use.
	Expires time.Time `json:"expires"`
}

// A LoginEndRequest ends logins and unused links. Without a field, it ends the caller's own.
type LoginEndRequest struct {
	// Name is a login's ID, or whose logins to end.
	Name string `json:"name,omitempty"`
	// All takes in all that the caller can list.
	All bool `json:"all,omitempty"`
}

// A RightsRequest asks what a page should offer.
type RightsRequest struct {
	Targets []model.Target `json:"targets,omitempty"`
	Groups  []string       `json:"groups,omitempty"`
}

// Allowed says where the caller may write.
type Allowed struct {
	// Targets are those of the request whose records the caller may change.
	Targets []model.Target `json:"targets"`
	// Projects are those in which it may write.
	Projects []string `json:"projects"`
	// RunsIn are the projects in which it may run tasks.
	RunsIn []string `json:"runs_in,omitempty"`
	// AdminOnly are the records of Targets that it may not change, nor attach or delete with their set.
	AdminOnly []Address `json:"admin_only,omitempty"`
	// Readable are the targets of the request that it may read.
	Readable []model.Target `json:"readable,omitempty"`
	// UnknownGroups tells an admin which groups of the request no caller can be in.
	UnknownGroups []string `json:"unknown_groups,omitempty"`
}

// A MinionIDsRequest asks for the known minions that the caller may see. Empty fields don't filter.
type MinionIDsRequest struct {
	Window
	// Search is a part of the ID, in any letter case.
	Search  string `json:"search,omitempty"`
	Project string `json:"project,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// A MinionIDPage is a run of IDs in order.
type MinionIDPage struct {
	IDs   []string `json:"ids"`
	Total int      `json:"total,omitempty"`
}

// A FindRequest asks for one page of the things that the caller may see. Empty fields don't filter.
type FindRequest struct {
	Window
	// Search is a part of the name, in any letter case.
	Search string `json:"search,omitempty"`
	// Project is the owner.
	Project string `json:"project,omitempty"`
	// From is the Next of the page before.
	From  string `json:"from,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// A SetPage is a run of sets by name. Next is empty on the last page.
type SetPage struct {
	Sets  []SetView `json:"sets"`
	Total int       `json:"total,omitempty"`
	Next  string    `json:"next,omitempty"`
}

// An OldSecretsRequest asks for the stored secrets that have gone longest without a rotation.
type OldSecretsRequest struct {
	Limit int `json:"limit,omitempty"`
}
