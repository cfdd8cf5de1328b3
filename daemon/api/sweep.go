package api

import (
	"context"
	"time"

	"pillard/daemon/repeat"
)

const sweepEvery = 10 * time.Second

// sweep revokes the leases and drops the values that no record points at.
func (a *API) sweep(ctx context.Context) error {
	if len(a.config.Sources) == 0 && a.ephemerals.empty() {
		return nil
	}
	now := time.Now()
	view, err := a.store.View(ctx)
	if err != nil {
		return err
	}
	records, _ := secretRecords(view)
	var refs []string
	ids := map[string]bool{}
	for _, r := range records {
		if r.Ref != "" {
			refs = append(refs, r.Ref)
		} else if r.Ephemeral != nil {
			ids[r.Ephemeral.ID] = true
		}
	}
	// A young value may be of a write that has yet to commit.
	a.ephemerals.keep(ids, now.Add(-time.Minute))
	return a.refs.Keep(ctx, refs, now)
}

// keepSweeping catches records that go in other ways, as with their set.
func (a *API) keepSweeping(ctx context.Context) {
	repeat.Every(ctx, sweepEvery, func() {
		a.chore(ctx, "release the secrets that are no longer used", func(*call) error { return a.sweep(ctx) })
	})
}
