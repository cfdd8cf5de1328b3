package preview

import (
	"fmt"
	"slices"

	"pillard/saltbridge/value"
)

// concealFetched makes a secret of each value of the files that holds a known one. Salt
// hands back what it got from sdb or Vault as plain values, and has told the daemon of them.
func (s *subject) concealFetched() error {
	known, err := s.service.secrets.Known(s.Call)
	if err != nil {
		return err
	}
	conceal := func(d *value.Dict) *value.Dict {
		if d == nil {
			return nil
		}
		return value.MapLeaves(d, func(leaf value.Value) value.Value {
			switch leaf.(type) {
			case string, int, float64:
				if _, found := known.Mask(fmt.Append(nil, leaf)); found {
					return value.Conceal(leaf)
				}
			}
			return leaf
		}).(*value.Dict)
	}
	base := *s.Base
	base.Pillar, base.Sources = conceal(base.Pillar), slices.Clone(base.Sources)
	for i, source := range base.Sources {
		base.Sources[i].Data = conceal(source.Data)
	}
	s.Base = &base
	return nil
}
