package pillar

import (
	"crypto/sha256"
	"slices"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

type fetched struct {
	value value.Value
	err   error
}

// fetches are the values that one request got from outside the store.
type fetches map[*model.Record]*fetched

func (got fetches) valueOf(r *model.Record) (value.Value, error) {
	if f := got[r]; f != nil {
		return f.value, f.err
	}
	return r.Value.V, nil
}

// digest is equal for two requests only if they got the same for the same stack.
func (got fetches) digest(stack *resolve.Stack) [sha256.Size]byte {
	all := value.Tuple{value.Bytes(stack.ID[:])}
	for _, r := range slices.AppendSeq(slices.Clone(stack.Referred()), stack.Records) {
		switch f := got[r]; {
		case f == nil:
		case f.err != nil:
			all = append(all, value.Tuple{f.err.Error()})
		default:
			all = append(all, f.value)
		}
	}
	data, _, _ := wire.Revealed(all) // Each value was read from a format that the wire can carry.
	return sha256.Sum256(data)
}

// fetchFor gets the values that a stack needs from outside the store, side by
// side. What a higher layer replaces is not needed.
func fetchFor(stack *resolve.Stack, get func(*model.Record) (value.Value, error)) fetches {
	records, got := slices.Collect(stack.Records), fetches{}
	// A value may turn out to be a dict, which merges with those under it.
	for {
		var needed []*model.Record
		for i, r := range records {
			if r.Elsewhere() && got[r] == nil && !slices.ContainsFunc(records[i+1:], func(over *model.Record) bool {
				return model.Within(r.Name, over.Name) && got.replaces(over, r.Name)
			}) {
				needed = append(needed, r)
			}
		}
		if len(got) == 0 {
			for _, r := range stack.Referred() {
				if r.Elsewhere() {
					needed = append(needed, r)
				}
			}
		}
		if len(needed) == 0 {
			return got
		}
		var group sync.WaitGroup
		for _, r := range needed {
			if got[r] != nil {
				continue
			}
			f := &fetched{}
			got[r] = f
			group.Go(func() { f.value, f.err = get(r) })
		}
		group.Wait()
	}
}

// replaces reports whether a record leaves nothing of what lower layers have at a name within its own.
func (got fetches) replaces(over *model.Record, name string) bool {
	v, _ := got.valueOf(over)
	return resolve.Replaces(over.Name, v, name)
}

// Unfetched returns res with a placeholder for each reference and ephemeral secret. It fetches
// nothing, and the placeholder changes whenever its record is written.
func (res Result) Unfetched() Result {
	res.fetch = func(r *model.Record) (value.Value, error) { return value.Conceal(int(r.Time.UnixNano())), nil }
	return res
}
