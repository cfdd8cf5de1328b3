package api

import (
	"maps"
	"slices"
)

// Operations names every operation.
func (a *API) Operations() []string { return slices.Sorted(maps.Keys(a.operations)) }
