// Package mistake marks the errors on which Salt is sure to fail too.
//
// The renderer stops both at mistakes and at what it can't follow. With Salt at
// hand the difference does not matter, since Salt judges either. Without Salt,
// only a mistake may be reported as an error.
package mistake

import (
	"errors"
	"fmt"
)

// Err is what errors.Is finds in every mistake.
var Err = errors.New("a mistake")

type marked struct{ error }

func (m marked) Unwrap() []error { return []error{m.error, Err} }

// Errorf is fmt.Errorf for a mistake.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

// Is reports whether err is a mistake.
func Is(err error) bool { return errors.Is(err, Err) }
