package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// paceCollector lets the heap grow by half, and by 32 MiB, between two collections,
// unless $GOGC says otherwise. Go would let it double, though most of a large heap
// is the store and what is cached, and would collect a small one all the time.
// The pace holds until release is called.
func paceCollector() (release func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(50)
	// This counts as live, but is never touched, so it takes no memory.
	ballast := make([]byte, 64<<20)
	return func() { runtime.KeepAlive(ballast) }
}
