package pillar

import (
	"pillard/daemon/model"
	"pillard/saltbridge/value"
)

// Unfetched returns res with a placeholder for each reference and ephemeral secret. It fetches
// nothing, and the placeholder changes whenever its record is written.
func (res Result) Unfetched() Result {
	res.fetch = func(r *model.Record) (value.Value, error) { return value.Conceal(int(r.Time.UnixNano())), nil }
	return res
}
