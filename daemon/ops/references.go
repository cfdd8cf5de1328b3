package ops

import "pillard/saltbridge/crossref"

// The operations that go with salt['pillard.ref'], and reveal.
const (
	Adopt Op[AdoptRequest, Adopted] = "adopt"
	// References lists the calls of salt['pillard.ref'] in the pillar files.
	References Op[None, []Reference] = "references"
	// Reveal is the only operation but the master's own whose result is a secret in clear.
	Reveal Op[RevealRequest, Revealed] = "reveal"
)

// An AdoptRequest stores a secret that a file spells out. The caller reads and writes the file, with its own rights.
type AdoptRequest struct {
	Write
	// Path is absolute, and Text is what the file holds.
	Path string `json:"path"`
	Text Input  `json:"text"`
	// Key is as the file has it. Line tells apart several places with that key.
	Key  string `json:"key"`
	Line int    `json:"line,omitempty"`
	Set  string `json:"set"`
	// Name is the secret's in the set, if that is not Key.
	Name string `json:"name,omitempty"`
	// Env is chosen by the file's place in the roots, if it is empty.
	Env string `json:"env,omitempty"`
	// Force goes on where no proof can be had. A proof that fails is never overridden.
	Force bool `json:"force,omitempty"`
}

// Adopted is the result of Adopt.
type Adopted struct {
	Change
	// Text is what the file must hold from now on.
	Text Input `json:"text"`
}

// A Reference is one call of salt['pillard.ref']. Key is empty if the file computes it.
type Reference struct {
	Key  string `json:"key"`
	Set  string `json:"set,omitempty"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// ReferenceOf returns r as callers see it.
func ReferenceOf(r *crossref.Ref) Reference { return Reference{r.Key, r.Set, r.File, r.Line} }

// Target says what r refers to.
func (r Reference) Target() string { return (&crossref.Ref{Key: r.Key, Set: r.Set}).String() }

// A ReferenceLink is a reference that a value is made from, with where that value comes from.
type ReferenceLink struct {
	Reference
	// Source names the record, the file or the default that gave the value.
	Source string `json:"source"`
	// Links are the references that this value is made from in turn.
	Links []ReferenceLink `json:"links,omitempty"`
}

// A RevealRequest names one secret as a minion gets it.
type RevealRequest struct {
	Name   string `json:"name"`
	Minion string `json:"minion"`
	// Set, if not empty, takes the secret from there and not from the minion's pillar.
	Set    string `json:"set,omitempty"`
	Env    string `json:"env,omitempty"`
	Reason string `json:"reason"`
}

// Revealed is a secret in clear: its text or bytes, or any other value as JSON.
type Revealed struct {
	Value Input `json:"value"`
}
