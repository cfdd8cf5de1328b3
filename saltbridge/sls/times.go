package sls

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Past this many files, as after years of renames, the times start afresh.
const maxTimed = 50_000

func (c *Compiler) timed(file string, since time.Time, handedBack bool) {
	took := time.Since(since)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.times) > maxTimed {
		clear(c.times)
	}
	c.times[file] = FileTime{file, took, c.times[file].Renders + 1, handedBack}
}

// RenderTimes lists the files that were rendered, the slowest first.
func (c *Compiler) RenderTimes() []FileTime {
	c.mu.Lock()
	times := slices.Collect(maps.Values(c.times))
	c.mu.Unlock()
	slices.SortFunc(times, func(a, b FileTime) int { return cmp.Or(cmp.Compare(b.Took, a.Took), cmp.Compare(a.File, b.File)) })
	return times
}
