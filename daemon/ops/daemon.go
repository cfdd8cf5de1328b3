package ops

import (
	"time"

	"pillard/daemon/model"
	"pillard/daemon/remotes"
)

// The operations on the daemon as a whole.
const (
	Status    Op[None, State]                  = "status"
	KeyRotate Op[None, Change]                 = "key.rotate"
	Audit     Op[AuditRequest, []*model.Event] = "audit"
)

// State is the daemon's health and size.
type State struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Requests counts the master's requests since the start, Failed those that
	// gave _errors, and HandedBack the pieces of work that Salt was asked to do.
	Requests   int64 `json:"requests"`
	Failed     int64 `json:"failed"`
	HandedBack int64 `json:"handed_back"`
	// Renders says that the daemon has pillar_roots.
	Renders bool `json:"renders"`
	// Plain says why the master's last request came by the plain, slower path, if it did.
	Plain string `json:"plain,omitempty"`
	// Engine says that the Salt master's engine is connected.
	Engine bool `json:"engine"`
	// UID is the user that the daemon runs as.
	UID int `json:"uid"`
	// Caller is whom the daemon takes the caller for.
	Caller string `json:"caller"`
	Admin  bool   `json:"admin"`

	// Etcd is there if the config has etcd.
	Etcd *Sharing `json:"etcd,omitempty"`

	// The rest is for admins.
	Roots []Root           `json:"pillar_roots,omitempty"`
	Git   []remotes.Remote `json:"git,omitempty"`
	// ConfigFile is where the config was read from, and MasterUser its key master_user.
	ConfigFile string   `json:"config_file,omitempty"`
	MasterUser string   `json:"master_user,omitempty"`
	Records    int      `json:"records"`
	Minions    int      `json:"minions"`
	Key        string   `json:"key,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// A Root is one entry of pillar_roots.
type Root struct {
	Env   string   `json:"env"`
	Paths []string `json:"paths"`
}

// An AuditRequest asks for the newest events that the caller may see. Empty fields don't filter.
type AuditRequest struct {
	Kind   string       `json:"kind,omitempty"`
	Who    string       `json:"who,omitempty"`
	Op     string       `json:"op,omitempty"`
	Target model.Target `json:"target"`
	// Set is a set as Target, for use beside a minion. A set's events include the deliveries of its secrets.
	Set string `json:"set,omitempty"`
	// Name finds events about a key whose name contains it, or that lies around it.
	Name    string `json:"name,omitempty"`
	Project string `json:"project,omitempty"`
	// Since is included, and Until is not.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Limit int       `json:"limit,omitempty"`
}

// The operations on the running service.
const (
	// Reload reads the config again. On an error the old one stays in force.
	Reload Op[None, Reloaded] = "reload"
	// Health returns once all that a request or a write would wait for is free.
	Health Op[None, None] = "health"
)

// Reloaded names the config keys that have changed.
type Reloaded struct {
	Applied     []string `json:"applied"`
	NeedRestart []string `json:"need_restart"`
}
