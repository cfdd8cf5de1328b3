package jinja

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
)

// A fault is a bug in this package. Its text could quote a number, so it has none.
type fault struct{ cause runtime.Error }

func (fault) Error() string { return "internal error" }

func (f fault) Unwrap() error { return f.cause }

func (r *renderer) check(err error) {
	if err == nil {
		return
	}
	if placed, ok := errors.AsType[*Error](err); ok {
		panic(placed)
	}
	panic(&Error{r.template.position(r.line), err})
}

// fail stops at what is an error in Python too. It is never given a value.
func (r *renderer) fail(format string, args ...any) value.Value {
	r.check(mistake.Errorf(format, args...))
	return nil
}

// refuse stops at what Python might accept.
func (r *renderer) refuse(format string, args ...any) value.Value {
	return r.must(nil, fmt.Errorf(format+" is left to Salt", args...))
}

// must is check for a call that has a result.
func (r *renderer) must(v value.Value, err error) value.Value {
	r.check(err)
	return v
}

func (r *renderer) mustText(s string, err error) string {
	r.check(err)
	return s
}

// misuse stops because Go can't use the values in this way. Python may be able to.
func (r *renderer) misuse(how string, values ...value.Value) value.Value {
	names := ""
	for i, v := range values {
		if u, ok := v.(*undefined); ok {
			if !u.lenient && slices.Contains(undefinedFails, how) {
				r.fail("%s is undefined", u.name)
			}
			r.check(fmt.Errorf("%s is undefined", u.name))
		}
		if i > 0 {
			names += " and "
		}
		names += value.TypeName(v)
	}
	return r.must(nil, fmt.Errorf("%s can't be %s here", names, how))
}

// undefinedFails lists the uses of a strict undefined value at which Python is sure to fail too.
var undefinedFails = []string{"printed", "asked for an attribute", "indexed", "measured", "looped over", "called like this"}
