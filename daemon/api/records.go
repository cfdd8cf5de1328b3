package api

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// current returns the address that a request names, and its record or nil.
func (c *call) current(req ops.RecordRequest) (model.Address, *model.Record, error) {
	at, err := c.address(req.Address)
	if err != nil {
		return at, nil, err
	}
	old, err := store.Records().Get(c.view, at.Key()...)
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
func (c *call) existing(req ops.RecordRequest) (*model.Record, error) {
	at, old, err := c.current(req)
	if err == nil && old == nil {
		err = c.noRecord(at)
	}
	return old, err
}

func (c *call) noRecord(at model.Address) error {
	if outer, _ := c.holder(at); outer != nil {
		return errs.Errorf(errs.NotFound, "%s is no record of its own, but part of the value of %s", at, outer.Name).
			WithTerminalHint("change that one; see it with: pillarctl get %s %s", errs.ShellWord(outer.Name), placeFlags(at))
	}
	err := notFound(at.Name, lastParts(store.Records().Scan(c.view, at.Target.Kind, at.Target.ID, at.Env), nil), "there is no %s", at)
	for row := range store.Records().Scan(c.view) {
		if name := row.Last(); !model.Overlap(name, at.Name) && name != model.EnvKey+model.Separator+at.Name {
			continue
		}
		switch other := model.AddressOf(row.Key()); {
		case other.Target == at.Target && other.Env == at.Env:
			return err.WithHint("did you mean %s?", other.Name)
		case err.Hint == "" && other.Name == at.Name && c.may(model.Read, c.owners(other.Target)...):
			err = err.WithTerminalHint("did you mean %s %s?", other.Name, placeFlags(other))
		}
	}
	return err
}

// save stores one record in place of old, and says what became of it.
func (c *call) save(r, old *model.Record, verb string) (ops.Change, error) {
	changed, err := c.put(r, old)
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
	if outer, _ := c.holder(r.Address); outer != nil && r.Secret() {
		change.Notes = append(change.Notes, fmt.Sprintf("%s still has a plain value under this name: take it out, and use another value for the secret, since the history keeps it", outer.Address))
	}
	change.Notes = append(change.Notes, c.reachNotes(r)...)
	return change, nil
}

// put stores r in place of old, which may be nil, and reports whether that changes anything.
func (c *call) put(r, old *model.Record) (bool, error) {
	if err := cmp.Or(c.check(c.mayWriteKey(r)), c.admit(r), c.spareSecrets(r.Address)); err != nil {
		return false, err
	}
	if old != nil && !r.Secret() && r.Text == old.Text && r.Description == old.Description && value.Identical(r.Value.V, old.Value.V) {
		r.Version = old.Version
		return false, nil
	}
	r.Stamp, r.Version = c.stamp(), c.lastVersion(r.Address, old)+1
	if r.Secret() {
		// The plain values before it may be this very secret.
		if forgotten := store.History().Delete(c.tx, r.Key()...); forgotten > 0 || old != nil {
			c.tx.Erase()
		}
	} else if old != nil {
		c.archive(old)
	}
	store.Records().Put(c.tx, r, r.Key()...)
	c.event.Names = append(c.event.Names, r.Name)
	return true, nil
}

// admit refuses a record that is past a limit or breaks a schema.
func (c *call) admit(r *model.Record) error {
	plain := r.Value.V
	if secret, ok := plain.(value.Secret); ok {
		plain = secret.Reveal()
	}
	if _, isVariable := r.Variable(); isVariable && !r.Elsewhere() {
		if text, ok := plain.(string); !ok || strings.ContainsRune(text, 0) {
			return invalid("the value of the environment variable %s must be a string, without NUL bytes", shownAddress(r.Address).Name)
		}
	}
	data, _, err := wire.Revealed(plain)
	if err != nil {
		return invalid("%s: %v", r.Name, err)
	}
	// msgpack puts up to five bytes before a string, and one of just the limit's size must fit.
	if err := c.checkSize(len(data) - 5); err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	if _, err := wire.Decode(data, c.config.Limits.Depth-len(model.Path(r.Name))); err != nil {
		return errs.Errorf(errs.TooLarge, "the name and value nest deeper than the limit depth (%d)", c.config.Limits.Depth)
	}
	return c.index.Admit(r)
}

func (c *call) checkSize(size int) error {
	if limit := c.config.Limits.ValueBytes; size > int(limit) {
		return errs.Errorf(errs.TooLarge, "the value is larger than the limit value_bytes (%s)", limit)
	}
	return nil
}

// reachNotes says where new records of one target will have no effect.
func (c *call) reachNotes(records ...*model.Record) []string {
	if target := records[0].Target; target.Kind == model.KindSet && c.index.Reach(target).Empty() {
		return []string{fmt.Sprintf("%s reaches no minion until it is attached: pillarctl varset attach %s", target, target.ID)}
	}
	var notes []string
	if target := records[0].Target; target.Kind == model.KindMinion {
		notes = c.mistyped(target.ID)
	}
	for hidden, other := range c.index.Hiding(records) {
		by := fmt.Sprintf("%s (layer %d, %[2]s)", other.Address, c.index.Rank(other.Target))
		if !c.sees(other.Target) {
			by = "a value of another project"
		}
		notes = append(notes, fmt.Sprintf("%s is hidden by %s, wherever both apply", hidden.Name, by))
	}
	return firstFew(notes)
}

// around yields the records of at's target and environment whose names hold at's, the nearest first.
func (c *call) around(at model.Address) iter.Seq[*model.Record] {
	return func(yield func(*model.Record) bool) {
		for name := range model.Outer(at.Name) {
			at.Name = name
			// A damaged record fails its minions, and list names it.
			if r, _ := store.Records().Get(c.view, at.Key()...); r != nil && !yield(r) {
				return
			}
		}
	}
}

// holder returns the plain record whose value reaches down to at, or nil, and what it has there.
// Which keys a secret has is secret too.
func (c *call) holder(at model.Address) (*model.Record, value.Value) {
	for r := range c.around(at) {
		inner, ok := resolve.Lookup(r.Value.V, model.Path(strings.TrimPrefix(at.Name, r.Name+model.Separator)))
		if ok && !r.Secret() {
			return r, inner
		}
	}
	return nil, nil
}

// spareSecrets refuses a name inside a secret that is no dict. The longer name would win, and so edit it.
func (c *call) spareSecrets(at model.Address) error {
	for r := range c.around(at) {
		secret, ok := c.atHand(r).(value.Secret)
		if _, isDict := secret.Reveal().(*value.Dict); ok && !isDict {
			return errs.Errorf(errs.Conflict, "%s would replace the secret %s, and secrets can't be edited", at.Name, r.Address).
				WithHint("choose another name, or remove the secret first")
		}
	}
	return nil
}
