package secrets

import (
	"context"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/value"
)

// CheckReference refuses a reference that is malformed, or names no configured source.
func (k *Keeper) CheckReference(ref string) error {
	// The ID may be part of the path or the field, but can't choose the source.
	if parts := strings.SplitN(ref, "/", 4); len(parts) == 4 {
		ref = strings.TrimSuffix(ref, parts[3]) + strings.ReplaceAll(parts[3], model.MinionVariable, "minion")
	}
	return k.refs.Check(ref)
}

// TryReference tells the admin at once of a reference that does not work.
// Giving the same one again is how a reference is rotated.
func (k *Keeper) TryReference(c *gate.Call, r, old *model.Record) {
	if r.PerMinion() {
		// No one path tells whether it works, since only some minions may need theirs.
		for _, own := range resolve.Instances(c.View, r) {
			if _, had := k.refs.Peek(own.Ref); had && old.Ref == r.Ref {
				noteError(c, k.refs.Expire(c.Ctx, own.Ref))
			}
		}
		return
	}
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

// NoteReferred learns the per-minion secrets among the records that files refer to. They are not
// stored, and may go out only within other values.
func (k *Keeper) NoteReferred(records []*model.Record) {
	for _, r := range records {
		if secret, ok := r.Value.V.(value.Secret); ok && r.Origin != nil && !r.Elsewhere() {
			k.masker.note("", false, secret)
		}
	}
}
