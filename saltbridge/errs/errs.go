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
	// NotServed has the shim leave a git entry to Salt.
	NotServed Code = "not_served"
	// Uncertain is for a write that may or may not have been made.
	Uncertain Code = "uncertain"
)

// An Error names the thing and the cause, and the next step. It never holds a secret.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Hint is the whole next step, as a terminal shows it.
	Hint string `json:"hint,omitempty"`
	// Advice is the part of Hint that needs no terminal, and so fits a web page too.
	Advice string `json:"advice,omitempty"`
	// Command is the shell command in Hint, if it ends with one.
	Command string `json:"command,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error without a hint.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets a next step that makes sense in any interface. It replaces any earlier hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Advice, e.Command = fmt.Sprintf(format, args...), ""
	e.Hint = e.Advice
	return e
}

// WithTerminalHint adds a step that makes sense only at a terminal, such as "add --force".
func (e *Error) WithTerminalHint(format string, args ...any) *Error {
	if e.Hint != "" {
		e.Hint += "; "
	}
	e.Hint += fmt.Sprintf(format, args...)
	return e
}

// WithCommand adds a command to run, after a few words such as "replace it with".
func (e *Error) WithCommand(lead, format string, args ...any) *Error {
	e.Command = fmt.Sprintf(format, args...)
	return e.WithTerminalHint("%s: %s", lead, e.Command)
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

// Invalidf returns an Error with the code Invalid.
func Invalidf(format string, args ...any) *Error {
	return Errorf(Invalid, format, args...)
}
