// Package ops names every operation, with the types of its request and its
// result. Package api carries them out. This one stays light, because pillarctl
// imports it. The json tags name the fields on the wire and in --output json.
package ops

import (
	"cmp"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// An Op is the name of an operation that turns a Req into a Res.
type Op[Req, Res any] string

// Call runs op over the socket.
func (op Op[Req, Res]) Call(c *wire.Client, req Req) (Res, error) {
	var res Res
	err := c.Call(string(op), req, &res)
	return res, err
}

// None is the request of an operation that takes nothing.
type None struct{}

// Named is the request of an operation that takes one name.
type Named struct {
	Name string `json:"name"`
}

// Write is embedded in the request of each operation that changes the store.
type Write struct {
	// DryRun asks for a Plan in place of the change.
	DryRun bool `json:"dry_run,omitempty"`
	// IfEffect, if set, is the Effect of an earlier dry run. The write is refused if it would now do anything else.
	IfEffect string `json:"if_effect,omitempty"`
}

// Options makes a request a Writer.
func (w Write) Options() Write { return w }

// SetOptions replaces the options of the request that embeds w.
func (w *Write) SetOptions(options Write) { *w = options }

// A Writer is a request that embeds Write.
type Writer interface{ Options() Write }

// Removal is the request of an operation that removes one named thing.
type Removal struct {
	Write
	Name string `json:"name"`
}

// A Change is the result of a write.
type Change struct {
	// Summary says in one line what was done.
	Summary string `json:"summary"`
	// Changed is false after a dry run, and if all was already as asked.
	Changed bool `json:"changed"`
	// Version is the record's new version, if one record was written.
	Version int      `json:"version,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Steps are the first of the changes that a write was made of, a line each.
	Steps []string `json:"steps,omitempty"`
	// Commands are next steps that the notes call for, to run in a shell.
	Commands []string `json:"commands,omitempty"`
	Plan     *Plan    `json:"plan,omitempty"`
	// Stored, like Plan, is the result of a dry run.
	Stored *Stored `json:"stored,omitempty"`
}

// Progress is the note that a long operation sends.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// A Value is a pillar value in a result. Every encoding of it masks secrets.
type Value struct{ V value.Value }

// The daemon has held what it sends to its own limit.
const resultDepth = 1 << 16

// EncodeMsgpack implements msgpack.CustomEncoder.
func (v Value) EncodeMsgpack(enc *msgpack.Encoder) error {
	data, err := wire.Masked(v.V)
	if err != nil {
		return err
	}
	return enc.EncodeBytes(data)
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (v *Value) DecodeMsgpack(dec *msgpack.Decoder) error {
	data, err := dec.DecodeBytes()
	if err == nil {
		v.V, err = wire.Decode(data, resultDepth)
	}
	return err
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.String()), nil }

// String returns the value as one line of JSON.
func (v Value) String() string { return pyjson.Line(v.V) }

// Input is text in a request that may be secret. Only msgpack encodes it in clear.
type Input []byte

// Format prints value.Mask for every verb.
func (Input) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, value.Mask) }

// MarshalText gives value.Mask to slog and to JSON.
func (Input) MarshalText() ([]byte, error) { return []byte(value.Mask), nil }

// EncodeMsgpack implements msgpack.CustomEncoder.
func (in Input) EncodeMsgpack(enc *msgpack.Encoder) error { return enc.EncodeBytes(in) }

// DecodeMsgpack implements msgpack.CustomDecoder.
func (in *Input) DecodeMsgpack(dec *msgpack.Decoder) error {
	// Unlike DecodeBytes, this allocates as the bytes arrive.
	text, err := dec.DecodeString()
	*in = Input(text)
	return err
}

// A page of a list ends at either bound.
const (
	PageItems = 10_000
	PageBytes = 8 << 20
)

// PageSize returns how many items a page has, given a request's Limit.
func PageSize(limit int) int { return min(cmp.Or(max(limit, 0), PageItems), PageItems) }
