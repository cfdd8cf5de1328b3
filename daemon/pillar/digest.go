package pillar

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// No pillar has a digest up to this one, so callers may give those other meanings.
const reservedDigests = 2

// Digest stands for a stack merged over base or, for a nil base, for its stored values alone. It is
// the same after a restart. A secret that is kept elsewhere counts by its version, and is not fetched.
func (r *Renderer) Digest(stack *resolve.Stack, base *sls.Result) model.Digest {
	// NeedsSalt skips the declarations' checks, which such a secret could fail.
	in, key := &sls.Result{Pillar: &value.Dict{}, NeedsSalt: true}, Key{stack: stack.ID}
	if base != nil {
		if in.Pillar, key.base = base.Pillar, base.ID; len(base.References) > 0 {
			in, stack = base, stack.For(base)
			key.stack = stack.ID
		}
	}
	cacheable := base == nil || base.ID != 0
	if known, ok := r.digests.Get(key); ok && cacheable {
		return known
	}
	packed, _, _ := wire.Revealed(stack.Resolve(resolve.Input{Base: in}).Pillar) // what can't be encoded is never sent
	if base == nil {
		// Without the files, any value of a set that they refer to may count.
		packed, stack = stack.AppendReferred(packed), stack.Referring(nil)
	}
	digest := digestOf(packed, stack)
	if cacheable {
		r.digests.Add(key, digest)
	}
	return digest
}

// digestOf takes a pillar that has none of the values that stack keeps elsewhere.
// The result is stored: if its formula changed, every minion would look behind.
func digestOf(packed []byte, stack *resolve.Stack) model.Digest {
	sum := sha256.New()
	sum.Write(packed)
	for _, r := range KeptElsewhere(stack) {
		fmt.Fprintf(sum, "%q %d", r.Key(), r.Time.UnixNano())
	}
	return max(model.Digest(binary.BigEndian.Uint64(sum.Sum(nil))), reservedDigests+1)
}

// KeptElsewhere returns the references and ephemeral secrets that no stored value replaces, or that a file refers to.
func KeptElsewhere(stack *resolve.Stack) (kept []*model.Record) {
	for r := range stack.Records {
		kept = slices.DeleteFunc(kept, func(under *model.Record) bool {
			return !r.Elsewhere() && resolve.Replaces(r.Name, r.Value.V, under.Name)
		})
		if r.Elsewhere() {
			kept = append(kept, r)
		}
	}
	for _, r := range stack.Referred() {
		if r.Elsewhere() && !slices.Contains(kept, r) {
			kept = append(kept, r)
		}
	}
	return kept
}
