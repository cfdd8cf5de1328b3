// Package nodump keeps a process's memory, and the secrets in it, off the disk
// when the process crashes.
package nodump

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Protect forbids core dumps. On Linux it also stops other processes of the same
// user from reading this one's memory.
func Protect() error {
	if err := errors.Join(hideMemory(), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})); err != nil {
		return fmt.Errorf("can't turn off core dumps: %w", err)
	}
	return nil
}
