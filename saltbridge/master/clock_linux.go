package master

import "golang.org/x/sys/unix"

// bootClock is the clock of the start times in /proc.
const bootClock = unix.CLOCK_BOOTTIME
