package admin

import (
	"fmt"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *Service) rotateKey(c *gate.Call, _ ops.None) (ops.Change, error) {
	if a.config.KeyCredential != "" {
		return ops.Change{}, errs.Invalidf("the key is the systemd credential %s, which the daemon can't write", a.config.KeyCredential).
			WithHint("run it from a key file for the rotation, as docs/operations.md shows")
	}
	change := ops.Change{Changed: true, Notes: []string{
		fmt.Sprintf("back up %s again: earlier copies of it no longer open the store", a.config.KeyFile),
	}}
	err := a.store.RotateKey(c.Ctx, func(tx *store.Tx, rewrapped int) {
		change.Summary = fmt.Sprintf("rewrapped %d data keys with the new key %s", rewrapped, tx.KeyID())
		c.Audit(tx, change.Summary)
		change.Notes = append(change.Notes[:1], a.rotationNotes(tx.View)...)
	})
	return change, err
}

// rotationNotes says what a rotation means for the other masters.
func (a *Service) rotationNotes(view *store.View) (notes []string) {
	if a.config.Etcd == nil {
		return nil
	}
	for row := range store.Peers().Scan(view) {
		if p, err := row.Open(); err == nil && !p.Running() && p.Name != a.name {
			notes = append(notes, fmt.Sprintf("the master %s is not running: copy %s to it before it starts", p.Name, a.config.KeyFile))
		}
	}
	return append(notes, "each master that is running adds the new key to its own key file; any other needs a copy of this one")
}
