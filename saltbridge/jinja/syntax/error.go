package syntax

import (
	"fmt"

	"pillard/saltbridge/mistake"
)

// An Error is a reason to reject a template. It quotes no literal.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Fail ends the work that Catch guards, at a mistake that Jinja refuses too.
func Fail(line int, format string, args ...any) {
	panic(&Error{line, mistake.Errorf(format, args...)})
}

// Refuse is Fail for what Jinja might accept.
func Refuse(line int, format string, args ...any) {
	panic(&Error{line, fmt.Errorf(format, args...)})
}

// Catch is deferred to turn a Fail into a result.
func Catch(err *error) {
	switch stop := recover().(type) {
	case nil:
	case *Error:
		*err = stop
	default:
		panic(stop)
	}
}
