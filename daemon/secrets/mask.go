package secrets

import (
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (k *Keeper) mask(c *gate.Call, req ops.Packed) (ops.Packed, error) {
	if k.unmaskable[req.JID] {
		return ops.Packed{}, errs.Errorf(errs.Failed, "%s", CantMask)
	}
	known, err := k.Known(c)
	if err != nil {
		return ops.Packed{}, err
	}
	masked, err := known.MaskPacked(req.Data)
	return ops.Packed{Data: masked}, err
}

// CantMask says why the results of an Unmaskable task are withheld.
const CantMask = "the task had an ephemeral parameter, which pillard can't mask since it restarted"

// unmaskable holds the ID and the JID of each task that has sent out ephemeral
// parameters. When the daemon starts, it knows none of their values.
func unmaskable(view *store.View) map[string]bool {
	names := map[string]bool{}
	for row := range store.Tasks().Scan(view) {
		if len(EphemeralParams(view, row.Last())) == 0 {
			continue
		}
		if task, err := row.Open(); err == nil && task.JID != "" {
			names[task.ID], names[task.JID] = true, true
		}
	}
	return names
}

// Unmaskable reports whether a task, named by its ID or JID, sent out ephemeral parameters before this start.
func (k *Keeper) Unmaskable(task string) bool { return k.unmaskable[task] }
