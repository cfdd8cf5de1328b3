//go:build !linux

package master

import "golang.org/x/sys/unix"

// bootClock is never read where there is no /proc.
const bootClock = unix.CLOCK_MONOTONIC
