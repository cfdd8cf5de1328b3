package secrets

import (
	"context"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/saltbridge/value"
)

// CheckReference refuses a reference that is malformed, or names no configured source.
func (k *Keeper) CheckReference(ref string) error { return k.refs.Check(ref) }

// TryReference tells the admin at once of a reference that does not work.
// Giving the same one again is how a reference is rotated.
func (k *Keeper) TryReference(c *gate.Call, r, old *model.Record) {
	before, had := k.refs.Peek(r.Ref)
	if old.Ref == r.Ref {
		noteError(c, k.refs.Expire(c.Ctx, r.Ref))
	}
	now, err := k.Fetch(c, r)
	noteError(c, err)
	if old.Ref == r.Ref && had && value.Identical(before, now) {
		c.Note("the source gave the same value as before: change it there first")
	}
}

// Retire lets go of what old held outside the store, once it is replaced or removed.
func (k *Keeper) Retire(c *gate.Call, old *model.Record) {
	if old != nil && old.Ref != "" {
		c.AfterCommit(func() { noteError(c, k.Sweep(context.WithoutCancel(c.Ctx))) })
	}
}

func noteError(c *gate.Call, err error) {
	if err != nil {
		c.Note(err.Error())
	}
}
