package setup

import (
	"time"

	"pillard/saltbridge/master"
)

// AwaitEngine reports whether the master's engine is connected. If a master has only just
// started, it waits for that master's engine, which takes a few seconds to connect.
func (h Host) AwaitEngine() bool {
	const justStarted = time.Minute
	for {
		if _, state, err := h.Status(); err != nil || state.Engine || !master.Starting(h.Socket, justStarted) {
			return state.Engine
		}
		time.Sleep(200 * time.Millisecond)
	}
}
