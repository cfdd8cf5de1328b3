package secrets

import (
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// Show returns a record as callers see it, with a secret masked.
func (k *Keeper) Show(r *model.Record) ops.Record {
	return ops.Record{
		Address: ops.AddressOf(r.Address), Value: ops.Value{V: r.Value.V}, Secret: r.Secret(), Format: r.Format, Text: r.Text,
		Description: r.Description, Version: r.Version, Stamp: r.Stamp, Deleted: r.Deleted,
		Generated: r.Generated(), SecretState: k.secretState(r),
	}
}

// ShowRow is Show for a row that may be damaged.
func (k *Keeper) ShowRow(row store.Row[model.Record], at model.Address) ops.Record {
	r, err := row.Open()
	if err != nil {
		return ops.Record{Address: ops.AddressOf(at), Value: ops.Value{V: value.Mask}, Secret: row.Secret(), Damaged: err.Error()}
	}
	return k.Show(r)
}

func (k *Keeper) secretState(r *model.Record) ops.SecretState {
	state := ops.SecretState{Recipe: r.Recipe, Ref: r.Ref, PerMinion: r.PerMinion(), Ephemeral: r.Ephemeral != nil, Lost: k.Lost(r)}
	if r.Ephemeral != nil && r.Ephemeral.TTL > 0 {
		state.Expires = new(r.Time.Add(r.Ephemeral.TTL))
	}
	return state
}
