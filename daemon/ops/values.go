package ops

import (
	"cmp"
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
)

// The operations on stored values.
const (
	Set      Op[SetRequest, Change]      = "set"
	Rotate   Op[SetRequest, Change]      = "rotate"
	Seal     Op[RecordRequest, Change]   = "seal"
	Remove   Op[RecordRequest, Change]   = "rm"
	Rollback Op[RollbackRequest, Change] = "rollback"
	Import   Op[ImportRequest, Change]   = "import"
	Get      Op[Address, Record]         = "get"
	History  Op[Address, []Record]       = "history"
	List     Op[ListRequest, RecordPage] = "list"
	Export   Op[ExportRequest, Exported] = "export"
)

// The categories of record.
const (
	CategoryPillar = "pillar"
	CategoryEnv    = "env"
)

// A Place holds records. An empty Target is root, Env base and Category pillar.
type Place struct {
	Target   model.Target `json:"target"`
	Env      string       `json:"env"`
	Category string       `json:"category"`
}

// Whole returns p with the defaults of its target and environment filled in.
func (p Place) Whole() Place {
	p.Target, p.Env = cmp.Or(p.Target, model.Root()), cmp.Or(p.Env, model.BaseEnv)
	return p
}

// Where gives the place of any request that embeds one.
func (p Place) Where() Place { return p }

// An Address names one record.
type Address struct {
	Name string `json:"name"`
	Place
}

// A RecordRequest changes one record.
type RecordRequest struct {
	Write
	Address
	// IfVersion, if set, is the version that the record must have: 0 for none.
	IfVersion *int `json:"if_version,omitempty"`
	// Force removes a record even if a file refers to it.
	Force bool `json:"force,omitempty"`
}

// A SetRequest gives a record a value.
type SetRequest struct {
	RecordRequest
	Text Input `json:"text"`
	// Parsed, within the daemon, is a plain value in place of Text.
	Parsed *Value `json:"-"`
	// Format says how to read Text: string (the default), yaml, json or hcl.
	Format string `json:"format,omitempty"`
	Secret bool   `json:"secret,omitempty"`
	SecretOptions
	// Description, if nil, stays as it is.
	Description *string `json:"description,omitempty"`
}

// A RollbackRequest writes an earlier version again.
type RollbackRequest struct {
	RecordRequest
	// To is the version. 0 is the last one before the present that had a value.
	To int `json:"to,omitempty"`
}

// An ImportRequest stores all values of a file, or none.
type ImportRequest struct {
	Write
	Place
	Text Input `json:"text"`
	// Format is yaml, json, tfvars or env.
	Format string `json:"format"`
	Secret bool   `json:"secret,omitempty"`
}

// An ExportRequest asks for a place's values as a file.
type ExportRequest struct {
	Place
	Format string `json:"format"`
}

// Exported is a file of values.
type Exported struct {
	Text string `json:"text"`
	// Withheld names the secrets, which are never exported.
	Withheld []string `json:"withheld,omitempty"`
}

// A Record is one version of a stored value, with a secret masked.
type Record struct {
	Address
	Value  Value  `json:"value"`
	Secret bool   `json:"secret"`
	Format string `json:"format,omitempty"`
	// Text is the value as it was written, if that was not as a string.
	Text        string `json:"text,omitempty"`
	Description string `json:"description,omitempty"`
	Version     int    `json:"version"`
	model.Stamp
	SecretState
	// Generated says that the value was made by Recipe, which outlasts a value that is given by hand.
	Generated bool `json:"generated,omitempty"`
	Deleted   bool `json:"deleted,omitempty"`
	// Damaged says why the record can't be opened.
	Damaged string `json:"damaged,omitempty"`
}

// A ListRequest asks for one page of the records that the caller may see. Empty fields
// don't filter, but tasks' parameters are left out unless Target has their kind.
type ListRequest struct {
	Place
	Window
	// Secrets leaves out the plain values, and WrittenBefore those that were last written at that time or later.
	Secrets       bool      `json:"secrets,omitempty"`
	WrittenBefore time.Time `json:"written_before,omitzero"`
	// Deleted asks for the deleted records that have a history, in place of the present ones.
	Deleted bool `json:"deleted,omitempty"`
	// Search is a part of the name, in any letter case.
	Search string `json:"search,omitempty"`
	// From is the Next of the page before.
	From  []string `json:"from,omitempty"`
	Limit int      `json:"limit,omitempty"`
}

// A RecordPage is a run of records by target, environment and name.
type RecordPage struct {
	Records []Record `json:"records"`
	Total   int      `json:"total,omitempty"`
	// Next is empty on the last page.
	Next []string `json:"next,omitempty"`
}

// AddressOf returns a stored address as callers see it.
func AddressOf(at model.Address) Address {
	shown := Address{Name: at.Name, Place: Place{Target: at.Target, Env: at.Env, Category: CategoryPillar}}
	if variable, ok := at.Variable(); ok {
		shown.Name, shown.Category = variable, CategoryEnv
	}
	return shown
}

// PlaceFlags returns the options that name a record's place to pillarctl.
func PlaceFlags(at model.Address) string {
	text := strings.TrimSpace("--" + at.Target.Kind + " " + errs.ShellWord(at.Target.ID))
	if at.Env != model.BaseEnv {
		text += " --env " + errs.ShellWord(at.Env)
	}
	return text
}
