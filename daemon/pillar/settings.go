package pillar

import (
	"pillard/daemon/model"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Settings are the master's options that most trees depend on, for a render without a master.
// A zero field has Salt's default.
type Settings struct {
	// Major and Minor are Salt's release, such as 3006 and 9. Without them it is the newest.
	Major, Minor int
	// Renderer, StateTop and MergingStrategy are renderer, state_top and pillar_source_merging_strategy.
	Renderer, StateTop, MergingStrategy string
	// MergeLists is pillar_merge_lists.
	MergeLists bool
	Nodegroups *value.Dict
}

// Master returns the settings in the form in which a master reports them, for Request.Master.
func (s Settings) Master() (model.Master, error) {
	options := value.DictOf("renderer", s.Renderer, "state_top", s.StateTop,
		"pillar_source_merging_strategy", s.MergingStrategy, "pillar_merge_lists", s.MergeLists)
	if s.Major != 0 {
		options.Set("release", value.NewList(s.Major, s.Minor))
		options.Set("has_pillar_data", s.Major >= 3008)
	}
	if s.Nodegroups != nil {
		options.Set("nodegroups", s.Nodegroups)
	}
	packed, err := wire.Masked(options)
	return model.Master{Options: packed}, err
}
