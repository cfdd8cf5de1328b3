package fleet

import (
	"crypto/rand"
	"slices"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// Masters that share a store may differ on a minion's key for a while, so a few are kept.
const maxKeys = 8

// putHosts gives an ID other per-minion secrets once it has left its machine: when the last
// master that accepted it deletes its key, or when one accepts a key that it never had.
func (f *Fleet) putHosts(tx *store.Tx, req ops.Report, forgotten []string) {
	for _, id := range forgotten {
		// A minion may ask for its pillar just before the engine sees its key.
		if state, _ := store.MinionStates().Get(tx.Before, id); state != nil && slices.Contains(state.AcceptedBy, f.name) {
			changeHost(tx, id, func(h *model.Host) bool {
				if h.FormerSalt = nil; !req.Watched {
					h.FormerSalt = new(h.Salt)
				}
				h.Salt, h.Deleted = rand.Text(), time.Now()
				return true
			})
		}
	}
	for id, key := range req.Keys {
		if model.CheckMinion(id) == nil {
			changeHost(tx, id, func(h *model.Host) bool { return accept(h, key) })
		}
	}
}

// accept notes that a master has a key for h, and reports whether that changes h.
func accept(h *model.Host, key string) bool {
	switch known := slices.Contains(h.Keys, key); {
	case h.Deleted.IsZero() && known:
		return false
	case h.Deleted.IsZero() && len(h.Keys) > 0:
		h.Salt = rand.Text()
	case h.FormerSalt != nil && known && h.Keys[len(h.Keys)-1] == key:
		h.Salt = *h.FormerSalt
	case !h.Deleted.IsZero():
		// No master has the old keys any longer.
		h.Keys = nil
	}
	h.Keys = append(slices.DeleteFunc(slices.Clone(h.Keys), func(k string) bool { return k == key }), key)
	h.Keys, h.Deleted, h.FormerSalt = h.Keys[max(0, len(h.Keys)-maxKeys):], time.Time{}, nil
	return true
}

func changeHost(tx *store.Tx, id string, change func(*model.Host) bool) {
	// A damaged row fails its minion's per-minion secrets until it is removed. Replacing it would change them unnoticed.
	if old, err := resolve.HostOf(tx.View, id); err == nil {
		if next := *old; change(&next) {
			store.Hosts().Put(tx, &next, id)
		}
	}
}

// LeftSecrets names the secrets that are stored for deleted minions by their IDs, each with the command that
// removes it. Unlike per-minion secrets, they would go to the next machine with the ID.
func LeftSecrets(view *store.View) (found []ops.Finding) {
	deleted := func(id string) bool {
		host, _ := resolve.HostOf(view, id)
		state, _ := store.MinionStates().Get(view, id)
		return !host.Deleted.IsZero() && (state == nil || len(state.AcceptedBy) == 0)
	}
	add := func(what, id, command string) {
		problem := what + " is left for the deleted minion " + id + ", and a new host with that ID would get it"
		found = append(found, ops.Finding{Check: ops.CheckSecrets, Problem: problem, Fix: command})
	}
	withSecrets := map[string]bool{}
	for row := range store.Records().Scan(view) {
		if !row.Secret() {
			continue
		}
		switch at := model.AddressOf(row.Key()); at.Target.Kind {
		case model.KindMinion:
			if deleted(at.Target.ID) {
				add("the secret "+at.Name, at.Target.ID, "pillarctl rm "+errs.ShellWord(at.Name)+" "+ops.PlaceFlags(at))
			}
		case model.KindSet:
			withSecrets[at.Target.ID] = true
		}
	}
	sets, _ := store.Sets().All(view) // The check of the store reports a damaged one.
	for _, set := range sets {
		for _, id := range set.Attached.Minions {
			if withSecrets[set.Name] && deleted(id) {
				add("set "+set.Name+", which holds secrets,", id, "pillarctl varset detach "+set.Name+" --minion "+errs.ShellWord(id))
			}
		}
	}
	return found
}
