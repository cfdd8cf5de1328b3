package ops

// The operations that keep secrets off the master's disk.
const (
	// Mask gives data with every known secret masked.
	Mask Op[Packed, Packed] = "mask"
	// Learn makes secrets known that Salt has fetched or decrypted by itself.
	Learn Op[LearnRequest, None] = "learn"
	// ForgetSecrets erases the fingerprints of the secrets that the store does not hold.
	ForgetSecrets Op[ForgetSecretsRequest, Change] = "secrets.forget"
)

// Packed is one msgpack value as Salt packs it. In a result, empty Data means that nothing needs masking.
type Packed struct {
	Data Input `json:"data"`
	// Only is a packed list of the secrets to mask, in place of the known ones.
	Only Input `json:"only,omitempty"`
	// JID is the job that Data is of. It is accepted, and has no effect.
	JID string `json:"jid,omitempty"`
}

// A LearnRequest lists what one of the master's processes has fetched.
type LearnRequest struct {
	Secrets []Learned `json:"secrets"`
}

// Learned is the secrets of one fetch.
type Learned struct {
	// Source says where they came from, such as sdb.get.
	Source string `json:"source"`
	// Values is a packed list.
	Values Input `json:"values"`
}

// A ForgetSecretsRequest has only the options of every write.
type ForgetSecretsRequest struct{ Write }
