package ops

// MinionsExport sends the fleet file for the offline commands, as notes of bytes.
const MinionsExport Op[None, FleetSummary] = "minions.export"

// A FleetSummary says what a fleet file holds.
type FleetSummary struct {
	Minions int `json:"minions"`
	Records int `json:"records"`
	// Masked names the grains, options and plain values that held a known secret, and have a mask in its place.
	Masked []string `json:"masked,omitempty"`
}
