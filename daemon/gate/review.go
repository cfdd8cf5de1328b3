package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// dryRun applies write to a fork of the store, and says what that would do.
func (c *Call) dryRun(write func() error) (*ops.Plan, *ops.Stored, error) {
	c.DryRun = true
	defer func() { c.DryRun = false }()
	plan, err := c.gate.Planner(c, c.attempt(write))
	if err != nil {
		return nil, nil, err
	}
	// The rows' serials tell a thing from another that took its name, and one secret from the next.
	stored, digest := &ops.Stored{Edits: []ops.Edit{}}, sha256.New()
	for _, row := range c.written() {
		fmt.Fprintf(digest, "%q %d\n", row.key, row.serial)
		if len(stored.Edits) < maxEdits {
			stored.Edits = append(stored.Edits, row.edit())
		} else {
			stored.More++
		}
	}
	shown, err := wire.Marshal([]any{stored.Edits, plan.Changed, plan.Unplanned})
	digest.Write(shown)
	stored.Effect = hex.EncodeToString(digest.Sum(nil))
	return plan, stored, err
}

// updateIf commits write only if its dry run gives effect. The dry run is made outside the
// transaction, so that other writers need not wait for it, and is repeated if one came between.
func (c *Call) updateIf(effect string, write func() error) error {
	const tries = 5
	overtaken := errors.New("another write came first")
	for range tries {
		_, stored, err := c.dryRun(write)
		if err != nil {
			return err
		}
		if stored.Effect != effect {
			return errs.Errorf(errs.Conflict, "this change would no longer do what its dry run showed").WithHint("review it again")
		}
		planned := editableSerials(c.View)
		err = c.Update(func() error {
			if editableSerials(c.View) != planned {
				return overtaken
			}
			return write()
		})
		if !errors.Is(err, overtaken) {
			return err
		}
	}
	return errs.Errorf(errs.Conflict, "other writes kept coming while this one was checked").WithHint("try again")
}

// editableSerials changes whenever one of the tables in written does.
func editableSerials(v *store.View) store.Serials {
	return store.SerialsOf(v, store.Projects(), store.Sets(), store.Templates(), store.Tokens(), store.Declarations(), store.Records())
}
