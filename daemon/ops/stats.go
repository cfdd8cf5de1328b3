package ops

import "time"

// The operations on the daemon's figures.
const (
	Stats Op[None, Statistics] = "stats"
	// Metrics gives Prometheus's text format.
	Metrics Op[None, string] = "metrics"
)

// Statistics describe the master's requests to this daemon.
type Statistics struct {
	// Total covers all the time since the start.
	Total Point `json:"total"`
	// Series covers the last hour, oldest first, with a point every Step seconds. The last is still filling.
	Series []Point `json:"series"`
	Step   float64 `json:"step"`
	// Files and HandBacks have the costliest first, and are for admins.
	Files     []FileTime   `json:"slowest_files"`
	HandBacks []HandedBack `json:"hand_backs"`
}

// A Point sums up the requests of a span that ends at Time.
type Point struct {
	Time       time.Time `json:"time"`
	Requests   int64     `json:"requests"`
	Failed     int64     `json:"failed"`
	HandedBack int64     `json:"handed_back"`
	// Median and P99 are estimates in seconds, and 0 without requests.
	Median float64 `json:"median"`
	P99    float64 `json:"p99"`
}

// A FileTime is how long a file took when it was last rendered.
type FileTime struct {
	File       string  `json:"file"`
	Seconds    float64 `json:"seconds"`
	Renders    int     `json:"renders"`
	HandedBack bool    `json:"handed_back"`
}

// HandedBack sums up the work that Salt did for one reason. File is empty for the whole tree.
type HandedBack struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
	// Function is the execution function that Salt called, if that was the work.
	Function string  `json:"function,omitempty"`
	Count    int     `json:"count"`
	Seconds  float64 `json:"seconds"`
}
