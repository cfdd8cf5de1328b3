package ops

// Mask masks known secrets in what the master is about to write to its job cache or log.
const Mask Op[Packed, Packed] = "mask"

// Packed is one msgpack value as Salt packs it. In a result, empty Data means that nothing needs masking.
type Packed struct {
	Data Input `json:"data"`
	// JID is the job that Data is of, if any.
	JID string `json:"jid,omitempty"`
}
