// Package errs is the error that pillard shows to people and to scripts: a code,
// one line that names the thing and the cause, and the next step.
package errs

import (
	"errors"
	"fmt"
)

// A Code says what kind of failure an Error is.
type Code string

// The codes. Scripts may rely on them.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not_found"
	Denied      Code = "denied"
	Conflict    Code = "conflict"
	TooLarge    Code = "too_large"
	Unavailable Code = "unavailable"
	Damaged     Code = "damaged"
	Protocol    Code = "protocol"
	Failed      Code = "failed"
	// Uncertain is for a write that may or may not have been made.
	Uncertain Code = "uncertain"
)

// An Error names the thing and the cause, and in Hint the next step. It never holds a secret.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error without a hint.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the next step.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// From returns err's whole text, with the code and hint of any Error that it wraps.
func From(err error) *Error {
	whole := Error{Code: Failed}
	if inner, ok := errors.AsType[*Error](err); ok {
		whole = *inner
	}
	whole.Message = err.Error()
	return &whole
}

// Report returns e as a program prints it: one line, then the hint.
func (e *Error) Report(program string) string {
	text := fmt.Sprintf("%s: %s\n", program, Printable(e.Message))
	if e.Hint != "" {
		text += "hint: " + Printable(e.Hint) + "\n"
	}
	return text
}
