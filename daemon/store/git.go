package store

import "pillard/daemon/model"

// GitConfigs is keyed by the name of a daemon.
func GitConfigs() Table[model.GitConfig] {
	return Table[model.GitConfig]{name: "git config", cold: true}
}
