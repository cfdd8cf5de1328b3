// Package watch is the daemon's view of the pillar roots. It promises that
// once Sync has returned, every change made before Sync was called shows in
// Generation and in the Version of the paths that it touched.
//
// A path is watched from the moment it is first used, together with every
// directory and link on the way to it, so it does not matter where links lead or
// whether the path exists yet. What the kernel can't report on is checked with
// stat by each Sync.
//
// Watching needs Linux. Plain, Inspect and Shared work on macOS too.
package watch
