package ops

import (
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/saltbridge/wire"
)

// The operations for programs: tokens, and the file that describes the store.
const (
	TokenCreate Op[TokenRequest, NewToken] = "token.create"
	TokenList   Op[None, []*model.Token]   = "token.list"
	TokenRemove Op[Removal, Change]        = "token.rm"

	Apply     Op[ApplyRequest, Change] = "apply"
	ExportAll Op[None, Exported]       = "export.all"
)

// DefaultTokenTTL is how long a token works unless its request says otherwise.
const DefaultTokenTTL = 90 * 24 * time.Hour

// A TokenRequest asks for a token that acts as an admin or as a team.
type TokenRequest struct {
	Name     string        `json:"name"`
	Admin    bool          `json:"admin,omitempty"`
	Team     string        `json:"team,omitempty"`
	ReadOnly bool          `json:"read_only,omitempty"`
	TTL      time.Duration `json:"ttl,omitempty"`
}

// A NewToken has the token's text, which is never shown again.
type NewToken struct {
	model.Token
	Text  string   `json:"token"`
	Notes []string `json:"notes,omitempty"`
}

// An ApplyRequest makes the store match a file.
type ApplyRequest struct {
	Write
	// Text is the file, in YAML.
	Text Input `json:"text"`
	// Prune removes what the file lacks, within the sets and projects that it names.
	Prune bool `json:"prune,omitempty"`
	// Force lets it remove or replace secrets, and remove values that an SLS file refers to.
	Force bool `json:"force,omitempty"`
	// AllowMissing turns the error for a secret that must exist into a note.
	AllowMissing bool `json:"allow_missing,omitempty"`
}

// APIPath is where the HTTP API's routes begin.
const APIPath = "/api/v1/"

// MsgpackType is the media type with which pillarctl uses the HTTP API. A request's body
// is then as on the socket, and a successful response's is a Reply.
const MsgpackType = "application/msgpack"

// A Reply is an operation's result, and the notes that came before it.
type Reply struct {
	Notes  []wire.Raw `json:"notes,omitempty"`
	Result wire.Raw   `json:"result"`
}

// UnmarshalText lets a request in JSON give its text as a string.
func (in *Input) UnmarshalText(text []byte) error {
	*in = append(Input(nil), text...)
	return nil
}

// Route returns the path of an operation in the HTTP API.
func Route(op string) string { return APIPath + strings.ReplaceAll(op, ".", "/") }
