package model

// A Fingerprint recognises a secret whose value the store does not hold.
type Fingerprint struct {
	// Digest is the start of the value's SHA-256.
	Digest [16]byte `json:"digest"`
	// Name is what a search for leaks calls the secret. One without a name is only masked.
	Name string `json:"name,omitempty"`
	// OfRecord says that Name is that of a record, whose value is a reference or ephemeral.
	OfRecord bool `json:"of_record,omitempty"`
	// Patterns is a redact.Fingerprint.
	Patterns []byte `json:"patterns"`
}

// Secret makes the store erase a fingerprint that is removed.
func (*Fingerprint) Secret() bool { return true }

// A FingerprintKind names a table. Each has its own room, so that a flood of one kind can't push out the other.
type FingerprintKind string

const (
	// Retired is for the stored secrets that were replaced or removed, and for ephemeral ones.
	Retired FingerprintKind = "retired"
	// Fetched is for what came from a reference, from GPG, or from a source that Salt reads itself.
	Fetched FingerprintKind = "fetched"
)

// FingerprintKinds lists them all.
func FingerprintKinds() []FingerprintKind { return []FingerprintKind{Retired, Fetched} }
