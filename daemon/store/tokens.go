package store

import "pillard/daemon/model"

// Tokens is keyed by the SHA-256 of a token's text, in hex.
func Tokens() Table[model.Token] { return Table[model.Token]{name: "token"} }
