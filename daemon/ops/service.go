package ops

// The operations on the running service.
const (
	// Reload reads the config again. On an error the old one stays in force.
	Reload Op[None, Reloaded] = "reload"
	// Health returns once all that a request or a write would wait for is free.
	Health Op[None, None] = "health"
)

// Reloaded names the config keys that have changed.
type Reloaded struct {
	Applied     []string `json:"applied"`
	NeedRestart []string `json:"need_restart"`
}
