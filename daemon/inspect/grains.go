package inspect

import (
	"pillard/daemon/formats"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// ReadGrains packs a JSON or YAML map of grains. It also takes the output of "salt ID grains.items", which has the ID as its one key.
func ReadGrains(id, text string) ([]byte, error) {
	grains, err := formats.File([]byte(text), formats.JSON)
	if err != nil {
		if grains, err = formats.File([]byte(text), formats.YAML); err != nil {
			return nil, errs.Invalidf("the grains are not a JSON or YAML map: %v", err)
		}
	}
	if inner, _ := grains.Get(id); grains.Len() == 1 {
		if d, ok := inner.(*value.Dict); ok {
			grains = d
		}
	}
	if grains.Find("id") < 0 {
		grains.Set("id", id)
	}
	return wire.Masked(grains)
}
