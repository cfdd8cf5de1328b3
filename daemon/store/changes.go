package store

import (
	"pillard/daemon/model"
)

// PillarChanges is keyed by time, so that the oldest is first.
func PillarChanges() Table[model.PillarChange] {
	return Table[model.PillarChange]{name: "pillar change", cold: true}
}

// LastPillars is keyed by minion.
func LastPillars() Table[model.LastPillar] {
	return Table[model.LastPillar]{name: "last pillar", cold: true}
}
