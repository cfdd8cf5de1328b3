package api

import (
	"fmt"

	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) keyOps() { read(a, ops.KeyRotate, admins, (*call).rotateKey) }

func (c *call) rotateKey(ops.None) (ops.Change, error) {
	if c.config.KeyCredential != "" {
		return ops.Change{}, invalid("the key is the systemd credential %s, which the daemon can't write", c.config.KeyCredential).
			WithHint("run it from a key file for the rotation, as docs/operations.md shows")
	}
	change := ops.Change{Changed: true, Notes: []string{
		fmt.Sprintf("back up %s again: earlier copies of it no longer open the store", c.config.KeyFile),
	}}
	err := c.store.RotateKey(c.ctx, func(tx *store.Tx, rewrapped int) {
		change.Summary = fmt.Sprintf("rewrapped %d data keys with the new key %s", rewrapped, tx.KeyID())
		c.audit(tx, change.Summary)
		change.Notes = append(change.Notes[:1], c.rotationNotes(tx.View)...)
	})
	return change, err
}

// rotationNotes says what a rotation means for the other masters.
func (c *call) rotationNotes(view *store.View) (notes []string) {
	if c.config.Etcd == nil {
		return nil
	}
	for row := range store.Peers().Scan(view) {
		if p, err := row.Open(); err == nil && !p.Running() && p.Name != c.name {
			notes = append(notes, fmt.Sprintf("the master %s is not running: copy %s to it before it starts", p.Name, c.config.KeyFile))
		}
	}
	return append(notes, "each master that is running adds the new key to its own key file; any other needs a copy of this one")
}
