package api

import (
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// Only the master may ask, since the answer tells whether a guess at a secret is right.
func (a *API) maskOps() { read(a, ops.Mask, masters, (*call).mask) }

func (c *call) mask(req ops.Packed) (ops.Packed, error) {
	if c.unmaskable[req.JID] {
		return ops.Packed{}, errs.Errorf(errs.Failed, "%s", cantMask)
	}
	known, err := c.knownSecrets()
	if err != nil {
		return ops.Packed{}, err
	}
	masked, err := known.MaskPacked(req.Data)
	return ops.Packed{Data: masked}, err
}

const cantMask = "the task had an ephemeral parameter, which pillard can't mask since it restarted"

// unmaskable holds the ID and the JID of each task that has sent out ephemeral
// parameters. When the daemon starts, it knows none of their values.
func unmaskable(view *store.View) map[string]bool {
	names := map[string]bool{}
	for row := range store.Tasks().Scan(view) {
		if len(ephemeralParams(view, row.Last())) == 0 {
			continue
		}
		if task, err := row.Open(); err == nil && task.JID != "" {
			names[task.ID], names[task.JID] = true, true
		}
	}
	return names
}
