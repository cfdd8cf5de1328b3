//go:build !linux

package nodump

// hideMemory has nothing to do on macOS, where the size limit is enough to prevent a core dump.
func hideMemory() error { return nil }
