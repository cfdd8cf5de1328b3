package gate

import (
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
)

// Batch lets a write be made of other writes, which steps runs with Step.
func (c *Call) Batch(steps func() error) error {
	view, index := c.View, c.Index
	c.InBatch = true
	defer func() { c.View, c.Index, c.InBatch, c.Event = view, index, false, model.Event{} }()
	return steps()
}

// Step runs a registered write within a Batch, behind that write's own rule. It is for the caller to audit.
func Step[Req ops.Writer](c *Call, op ops.Op[Req, ops.Change], req Req) (ops.Change, error) {
	return c.gate.operations[string(op)].step(c, &req)
}

// Advance shows the steps so far to those that follow.
func (c *Call) Advance() {
	c.View = c.Tx.Snapshot()
	c.Index = resolve.NewIndex(c.View, c.Index)
}
