package api

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func (a *API) valueOps() {
	write(a, ops.Set, writesValue, (*call).set)
	write(a, ops.Rotate, writesValue, (*call).rotate)
	write(a, ops.Seal, writesPlace, (*call).seal)
	write(a, ops.Remove, writesPlace, (*call).remove)
}

// placed is a request that embeds ops.Place.
type placed interface{ Where() ops.Place }

func readsPlace[Req placed](c *call, req Req) error {
	return c.need(model.Read, req.Where().Whole().Target)
}

func writesPlace[Req placed](c *call, req Req) error {
	target := req.Where().Whole().Target
	if err := c.need(model.Write, target); err != nil {
		return err
	}
	if target.Kind == model.KindTask || target.Kind == model.KindTemplate {
		return invalid("the records of %s are made by a task's run, and can't be edited by hand", target)
	}
	c.about(target)
	return nil
}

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
		err = wire.Errorf(wire.Conflict, "%s %s, and version %d was expected", at, state, *req.IfVersion).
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
		return wire.Errorf(wire.NotFound, "%s is no record of its own, but part of the value of %s", at, outer.Name).
			WithHint("change that one; see it with: pillarctl get %s %s", shellWord(outer.Name), flags(at))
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
			err.Hint = fmt.Sprintf("did you mean %s %s?", other.Name, flags(other))
		}
	}
	return err
}

// flags returns the options that name a record's place to pillarctl.
func flags(at model.Address) string {
	text := strings.TrimSpace("--" + at.Target.Kind + " " + shellWord(at.Target.ID))
	if at.Env != model.BaseEnv {
		text += " --env " + shellWord(at.Env)
	}
	return text
}

// shellWord quotes text for a command in a hint.
func shellWord(text string) string { return wire.ShellWord(text) }

func notEditable(at model.Address) error {
	return wire.Errorf(wire.Conflict, "%s is a secret, and secrets can't be edited", at).
		WithHint("replace it with: pillarctl rotate %s %s", shellWord(at.Name), flags(at))
}

func secretNeedsTarget(p ops.Place) error {
	if p.Target == (model.Target{}) {
		return invalid("a secret must name its target").WithHint("add --minion ID or --set NAME, or --root to give it to every minion")
	}
	return nil
}

func (c *call) set(req ops.SetRequest) (ops.Change, error) {
	at, old, err := c.current(req.RecordRequest)
	switch {
	case err != nil:
	case old != nil && old.Secret() && (!req.Secret || !c.lost(old) || c.heldByAnother(old)):
		err = notEditable(at)
	case req.Secret:
		err = secretNeedsTarget(req.Place)
	}
	if err != nil {
		return ops.Change{}, err
	}
	r, err := c.draft(at, old, req)
	if err != nil {
		return ops.Change{}, err
	}
	change, err := c.save(r, old, "set")
	change.Notes = append(change.Notes, kindNotes(r, old, req)...)
	return change, err
}

func (c *call) rotate(req ops.SetRequest) (ops.Change, error) {
	old, err := c.existing(req.RecordRequest)
	if err != nil {
		return ops.Change{}, err
	}
	if !old.Secret() {
		return ops.Change{}, invalid("%s is not a secret", old.Address).
			WithHint("change it with pillarctl set, or make it a secret with pillarctl seal")
	}
	// A forgotten --minion would give one minion's new secret to all.
	if err := secretNeedsTarget(req.Place); err != nil {
		return ops.Change{}, err
	}
	if req.Secret = true; !req.Generate && req.Ref == "" {
		req.Format = cmp.Or(req.Format, old.Format)
	}
	r, err := c.draft(old.Address, old, req)
	if err != nil {
		return ops.Change{}, err
	}
	change, err := c.save(r, old, "rotated")
	change.Notes = append(change.Notes, kindNotes(r, old, req)...)
	// Only a real write says so. A dry run that did would test guesses for free.
	if !c.dryRun && r.Ref == "" && resolve.Same(c.atHand(old), c.atHand(r)) {
		change.Notes = append(change.Notes, "the new value is the same as the old one, so whoever knew that one knows this")
	}
	return change, err
}

// draft reads a request into the record that is to follow old, which may be nil.
func (c *call) draft(at model.Address, old *model.Record, req ops.SetRequest) (*model.Record, error) {
	r := &model.Record{Address: at, Format: strings.ToLower(req.Format), Description: cmp.Or(old, &model.Record{}).Description}
	if err := cmp.Or(describe(&r.Description, req.Description), checkSecretOptions(req)); err != nil {
		return nil, err
	}
	if req.Secret {
		return r, c.draftSecret(r, old, req)
	}
	v, err := c.parse(req.Text, r.Format)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", at.Name, err)
	case r.Format == "" || r.Format == "string":
		r.Value.V, r.Format = v, ""
	default:
		r.Value.V, r.Text = v, strings.ToValidUTF8(string(req.Text), "")
	}
	return r, err
}

func conceal(at model.Address, v value.Value) (value.Value, error) {
	if v == nil || v == "" {
		return nil, invalid("the secret for %s is empty", at.Name)
	}
	return value.Conceal(v), nil
}

// hold makes v the secret value of r. Its format is then how rotate reads the next value:
// a string must not be cut short at a " #", and a dict must not turn into a string.
func hold(r *model.Record, v value.Value) (err error) {
	switch v.(type) {
	case string, value.Bytes:
		r.Format = ""
	case *value.Dict, *value.List:
		r.Format = cmp.Or(r.Format, string(formats.YAML))
	}
	r.Value.V, err = conceal(r.Address, v)
	return err
}

// parse reads one value that a caller wrote.
func (c *call) parse(text []byte, format string) (value.Value, error) {
	if err := c.checkSize(len(text)); err != nil {
		return nil, err
	}
	v, err := formats.Value(text, cmp.Or(formats.Format(format), formats.String))
	if err != nil {
		return nil, invalid("%v", err)
	}
	return v, nil
}

func (c *call) checkSize(size int) error {
	if limit := c.config.Limits.ValueBytes; size > int(limit) {
		return wire.Errorf(wire.TooLarge, "the value is larger than the limit value_bytes (%s)", limit)
	}
	return nil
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
		return wire.Errorf(wire.TooLarge, "the name and value nest deeper than the limit depth (%d)", c.config.Limits.Depth)
	}
	return c.index.Admit(r)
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

func firstFew(notes []string) []string {
	const few = 5
	if len(notes) <= few+1 {
		return notes
	}
	return append(notes[:few], fmt.Sprintf("and %d more like these", len(notes)-few))
}

func (c *call) seal(req ops.RecordRequest) (ops.Change, error) {
	old, err := c.existing(req)
	if err != nil {
		return ops.Change{}, err
	}
	if old.Secret() {
		return ops.Change{Summary: fmt.Sprintf("%s is already a secret", old.Address), Version: old.Version}, nil
	}
	r := &model.Record{Address: old.Address, Format: old.Format, Description: old.Description}
	if err := hold(r, old.Value.V); err != nil {
		return ops.Change{}, err
	}
	change, err := c.save(r, old, "sealed")
	change.Notes = append(change.Notes, fmt.Sprintf(
		"it has been in clear, and may be in caches and exports: replace it with pillarctl rotate %s %s", shellWord(r.Name), flags(r.Address)))
	return change, err
}

func (c *call) remove(req ops.RecordRequest) (ops.Change, error) {
	at, old, err := c.current(req)
	switch {
	case err != nil && wire.AsError(err).Code == wire.Damaged:
		// Removal is how a damaged record is mended.
	case err != nil:
		return ops.Change{}, err
	case old == nil:
		return ops.Change{}, c.noRecord(at)
	default:
		if !old.Secret() {
			c.archive(old)
		}
		// A secret leaves this mark too, so that whatever follows it gets a new version.
		c.archive(&model.Record{Address: at, Stamp: c.stamp(), Version: old.Version + 1, Deleted: true})
	}
	store.Records().Delete(c.tx, at.Key()...)
	c.retire(old)
	c.event.Names = []string{at.Name}
	return ops.Change{Summary: fmt.Sprintf("removed %s", at), Notes: c.requiredNotes(at)}, nil
}
