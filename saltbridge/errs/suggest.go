package errs

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the one of names that was most likely meant by typed, or "" if none is near enough.
func Nearest(typed string, names iter.Seq[string]) (nearest string) {
	best, lower := max(2, len(typed)/4)+1, strings.ToLower(typed)
	for name := range names {
		if max(len(name)-len(typed), len(typed)-len(name)) >= best {
			continue
		}
		if distance := levenshtein.ComputeDistance(lower, strings.ToLower(name)); distance < best {
			best, nearest = distance, name
		}
	}
	return nearest
}

// Suggest makes the hint "did you mean" the nearest of names, if one is near enough to typed.
func (e *Error) Suggest(typed string, names iter.Seq[string]) *Error {
	if nearest := Nearest(typed, names); nearest != "" {
		return e.WithHint("did you mean %s?", nearest)
	}
	return e
}

// NotFoundNear returns a NotFound error for name, which suggests the nearest of names.
func NotFoundNear(name string, names iter.Seq[string], format string, args ...any) *Error {
	return Errorf(NotFound, format, args...).Suggest(name, names)
}
