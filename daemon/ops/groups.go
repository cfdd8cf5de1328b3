package ops

import (
	"time"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
)

// The operations on projects, variable sets and declarations.
const (
	ProjectCreate Op[ProjectRequest, Change] = "project.create"
	ProjectUpdate Op[ProjectRequest, Change] = "project.update"
	ProjectRemove Op[Removal, Change]        = "project.rm"
	ProjectGrant  Op[GrantRequest, Change]   = "project.grant"
	ProjectList   Op[None, []*model.Project] = "project.list"

	VarsetCreate Op[VarsetRequest, Change] = "varset.create"
	VarsetUpdate Op[VarsetRequest, Change] = "varset.update"
	VarsetRemove Op[VarsetRemoval, Change] = "varset.rm"
	VarsetAttach Op[AttachRequest, Change] = "varset.attach"
	VarsetDetach Op[AttachRequest, Change] = "varset.detach"
	VarsetList   Op[None, []SetView]       = "varset.list"

	Declare      Op[DeclareRequest, Change]   = "declare"
	Undeclare    Op[UndeclareRequest, Change] = "undeclare"
	Declarations Op[None, []Declaration]      = "declarations"
)

// Expect guards the change of something that has no version number.
type Expect struct {
	// IfWritten, if set, is the time that it must have: the zero time for none.
	IfWritten *time.Time `json:"if_written,omitempty"`
}

// A ProjectRequest makes or changes a project. What is nil stays as it is.
type ProjectRequest struct {
	Write
	Expect
	Name        string   `json:"name"`
	Match       []string `json:"match,omitempty"`
	Description *string  `json:"description,omitempty"`
}

// A GrantRequest replaces a group's rights in a project. No rights remove the team.
type GrantRequest struct {
	Write
	Project string        `json:"project"`
	Group   string        `json:"group"`
	Rights  []model.Right `json:"rights,omitempty"`
}

// A VarsetRequest makes or changes a set. What is nil stays as it is.
type VarsetRequest struct {
	Write
	Expect
	Name string `json:"name"`
	// Project is the owner, which is fixed when the set is made.
	Project     string  `json:"project,omitempty"`
	Priority    *bool   `json:"priority,omitempty"`
	Description *string `json:"description,omitempty"`
}

// A SetView is a set as it applies now.
type SetView struct {
	model.Set
	// Left names the attached minions that are no longer in the set's project, and so don't get it.
	Left []string `json:"left_project,omitempty"`
}

// A VarsetRemoval removes a set.
type VarsetRemoval struct {
	Removal
	// WithValues removes its values too. Without it, a set that has any is kept.
	WithValues bool `json:"with_values,omitempty"`
	// Force removes it with its values, even if a file refers to it.
	Force bool `json:"force,omitempty"`
}

// An AttachRequest adds to, or takes from, the minions that a set reaches.
type AttachRequest struct {
	Write
	Name string `json:"name"`
	model.Reach
}

// An UndeclareRequest names a declaration.
type UndeclareRequest struct {
	Write
	Name    string `json:"name"`
	Project string `json:"project,omitempty"`
}

// A DeclareRequest makes a declaration, or changes the parts of it that are not nil.
type DeclareRequest struct {
	UndeclareRequest
	Expect
	Required *bool   `json:"required,omitempty"`
	Default  *string `json:"default,omitempty"`
	// Format says how to read Default.
	Format string `json:"format,omitempty"`
	// Parsed, within the daemon, stands in place of Default.
	Parsed *Value `json:"-"`
	// NoDefault removes the default.
	NoDefault bool `json:"no_default,omitempty"`
	// Schema is a JSON Schema in JSON or YAML. An empty one removes the schema.
	Schema      *string `json:"schema,omitempty"`
	Description *string `json:"description,omitempty"`
}

// A Declaration says what a key must be.
type Declaration struct {
	Name        string `json:"name"`
	Project     string `json:"project,omitempty"`
	Required    bool   `json:"required"`
	Default     *Value `json:"default,omitempty"`
	Schema      string `json:"schema,omitempty"`
	Description string `json:"description,omitempty"`
	model.Stamp
}

// Check refuses a change that expects another state than the one written, which is zero if there is none.
func (e Expect) Check(what string, written model.Stamp) error {
	switch {
	case e.IfWritten == nil || e.IfWritten.Equal(written.Time):
		return nil
	case e.IfWritten.IsZero():
		return errs.Errorf(errs.Conflict, "%s exists", what)
	case written.Time.IsZero():
		return errs.Errorf(errs.Conflict, "%s has been removed meanwhile", what)
	}
	return errs.Errorf(errs.Conflict, "%s has been changed meanwhile, by %s", what, written.Author).WithHint("read it again, then repeat the change")
}
