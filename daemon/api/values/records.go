package values

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// current returns the address that a request names, and its record or nil.
func current(c *gate.Call, req ops.RecordRequest) (model.Address, *model.Record, error) {
	at, err := address(c, req.Address)
	if err != nil {
		return at, nil, err
	}
	old, err := store.Records().Get(c.View, at.Key()...)
	if version := cmp.Or(old, &model.Record{}).Version; err == nil && req.IfVersion != nil && *req.IfVersion != version {
		state := "does not exist"
		if old != nil {
			state = fmt.Sprintf("is at version %d, written by %s", version, old.Author)
		}
		err = errs.Errorf(errs.Conflict, "%s %s, and version %d was expected", at, state, *req.IfVersion).
			WithHint("read it again, then repeat the change")
	}
	return at, old, err
}

// existing is current for a record that must exist.
func existing(c *gate.Call, req ops.RecordRequest) (*model.Record, error) {
	at, old, err := current(c, req)
	if err == nil && old == nil {
		err = noRecord(c, at)
	}
	return old, err
}

func noRecord(c *gate.Call, at model.Address) error {
	if outer, _ := holder(c, at); outer != nil {
		return errs.Errorf(errs.NotFound, "%s is no record of its own, but part of the value of %s", at, outer.Name).
			WithTerminalHint("change that one; see it with: pillarctl get %s %s", errs.ShellWord(outer.Name), ops.PlaceFlags(at))
	}
	err := errs.NotFoundNear(at.Name, store.LastParts(store.Records().Scan(c.View, at.Target.Kind, at.Target.ID, at.Env), nil), "there is no %s", at)
	for row := range store.Records().Scan(c.View) {
		if name := row.Last(); !model.Overlap(name, at.Name) && name != model.EnvKey+model.Separator+at.Name {
			continue
		}
		switch other := model.AddressOf(row.Key()); {
		case other.Target == at.Target && other.Env == at.Env:
			return err.WithHint("did you mean %s?", other.Name)
		case err.Hint == "" && other.Name == at.Name && c.May(model.Read, c.Owners(other.Target)...):
			err = err.WithTerminalHint("did you mean %s %s?", other.Name, ops.PlaceFlags(other))
		}
	}
	return err
}

// save stores one record in place of old, and says what became of it.
func (s *Service) save(c *gate.Call, r, old *model.Record, verb string) (ops.Change, error) {
	changed, err := s.put(c, r, old)
	if err != nil {
		return ops.Change{}, err
	}
	change := ops.Change{Summary: fmt.Sprintf("%s %s (version %d)", verb, r.Address, r.Version), Version: r.Version}
	if !changed {
		change.Summary = fmt.Sprintf("%s already has this value (version %d)", r.Address, r.Version)
	}
	if r.Secret() && old != nil && !old.Secret() {
		change.Notes = append(change.Notes, "its history is erased")
	}
	if outer, _ := holder(c, r.Address); outer != nil && r.Secret() {
		change.Notes = append(change.Notes, fmt.Sprintf("%s still has a plain value under this name: take it out, and use another value for the secret, since the history keeps it", outer.Address))
	}
	if !c.InBatch {
		s.noteReach(c, &change, r)
	}
	return change, nil
}

// put stores r in place of old, which may be nil, and reports whether that changes anything.
func (s *Service) put(c *gate.Call, r, old *model.Record) (bool, error) {
	if err := cmp.Or(c.MayWriteKey(r), s.limits.Admit(c, r), s.spareSecrets(c, r.Address)); err != nil {
		return false, err
	}
	if old == nil && r.Target.Kind == model.KindMinion {
		if err := c.CheckOneMinion(r.Target.ID); err != nil {
			return false, err
		}
	}
	if old != nil && !r.Secret() && r.Text == old.Text && r.Description == old.Description && value.Identical(r.Value.V, old.Value.V) {
		r.Version = old.Version
		return false, nil
	}
	r.Stamp, r.Version = c.Stamp(), lastVersion(c, r.Address, old)+1
	if r.Secret() {
		// The plain values before it may be this very secret.
		if forgotten := store.History().Delete(c.Tx, r.Key()...); forgotten > 0 || old != nil {
			c.Tx.Erase()
		}
	} else if old != nil {
		s.archive(c, old)
	}
	store.Records().Put(c.Tx, r, r.Key()...)
	c.Event.Names = append(c.Event.Names, r.Name)
	return true, nil
}

// noteReach adds to change where new records of one target will have no effect.
func (s *Service) noteReach(c *gate.Call, change *ops.Change, records ...*model.Record) {
	if target := records[0].Target; target.Kind == model.KindSet && c.Index.Reach(target).Empty() {
		// A set that files refer to needs no attaching, which would give its secrets to other minions.
		if !s.isReferred(target.ID) {
			change.Notes = append(change.Notes, fmt.Sprintf("%s reaches no minion until it is attached", target))
			change.Commands = append(change.Commands, "pillarctl varset attach "+target.ID)
		}
		return
	}
	var notes []string
	if target := records[0].Target; target.Kind == model.KindMinion {
		notes = c.Mistyped(target.ID)
	}
	notes = append(notes, unusedEnvNotes(c, records[0].Address)...)
	for hidden, other := range c.Index.Hiding(records) {
		by := fmt.Sprintf("%s (layer %d, %[2]s)", other.Address, c.Index.Rank(other.Target))
		if !c.Sees(other.Target) {
			by = "a value of another project"
		}
		notes = append(notes, fmt.Sprintf("%s is hidden by %s, wherever both apply", hidden.Name, by))
	}
	change.Notes = append(change.Notes, errs.FirstFew(notes)...)
}

// around yields the records of at's target and environment whose names hold at's, the nearest first.
func around(c *gate.Call, at model.Address) iter.Seq[*model.Record] {
	return func(yield func(*model.Record) bool) {
		for name := range model.Outer(at.Name) {
			at.Name = name
			// A damaged record fails its minions, and list names it.
			if r, _ := store.Records().Get(c.View, at.Key()...); r != nil && !yield(r) {
				return
			}
		}
	}
}

// holder returns the plain record whose value reaches down to at, or nil, and what it has there.
// Which keys a secret has is secret too.
func holder(c *gate.Call, at model.Address) (*model.Record, value.Value) {
	for r := range around(c, at) {
		inner, ok := resolve.Lookup(r.Value.V, model.Path(strings.TrimPrefix(at.Name, r.Name+model.Separator)))
		if ok && !r.Secret() {
			return r, inner
		}
	}
	return nil, nil
}

// spareSecrets refuses a name inside a secret that is no dict. The longer name would win, and so edit it.
func (s *Service) spareSecrets(c *gate.Call, at model.Address) error {
	for r := range around(c, at) {
		secret, ok := s.secrets.AtHand(r).(value.Secret)
		if _, isDict := secret.Reveal().(*value.Dict); ok && !isDict {
			return errs.Errorf(errs.Conflict, "%s would replace the secret %s, and secrets can't be edited", at.Name, r.Address).
				WithHint("choose another name, or remove the secret first")
		}
	}
	return nil
}
