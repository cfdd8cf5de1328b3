package jinja

import (
	"math"
	"math/big"
	"strings"

	"pillard/saltbridge/value"
)

const (
	// Near this depth of calls Python runs out of stack, so Salt must decide.
	pythonDepth = 120
	// Go's own stack is safe up to this depth, whatever the budget allows.
	stackDepth = 5000
	// Steps and bytes reach the shared budget in batches of this size.
	stepBatch, byteBatch = 1 << 10, 1 << 14
	// A step is about as much work as going through this many bytes.
	bytesPerStep = 32
	// slotBytes is the cost of one item of a list.
	slotBytes = 16
	// entryBytes is the cost of one entry of a dict.
	entryBytes = 4 * slotBytes
)

func (r *renderer) step(n int) {
	r.steps += n
	if r.steps > stepBatch {
		r.flushCosts()
	}
}

// scan pays for going through n bytes.
func (r *renderer) scan(n int) { r.step(1 + n/bytesPerStep) }

// grow pays for n bytes that are about to be built.
func (r *renderer) grow(n int) {
	r.bytes += n
	if r.bytes > byteBatch {
		r.flushCosts()
	}
}

func (r *renderer) flushCosts() {
	steps, bytes := r.steps, r.bytes
	r.steps, r.bytes = 0, 0
	r.check(r.env.Budget.Grow(bytes))
	r.check(r.env.Budget.Step(steps + bytes/(8*bytesPerStep)))
}

// product multiplies sizes, and stays far from overflow.
func product(a, b int) int {
	return int(min(float64(max(a, 0))*float64(max(b, 0)), math.MaxInt/4))
}

// enter and leave bracket whatever can recurse.
func (r *renderer) enter() {
	r.depth++
	if r.depth > r.deepest {
		r.deepest = r.depth
		r.check(r.env.Budget.Nest(r.depth))
		if r.depth > stackDepth {
			r.refuse("recursion this deep")
		}
	}
	r.step(1)
}

func (r *renderer) leave() { r.depth-- }

// nest stops a descent into a value that is too deep, or holds itself.
func (r *renderer) nest(depth int) {
	r.step(1)
	if depth > pythonDepth {
		r.refuse("a value that is nested this deeply")
	}
}

// payForScalar pays for going through a scalar.
func (r *renderer) payForScalar(v value.Value) {
	switch v := v.(type) {
	case string:
		r.scan(len(v))
	case markup:
		r.scan(len(v))
	case value.Bytes:
		r.scan(len(v))
	case *big.Int:
		r.scan(v.BitLen())
	}
}

// paidFor pays for a text that is at most a few times as long as what it was made of.
func (r *renderer) paidFor(s string) string {
	r.grow(len(s))
	return s
}

// payForSplit pays beforehand for the pieces of a long text, at their smallest.
func (r *renderer) payForSplit(s, sep string) {
	r.grow(len(s))
	if sep != "" && len(s) > byteBatch {
		r.grow(strings.Count(s, sep) * slotBytes)
	} else if len(s) > byteBatch {
		r.grow(len(s) * slotBytes / 2)
	}
}

// payForProduct pays for a product of numbers with so many bits.
func (r *renderer) payForProduct(a, b int) {
	r.grow((a + b) / 8)
	r.step(product(a/256+1, b/256+1))
}
