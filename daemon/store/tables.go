package store

import "pillard/daemon/model"

// A table's name and the parts of its keys belong to the store's format.

// Records is keyed by model.Address.Key.
func Records() Table[model.Record] { return Table[model.Record]{name: "record"} }

// History holds records' earlier versions, by address and zero-padded version. It holds no secret.
func History() Table[model.Record] { return Table[model.Record]{name: "history", cold: true} }

// Projects is keyed by name.
func Projects() Table[model.Project] { return Table[model.Project]{name: "project"} }

// Sets is keyed by name.
func Sets() Table[model.Set] { return Table[model.Set]{name: "set"} }

// Declarations is keyed by project and name.
func Declarations() Table[model.Declaration] { return Table[model.Declaration]{name: "declaration"} }

// Minions is keyed by ID.
func Minions() Table[model.Minion] { return Table[model.Minion]{name: "minion", cold: true} }

// Hosts is keyed by minion ID.
func Hosts() Table[model.Host] { return Table[model.Host]{name: "host", cold: true} }

// GPGKeys is keyed by fingerprint.
func GPGKeys() Table[model.GPGKey] { return Table[model.GPGKey]{name: "gpg key", cold: true} }

// Fingerprints holds those of one kind, keyed so that the oldest is first.
func Fingerprints(kind model.FingerprintKind) Table[model.Fingerprint] {
	return Table[model.Fingerprint]{name: string(kind) + " fingerprint", cold: true}
}

// Masters has at most one row, with no key.
func Masters() Table[model.Master] { return Table[model.Master]{name: "master"} }

// Peers has a row for each daemon that has joined through etcd, keyed by its replica's ID.
func Peers() Table[model.Peer] { return Table[model.Peer]{name: "peer"} }

// Events holds the audit trail of one kind, keyed so that the oldest is first.
func Events(kind string) Table[model.Event] {
	return Table[model.Event]{name: "audit " + kind, cold: true}
}

// Templates is keyed by name.
func Templates() Table[model.Template] { return Table[model.Template]{name: "template"} }

// Tasks is keyed by ID, so the oldest is first.
func Tasks() Table[model.Task] { return Table[model.Task]{name: "task"} }

// OpenTasks has a row under the ID of each task that has yet to end.
func OpenTasks() Table[struct{}] { return Table[struct{}]{name: "open task"} }

// TaskGrants is keyed by task and minion.
func TaskGrants() Table[model.TaskGrant] { return Table[model.TaskGrant]{name: "seat"} }

// Results is keyed by task and zero-padded place in the order of arrival.
func Results() Table[model.Result] { return Table[model.Result]{name: "result", cold: true} }

// MinionStates is keyed by minion.
func MinionStates() Table[model.MinionState] { return Table[model.MinionState]{name: "standing"} }

// PillarChanges is keyed by time, so that the oldest is first.
func PillarChanges() Table[model.PillarChange] {
	return Table[model.PillarChange]{name: "pillar change", cold: true}
}

// LastPillars is keyed by minion.
func LastPillars() Table[model.LastPillar] {
	return Table[model.LastPillar]{name: "last pillar", cold: true}
}

// GitConfigs is keyed by the name of a daemon.
func GitConfigs() Table[model.GitConfig] {
	return Table[model.GitConfig]{name: "git config", cold: true}
}

// Tokens is keyed by the SHA-256 of a token's text, in hex.
func Tokens() Table[model.Token] { return Table[model.Token]{name: "token"} }

// marker is the one row that every store has. The key that encrypts it is the store's current key.
type marker struct {
	// ID tells this store from others.
	ID string `json:"id"`
}

func markers() Table[marker] { return Table[marker]{name: "store"} }

// hasMarker reports whether v has its marker, and that opens.
func (v *View) hasMarker() bool {
	found, _ := markers().Get(v)
	return found != nil
}
