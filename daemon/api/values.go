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
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func (a *API) valueOps() {
	write(a, ops.Set, writesValue, (*call).set)
	write(a, ops.Rotate, writesValue, (*call).rotate)
	write(a, ops.Seal, writesPlace, (*call).seal)
	write(a, ops.Remove, writesPlace, (*call).remove)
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
			WithTerminalHint("change it with pillarctl set, or make it a secret with pillarctl seal")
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
		"it has been in clear, and may be in caches and exports: replace it with pillarctl rotate %s %s", errs.ShellWord(r.Name), placeFlags(r.Address)))
	return change, err
}

func (c *call) remove(req ops.RecordRequest) (ops.Change, error) {
	at, old, err := c.current(req)
	switch {
	case err != nil && errs.From(err).Code == errs.Damaged:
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
