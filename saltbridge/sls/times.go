package sls

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// Past this many files, as after years of renames, the times start afresh.
const maxTimed = 50_000

type fileTimes struct {
	mu     sync.Mutex
	byFile map[string]FileTime
}

func (c *compile) timed(file string, since time.Time, handedBack bool) {
	took, name := time.Since(since), file
	if git, ok := c.Tree.(GitTree); ok {
		name = git.Locate(file)
	}
	c.times.mu.Lock()
	defer c.times.mu.Unlock()
	if len(c.times.byFile) > maxTimed {
		clear(c.times.byFile)
	}
	c.times.byFile[file] = FileTime{name, took, c.times.byFile[file].Renders + 1, handedBack}
}

// RenderTimes lists the files that were rendered, the slowest first.
func (c *Compiler) RenderTimes() []FileTime {
	c.times.mu.Lock()
	times := slices.Collect(maps.Values(c.times.byFile))
	c.times.mu.Unlock()
	slices.SortFunc(times, func(a, b FileTime) int { return cmp.Or(cmp.Compare(b.Took, a.Took), cmp.Compare(a.File, b.File)) })
	return times
}
