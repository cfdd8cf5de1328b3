package ops

import (
	"cmp"
	"time"

	"pillard/daemon/generate"
	"pillard/daemon/model"
)

// The operations on GPG keys, and the search for leaks.
const (
	GPGImport Op[GPGImportRequest, Change] = "gpg.import"
	GPGList   Op[None, []GPGKey]           = "gpg.list"
	GPGRemove Op[Removal, Change]          = "gpg.rm"
	Leaks     Op[LeaksRequest, LeakReport] = "leaks"
)

// SecretOptions say where a secret comes from, if not from a request's text, and how it is kept.
type SecretOptions struct {
	// Generate asks for a random secret, by Recipe or else by the one that was kept.
	Generate bool          `json:"generate,omitempty"`
	Recipe   RecipeChanges `json:"recipe,omitzero"`
	// PerMinion, with Generate, gives every minion a value of its own.
	PerMinion bool `json:"per_minion,omitempty"`
	// Minion, in a rotation of such a secret, leaves the other minions' values as they are.
	Minion string `json:"minion,omitempty"`
	Ref    string `json:"ref,omitempty"`
	// Ephemeral keeps the value in memory only, for TTL if that is set.
	Ephemeral bool          `json:"ephemeral,omitempty"`
	TTL       time.Duration `json:"ttl,omitempty"`
}

// RecipeChanges replace those parts of a recipe that are not nil.
type RecipeChanges struct {
	Length     *int    `json:"length,omitempty"`
	Specials   *string `json:"specials,omitempty"`
	MinLower   *int    `json:"min_lower,omitempty"`
	MinUpper   *int    `json:"min_upper,omitempty"`
	MinDigits  *int    `json:"min_digits,omitempty"`
	MinSpecial *int    `json:"min_special,omitempty"`
}

// Apply returns a changed copy of kept, or of the default recipe if kept is nil.
func (changes RecipeChanges) Apply(kept *generate.Recipe) *generate.Recipe {
	r := *cmp.Or(kept, &generate.Recipe{Length: generate.DefaultLength})
	for part, change := range map[*int]*int{
		&r.Length: changes.Length, &r.MinLower: changes.MinLower, &r.MinUpper: changes.MinUpper,
		&r.MinDigits: changes.MinDigits, &r.MinSpecial: changes.MinSpecial,
	} {
		*part = *cmp.Or(change, part)
	}
	if changes.Specials != nil {
		r.Specials = *changes.Specials
	} else if r.Specials == "" && r.MinSpecial > 0 {
		r.Specials = generate.DefaultSpecials
	}
	return &r
}

// SecretState is what can be told of a secret.
type SecretState struct {
	Recipe    *generate.Recipe `json:"recipe,omitempty"`
	Ref       string           `json:"ref,omitempty"`
	Ephemeral bool             `json:"ephemeral,omitempty"`
	PerMinion bool             `json:"per_minion,omitempty"`
	Expires   *time.Time       `json:"expires,omitempty"`
	// Lost says that an ephemeral secret has expired, or did not outlive a restart.
	Lost bool `json:"lost,omitempty"`
}

// A GPGImportRequest adds keys, each as `gpg --export-secret-keys` wrote it.
type GPGImportRequest struct {
	Write
	Keys []Input `json:"keys"`
}

// A GPGKey describes an imported key.
type GPGKey struct {
	Fingerprint string `json:"fingerprint"`
	User        string `json:"user"`
	model.Stamp
}

// AskPieces is what the daemon asks of the caller of Leaks, until the answer is
// empty. An answer is a list of names and bytes by turns. An empty name
// continues the file before.
const AskPieces = "pieces"

// A LeaksRequest starts a search. The caller reads the files, with its own rights.
type LeaksRequest struct {
	// Paths are for the audit trail.
	Paths []string `json:"paths"`
	// Encrypted holds the text of the master's own pillar files that have GPG messages, by their paths.
	Encrypted map[string]Input `json:"encrypted,omitempty"`
	// IfAny skips the files when no secret is known.
	IfAny bool `json:"if_any,omitempty"`
}

// A LeakReport names files and secrets, never values.
type LeakReport struct {
	Leaks   []Leak `json:"leaks"`
	Files   int    `json:"files"`
	Secrets int    `json:"secrets"`
	// Unchecked says which secrets or files could not be searched.
	Unchecked []string `json:"unchecked,omitempty"`
}

// A Leak is the first place where a file holds a secret.
type Leak struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Secret string `json:"secret"`
	// Form is clear, line (one line of it), escaped or base64.
	Form string `json:"form"`
}
