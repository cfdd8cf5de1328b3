// Package budget stops runaway rendering. An error of type *ExceededError is final:
// unlike any other, it is not handed back for Salt to try.
package budget

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// Limits bound one request's rendering.
type Limits struct {
	FileBytes int           // one file, before or after Jinja
	Depth     int           // nesting of values, includes and macro calls
	Time      time.Duration // on the clock
	Steps     int           // Jinja steps and YAML nodes, with aliases expanded
	Bytes     int           // text and containers built
}

// Defaults returns the limits of a config that sets none.
func Defaults() Limits {
	return Limits{FileBytes: 64 << 20, Depth: 200, Time: 30 * time.Second, Steps: 100_000_000, Bytes: 1 << 30}
}

// ExceededError says which limit stopped the work.
type ExceededError struct {
	// Setting is the limit's key under "limits" in the config.
	Setting string
	Limit   any
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("stopped at the limit %s (%v)", e.Setting, e.Limit)
}

// A Budget is what one request has left. It is safe for concurrent use.
type Budget struct {
	Limits
	ctx          context.Context
	deadline     time.Time
	steps, bytes atomic.Int64
}

// New starts the clock. The work also stops when ctx ends.
func New(ctx context.Context, limits Limits) *Budget {
	return &Budget{Limits: limits, ctx: ctx, deadline: time.Now().Add(limits.Time)}
}

// The clock is read once in this many steps.
const clockEvery = 1 << 12

// Step spends n steps.
func (b *Budget) Step(n int) error {
	used := b.steps.Add(int64(n))
	switch {
	case n < 0 || n > b.Steps || used > int64(b.Steps):
		return &ExceededError{"render_steps", b.Steps}
	case used/clockEvery == (used-int64(n))/clockEvery:
		return nil
	}
	_, err := b.TimeLeft()
	return err
}

// TimeLeft reads the clock, and fails if no time is left or the request has ended.
func (b *Budget) TimeLeft() (time.Duration, error) {
	left := time.Until(b.deadline)
	if left <= 0 {
		return 0, b.OutOfTime()
	}
	return left, b.ctx.Err()
}

// OutOfTime is the error of work that used up TimeLeft.
func (b *Budget) OutOfTime() error { return &ExceededError{"render_time", b.Time} }

// Grow spends n bytes. Call it before allocating them.
func (b *Budget) Grow(n int) error {
	if n < 0 || n > b.Bytes || b.bytes.Add(int64(n)) > int64(b.Bytes) {
		return &ExceededError{"render_bytes", b.Bytes}
	}
	return nil
}

// ValueBytes is what a value in a list or dict costs beyond its text.
const ValueBytes = 32

// Value pays for reading or writing one value, of so many bytes and at this depth.
func (b *Budget) Value(size, depth int) error {
	if err := b.Nest(depth); err != nil {
		return err
	}
	if err := b.Step(1); err != nil {
		return err
	}
	return b.Grow(size)
}

// Nest refuses a depth past the limit.
func (b *Budget) Nest(depth int) error {
	if depth > b.Depth {
		return &ExceededError{"depth", b.Depth}
	}
	return nil
}

// File refuses a file, or a template's output, of a size past the limit.
func (b *Budget) File(size int) error {
	if size > b.FileBytes {
		return &ExceededError{"file_bytes", b.FileBytes}
	}
	return nil
}
