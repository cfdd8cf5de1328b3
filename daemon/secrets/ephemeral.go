package secrets

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// ephemerals holds the values that the store must not, by their records' IDs.
type ephemerals struct {
	mu   sync.Mutex
	held map[string]ephemeral
}

type ephemeral struct {
	value value.Value
	born  time.Time
	ttl   time.Duration
}

func (e ephemeral) expired() bool { return e.ttl > 0 && time.Since(e.born) >= e.ttl }

func (e *ephemerals) put(id string, v value.Value, ttl time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.held == nil {
		e.held = map[string]ephemeral{}
	}
	e.held[id] = ephemeral{v, time.Now(), ttl}
}

// get returns nil for a value that is gone.
func (e *ephemerals) get(id string) value.Value {
	e.mu.Lock()
	defer e.mu.Unlock()
	if held := e.held[id]; !held.expired() {
		return held.value
	}
	return nil
}

func (e *ephemerals) empty() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.held) == 0
}

func (e *ephemerals) drop(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.held, id)
}

// keep drops what has expired, and what was put before a time and is not in use.
func (e *ephemerals) keep(inUse map[string]bool, before time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.held, func(id string, held ephemeral) bool { return held.expired() || !inUse[id] && held.born.Before(before) })
}

// MakeEphemeral moves r's value into memory, so that the store never holds it.
func (k *Keeper) MakeEphemeral(c *gate.Call, r, old *model.Record, ttl time.Duration) error {
	// These need the value, which a dry run keeps nowhere.
	if err := cmp.Or(c.MayWriteKey(r), k.limits.Admit(c, r)); err != nil {
		return err
	}
	r.Ephemeral = &model.Ephemeral{ID: rand.Text(), Daemon: k.name, TTL: cmp.Or(ttl, cmp.Or(old.Ephemeral, &model.Ephemeral{}).TTL)}
	// Before the commit, so that no request finds the record without its value.
	if !c.DryRun {
		k.ephemerals.put(r.Ephemeral.ID, r.Value.V, r.Ephemeral.TTL)
	}
	r.Value.V = value.Conceal(nil)
	return nil
}

// Lost reports whether r is an ephemeral secret that must be supplied again.
func (k *Keeper) Lost(r *model.Record) bool { return r.Ephemeral != nil && k.AtHand(r) == nil }

// HeldByAnother reports whether an ephemeral secret was given to another master.
func (k *Keeper) HeldByAnother(r *model.Record) bool {
	return k.config.Etcd != nil && r.Ephemeral.Daemon != k.name
}

// LostError says why an ephemeral secret is lost, and what to do about it.
func (k *Keeper) LostError(r *model.Record) error {
	if r.Target.Kind == model.KindTask {
		return fmt.Errorf("the ephemeral parameter %s is not on this master, or was lost when pillard restarted: run the task again", r.Name)
	}
	why := "was lost when pillard restarted"
	if ttl := r.Ephemeral.TTL; ttl > 0 && time.Since(r.Time) >= ttl-time.Second {
		why = "has expired"
	} else if k.HeldByAnother(r) {
		return fmt.Errorf("the ephemeral secret %s was given to the master %s, and no other has it: to serve it from all, store it as an ordinary secret",
			r.Address, r.Ephemeral.Daemon)
	}
	return fmt.Errorf("the ephemeral secret %s %s: supply it again with pillarctl rotate %s %s, or remove it",
		r.Address, why, errs.ShellWord(r.Name), ops.PlaceFlags(r.Address))
}

// EphemeralParams returns the records of a task's ephemeral parameters.
func EphemeralParams(view *store.View, task string) (records []*model.Record) {
	for row := range store.Records().Scan(view, model.KindTask, task) {
		if r, err := row.Open(); err == nil && r.Ephemeral != nil {
			records = append(records, r)
		}
	}
	return records
}

// ReleaseTask forgets the ephemeral parameters of a task that has ended.
func (k *Keeper) ReleaseTask(view *store.View, task string) {
	for _, r := range EphemeralParams(view, task) {
		k.ephemerals.drop(r.Ephemeral.ID)
	}
}
