package value

import (
	"fmt"
	"io"
)

// Mask stands for a secret wherever one would be shown.
const Mask = "*******"

// A Secret is a value that prints, logs and marshals as Mask. It may hold a
// whole list or dict, whose keys are then secret too.
type Secret struct {
	// A pointer, so that reflection on a struct that holds a Secret in an
	// unexported field prints an address.
	hidden *Value
}

// Conceal returns v as a secret.
func Conceal(v Value) Secret {
	if s, ok := v.(Secret); ok {
		return s
	}
	return Secret{&v}
}

// Reveal is the only way to a secret's value.
func (s Secret) Reveal() Value {
	if s.hidden == nil {
		return nil
	}
	return *s.hidden
}

// Format prints Mask for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Mask) }

// MarshalText gives Mask to slog and to every encoder that asks.
func (Secret) MarshalText() ([]byte, error) { return []byte(Mask), nil }

// Revealed returns the value of a Secret, and any other v itself.
func Revealed(v Value) Value {
	if s, ok := v.(Secret); ok {
		return s.Reveal()
	}
	return v
}
