package model

// A GitConfig is the remotes of one master's git_pillar.
type GitConfig struct {
	Stamp
	// Read is when the master's config was read, in Unix nanoseconds.
	Read int64 `json:"read"`
	// Config is a packed remotes.Config, as secret bytes, since it holds the credentials.
	Config Held `json:"config"`
}

// Secret makes the store erase credentials that are replaced or removed.
func (*GitConfig) Secret() bool { return true }
