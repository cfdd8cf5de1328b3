package jinja

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// An Unknown is a value that only Salt could compute, such as the result of mine.get.
// A template may print it, and may derive others from it by attributes, items, filters,
// operators and a few methods. Any other use, as in a condition or a loop, is an error.
type Unknown struct {
	// ID is equal for two that are computed in the same way.
	ID [sha256.Size]byte
	// Call, if set, makes it a function, which Salt may or may not have.
	Call Func
	// attribute is the name by which it was taken from another.
	attribute string
}

// TypeName names it in errors.
func (*Unknown) TypeName() string { return "a value that only Salt knows" }

// UnknownMark begins the text that is printed for an Unknown. Its ID follows.
const UnknownMark = "pillard_unknown_"

// These methods change nothing, whatever their receiver is.
var pureMethods = strings.Fields("get keys values items strip lstrip rstrip split rsplit splitlines lower upper replace format join decode encode")

// derive returns the result of an operation of which some operand is unknown.
func (r *renderer) derive(operation string, operands ...value.Value) *Unknown {
	parts := []string{operation}
	for _, v := range operands {
		if u, ok := v.(*Unknown); ok {
			parts = append(parts, hex.EncodeToString(u.ID[:]))
		} else {
			parts = append(parts, r.spell(v, true))
		}
	}
	return &Unknown{ID: sha256.Sum256([]byte(strings.Join(parts, "\x00")))}
}

func (r *renderer) callUnknown(u *Unknown, args []value.Value, kwargs *value.Dict) value.Value {
	if u.Call != nil {
		return r.callHost(u.Call, args, kwargs)
	}
	if !slices.Contains(pureMethods, u.attribute) {
		r.misuse("called like this", u)
	}
	return r.derive("call", append([]value.Value{u, kwargs.Clone()}, args...)...)
}

// printUnknown refuses text that the template could go on to examine.
func (r *renderer) printUnknown(u *Unknown) string {
	if r.capturing > 0 {
		r.misuse("printed", u)
	}
	return UnknownMark + hex.EncodeToString(u.ID[:])
}
