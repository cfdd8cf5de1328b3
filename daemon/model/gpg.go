package model

// A GPGKey is one of the master's secret keys.
type GPGKey struct {
	Stamp
	Fingerprint string `json:"fingerprint"`
	User        string `json:"user"`
	// Export is what gpg exported, as secret bytes.
	Export Held `json:"export"`
}

// Secret makes the store erase a key that is replaced or removed.
func (*GPGKey) Secret() bool { return true }
