package gate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// A Caller is who asks, as a transport has established it.
type Caller struct {
	Name string
	// Admin may do anything but see a secret. Master may fetch pillars, secrets included.
	Admin, Master bool
	// Token says that the caller came with one, and ReadOnly that it allows only reads and dry runs.
	Token, ReadOnly bool
	// Groups are matched against the projects' teams.
	Groups []string
	// Peer is nil if the transport can't talk back during a call.
	Peer Peer
}

// A Peer is the other end of a call in progress.
type Peer interface {
	sls.Salt
	// Note sends news ahead of the result. It fails once the caller has gone.
	Note(body any) error
}

// A Call is one operation in progress. It carries the caller and a view of the store, and no services.
type Call struct {
	Caller
	Ctx context.Context
	Op  string

	// View and Index show the store as the call found it. During a write they show it as it was before.
	View  *store.View
	Index *resolve.Index

	// Tx is set during a write. DryRun says that it will be thrown away.
	Tx     *store.Tx
	DryRun bool
	// InBatch says that the write is a step of another, which has no use for its notes.
	InBatch bool
	// Event holds the target, projects and names that the call's audit events will have.
	Event model.Event

	gate        *Gate
	readOnly    bool
	afterCommit []func()
	notes       []string
}

// Look points the call at the store as it is now.
func (c *Call) Look() error {
	view, err := c.gate.store.View(c.Ctx)
	if err == nil {
		c.lookAt(view)
	}
	return err
}

// LookLast points the call at the store as this daemon last saw it, without asking etcd.
func (c *Call) LookLast() { c.lookAt(c.gate.store.Last()) }

func (c *Call) lookAt(view *store.View) { c.View, c.Index = view, c.gate.indexOf(view) }

// Update runs change in one transaction, which is c.Tx. It may run more than once, so any
// other effect belongs in AfterCommit. An operation that was registered as a read may not call it.
func (c *Call) Update(change func() error) error {
	if c.readOnly {
		return fmt.Errorf("%s is a read, and can't change the store", c.Op)
	}
	whole := func() error {
		err := change()
		if err == nil && c.gate.BeforeCommit != nil {
			c.gate.BeforeCommit(c.Tx)
		}
		return err
	}
	if err := c.gate.store.Update(c.Ctx, c.attempt(whole)); err != nil {
		return err
	}
	for _, effect := range c.afterCommit {
		effect()
	}
	return nil
}

func (c *Call) attempt(change func() error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		c.lookAt(tx.Before)
		c.Tx, c.Event, c.afterCommit = tx, model.Event{}, nil
		return change()
	}
}

// AfterCommit runs effect once the write is on disk, and never after a dry run.
func (c *Call) AfterCommit(effect func()) { c.afterCommit = append(c.afterCommit, effect) }

// Note adds a note to a write's result. It is for effects that run after the commit.
func (c *Call) Note(note string) { c.notes = append(c.notes, note) }

// After returns the index of the store with the write applied. Nothing may be written afterwards.
func (c *Call) After() *resolve.Index { return resolve.NewIndex(c.Tx.View, c.Index) }

// Stamp says who is writing, and when.
func (c *Call) Stamp() model.Stamp { return model.Stamp{Author: c.Name, Time: time.Now()} }

// About sets the target that the call's audit events are about.
func (c *Call) About(target model.Target) {
	c.Event.Target, c.Event.Projects = target, c.Owners(target)
}

// Audit records a change in the transaction that makes it. The gate does this for every Write.
func (c *Call) Audit(tx *store.Tx, what string) {
	c.gate.audit.Put(tx, c.event(model.EventChange, what))
}

// Record adds an event that belongs to no transaction to the audit trail.
func (c *Call) Record(kind, what string) { c.gate.audit.Record(c.event(kind, what)) }

func (c *Call) event(kind, what string) model.Event {
	e := c.Event
	e.Kind, e.Who, e.Op, e.What = kind, c.Name, c.Op, what
	return c.gate.audit.Stamp(e)
}

// Check returns err, and records it in the audit trail if it is a refusal.
func (c *Call) Check(err error) error {
	if refusal, ok := errors.AsType[*errs.Error](err); ok && refusal.Code == errs.Denied {
		c.Record(model.EventRefusal, refusal.Message)
	}
	return err
}

// Progress tells the caller how far a long operation is.
func (c *Call) Progress(done, total int) error {
	if c.Peer == nil {
		return c.Ctx.Err()
	}
	return c.Peer.Note(ops.Progress{Done: done, Total: total})
}

// Contain, when deferred, makes a panic fail its own call and no other.
func (c *Call) Contain(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	// Only the runtime's own messages are known to hold no secret.
	if _, safe := cause.(runtime.Error); !safe {
		cause = fmt.Sprintf("%T", cause)
	}
	c.gate.log.Error("internal error", "op", c.Op, "cause", cause, "stack", string(debug.Stack()))
	*err = errs.Errorf(errs.Failed, "pillard failed on an internal error").WithHint("its log has the details; please report them")
}
