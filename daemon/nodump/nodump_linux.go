package nodump

import "golang.org/x/sys/unix"

// hideMemory is needed because the size limit does not bind a core_pattern that is a pipe, as systemd's is.
func hideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
