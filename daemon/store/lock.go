package store

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"pillard/saltbridge/errs"
)

// lockDir makes stateDir if need be, and keeps other daemons out of it until the result is closed.
func lockDir(stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, inUse(stateDir)
		}
		return nil, fmt.Errorf("can't lock %s: %w", stateDir, err)
	}
	return dir, nil
}

func inUse(path string) error {
	return errs.Errorf(errs.Conflict, "another pillard is using the store in %s", path).
		WithHint("stop it first, or give this one a state_dir of its own")
}
