// Package secrets knows every secret: those that are stored, ephemeral, referenced, or
// encrypted with GPG in the pillar files. It gives their values to a render, the GPG keys
// to the compiler, and the set of all of them to whatever masks a job's output.
package secrets

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/records"
	"pillard/daemon/refs"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A Keeper is safe for concurrent use. Each of its parts has its own lock, and holds no other with it.
type Keeper struct {
	config *config.Config
	limits records.Limits
	store  *store.Store
	log    *slog.Logger
	// name tells this daemon from others that share the store.
	name string
	walk Walk

	refs       *refs.Resolver
	ephemerals ephemerals
	masker     *masker
	keyCache   store.Cached[sls.Keys]
	secretList store.Cached[*listedSecrets]
	// recalled is closed once the references and the pillar files have been read for secrets.
	recalled chan struct{}
}

// A Walk visits each pillar file as it is now, with its name in its root and its whole path.
type Walk func(visit func(root fs.FS, name, path string))

// New returns the keeper of a store's secrets. Known waits until KeepSaving has been called.
func New(c *config.Config, s *store.Store, walk Walk, log *slog.Logger) *Keeper {
	return &Keeper{
		config: c, limits: records.Limits(c.Limits), store: s, log: log, name: c.Name(), walk: walk,
		refs: refs.New(c, log), masker: newMasker(s), recalled: make(chan struct{}),
	}
}

// Close ends the work on references.
func (k *Keeper) Close() { k.refs.Close() }

// Register adds the package's operations to g, and has its writes keep fingerprints.
func (k *Keeper) Register(g *gate.Gate) {
	g.BeforeCommit = func(tx *store.Tx) { k.masker.retire(tx, k.ephemerals.get) }
	// Masking tells whether a guess at a secret is right, and so does a search for leaks.
	gate.Read(g, ops.Mask, gate.Masters(), k.mask)
	gate.Read(g, ops.Learn, gate.Masters(), k.learn)
	gate.Write(g, ops.ForgetSecrets, gate.Admins(), k.forget)
	gate.Action(g, ops.Leaks, gate.Admins(), k.leaks)
	gate.Read(g, ops.OldSecrets, gate.Members(), k.oldestSecrets)
	gate.Write(g, ops.GPGImport, gate.Admins(), k.importKeys)
	gate.Write(g, ops.GPGRemove, gate.Admins(), removeKey)
	gate.Read(g, ops.GPGList, gate.Admins(), listKeys)
}

// Fetch returns the value of a record, which may live outside the store.
func (k *Keeper) Fetch(c *gate.Call, r *model.Record) (_ value.Value, err error) {
	defer c.Contain(&err)
	if r.Ref == "" {
		if v := k.AtHand(r); v != nil || r.Ephemeral == nil {
			return v, nil
		}
		return nil, k.LostError(r)
	}
	secret, err := k.refs.Get(c.Ctx, r.Ref)
	if err != nil {
		return nil, fmt.Errorf("the secret %s can't be fetched: %w", r.Address, err)
	}
	k.masker.note(r.String(), true, secret)
	if _, isVariable := r.Variable(); isVariable {
		if _, ok := secret.Reveal().(string); !ok {
			return nil, fmt.Errorf("the secret %s is an environment variable, but its reference does not give a string", r.Address)
		}
	}
	return secret, nil
}

// AtHand returns r's value without fetching it, or nil.
func (k *Keeper) AtHand(r *model.Record) value.Value {
	switch {
	case r.Ephemeral != nil:
		return k.ephemerals.get(r.Ephemeral.ID)
	case r.Ref != "":
		if v, ok := k.refs.Peek(r.Ref); ok {
			return v
		}
		return nil
	}
	return r.Value.V
}

// Conceal makes v a secret, and refuses an empty one.
func Conceal(at model.Address, v value.Value) (value.Value, error) {
	if v == nil || v == "" {
		return nil, errs.Invalidf("the secret for %s is empty", at.Name)
	}
	return value.Conceal(v), nil
}

// Sweep revokes the leases and drops the ephemeral values that no record points at.
func (k *Keeper) Sweep(ctx context.Context) error {
	if len(k.config.Sources) == 0 && k.ephemerals.empty() {
		return nil
	}
	now := time.Now()
	view, err := k.store.View(ctx)
	if err != nil {
		return err
	}
	records, _ := secretRecords(view)
	var refs []string
	ids := map[string]bool{}
	for _, r := range records {
		if r.Ref != "" {
			for _, own := range resolve.Instances(view, r) {
				refs = append(refs, own.Ref)
			}
		} else if r.Ephemeral != nil {
			ids[r.Ephemeral.ID] = true
		}
	}
	// A young value may be of a write that has yet to commit.
	k.ephemerals.keep(ids, now.Add(-time.Minute))
	return k.refs.Keep(ctx, refs, now)
}
