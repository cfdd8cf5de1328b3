package values

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (s *Service) set(c *gate.Call, req ops.SetRequest) (ops.Change, error) {
	at, old, err := current(c, req.RecordRequest)
	switch {
	case err != nil:
	case old != nil && old.Secret() && (!req.Secret || !s.secrets.Lost(old) || s.secrets.HeldByAnother(old)):
		err = notEditable(at)
	case req.Secret:
		err = secretNeedsTarget(req.Place)
	}
	if err != nil {
		return ops.Change{}, err
	}
	r, err := s.draft(c, at, old, req)
	if err != nil {
		return ops.Change{}, err
	}
	change, err := s.save(c, r, old, "set")
	change.Notes = append(change.Notes, kindNotes(r, old, req)...)
	return change, err
}

func (s *Service) rotate(c *gate.Call, req ops.SetRequest) (ops.Change, error) {
	switch secret, minion, err := forOneMinion(c, req); {
	case err != nil:
		return ops.Change{}, err
	case secret != nil:
		return rotateForMinion(c, secret, minion, req)
	}
	old, err := existing(c, req.RecordRequest)
	if err != nil {
		return ops.Change{}, err
	}
	if !old.Secret() {
		return ops.Change{}, errs.Invalidf("%s is not a secret", old.Address).
			WithTerminalHint("change it with pillarctl set, or make it a secret with pillarctl seal")
	}
	// A forgotten --minion would give one minion's new secret to all.
	if err := secretNeedsTarget(req.Place); err != nil {
		return ops.Change{}, err
	}
	if req.Secret = true; !req.Generate && req.Ref == "" {
		req.Format = cmp.Or(req.Format, old.Format)
	}
	r, err := s.draft(c, old.Address, old, req)
	if err != nil {
		return ops.Change{}, err
	}
	change, err := s.save(c, r, old, "rotated")
	change.Notes = append(change.Notes, kindNotes(r, old, req)...)
	// Only a real write says so. A dry run that did would test guesses for free.
	if !c.DryRun && r.Ref == "" && r.Seed == nil && resolve.Same(s.secrets.AtHand(old), s.secrets.AtHand(r)) {
		change.Notes = append(change.Notes, "the new value is the same as the old one, so whoever knew that one knows this")
	}
	return change, err
}

// draft reads a request into the record that is to follow old, which may be nil.
func (s *Service) draft(c *gate.Call, at model.Address, old *model.Record, req ops.SetRequest) (*model.Record, error) {
	r := &model.Record{Address: at, Format: strings.ToLower(req.Format), Description: cmp.Or(old, &model.Record{}).Description}
	if err := cmp.Or(model.Describe(&r.Description, req.Description), checkSecretOptions(req)); err != nil {
		return nil, err
	}
	if req.Secret {
		return r, s.draftSecret(c, r, old, req)
	}
	if req.Parsed != nil {
		r.Value.V = req.Parsed.V
		return r, nil
	}
	v, err := s.limits.Parse(req.Text, r.Format)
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

func (s *Service) seal(c *gate.Call, req ops.RecordRequest) (ops.Change, error) {
	old, err := existing(c, req)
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
	change, err := s.save(c, r, old, "sealed")
	change.Notes = append(change.Notes, "it has been in clear, and may be in caches and exports, so rotate it")
	change.Commands = append(change.Commands, fmt.Sprintf("pillarctl rotate %s %s", errs.ShellWord(r.Name), ops.PlaceFlags(r.Address)))
	return change, err
}

func (s *Service) remove(c *gate.Call, req ops.RecordRequest) (ops.Change, error) {
	at, old, err := current(c, req)
	switch {
	case err != nil && errs.From(err).Code == errs.Damaged:
		// Removal is how a damaged record is fixed.
	case err != nil:
		return ops.Change{}, err
	case old == nil:
		return ops.Change{}, noRecord(c, at)
	default:
		if !old.Secret() {
			s.archive(c, old)
		}
		// A secret leaves this mark too, so that whatever follows it gets a new version.
		s.archive(c, &model.Record{Address: at, Stamp: c.Stamp(), Version: old.Version + 1, Deleted: true})
	}
	if err := s.checkNotReferred(c, at, req.Force); err != nil {
		return ops.Change{}, err
	}
	store.Records().Delete(c.Tx, at.Key()...)
	s.secrets.Retire(c, old)
	c.Event.Names = []string{at.Name}
	return ops.Change{Summary: fmt.Sprintf("removed %s", at), Notes: requiredNotes(c, at)}, nil
}
