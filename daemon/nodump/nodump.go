// Package nodump keeps a process's memory, and the secrets in it, off the disk
// when the process crashes.
package nodump

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Protect forbids core dumps. It also stops other processes of the same user
// from reading this one's memory.
func Protect() error {
	// The limit alone does not bind a core_pattern that is a pipe, as systemd's is.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})); err != nil {
		return fmt.Errorf("can't turn off core dumps: %w", err)
	}
	return nil
}
