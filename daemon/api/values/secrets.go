package values

import (
	"cmp"
	"fmt"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/secrets"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// writesValue keeps references for admins: one reads with the daemon's rights.
func writesValue(c *gate.Call, req ops.SetRequest) error {
	if err := c.NeedWrite(req.Whole().Target); err != nil || req.Ref == "" || c.Admin {
		return err
	}
	return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may make references", c.Name)
}

func checkSecretOptions(req ops.SetRequest) error {
	switch o := req.SecretOptions; {
	case o != ops.SecretOptions{} && !req.Secret:
		return errs.Invalidf("only a secret can be generated, referenced or ephemeral").WithTerminalHint("add --secret")
	case o.Ref != "" && (o.Generate || o.Ephemeral):
		return errs.Invalidf("a reference can't be generated or ephemeral too")
	case (o.Ref != "" || o.Generate) && (len(req.Text) > 0 || req.Format != "" && req.Format != "string"):
		return errs.Invalidf("a generated or referenced secret takes no value and no format")
	case o.Recipe != ops.RecipeChanges{} && !o.Generate:
		return errs.Invalidf("a length, special characters and minimum counts are for a generated secret").WithTerminalHint("add --generate")
	case o.PerMinion && (!o.Generate || o.Ephemeral):
		return errs.Invalidf("a secret for each minion is generated, and can't be ephemeral").WithTerminalHint("use --generate --per-minion")
	case o.PerMinion && req.Target.Kind == model.KindMinion:
		return errs.Invalidf("a secret for each minion belongs in a set").WithTerminalHint("name one with --set")
	case o.Minion != "":
		return errs.Invalidf("only a secret that is generated for each minion can be rotated for one of them")
	case o.TTL < 0:
		return errs.Invalidf("the TTL must be above zero")
	}
	return nil
}

// draftSecret gives r its value, of whichever kind. Old may be nil.
func (s *Service) draftSecret(c *gate.Call, r, old *model.Record, req ops.SetRequest) (err error) {
	old = cmp.Or(old, &model.Record{})
	var v value.Value
	switch {
	case req.PerMinion || old.Seed != nil:
		return s.draftPerMinion(c, r, old, req)
	case req.Ref != "":
		if err := s.secrets.CheckReference(req.Ref); err != nil {
			return errs.Invalidf("%v", err).WithHint("an example is vault://NAME/secret/data/db#password, where NAME is under sources in the config")
		}
		r.Ref, r.Value.V, r.Format = req.Ref, value.Conceal(nil), ""
		c.AfterCommit(func() { s.secrets.TryReference(c, r, old) })
	case req.Generate:
		r.Recipe, r.Format = req.Recipe.Apply(old.Recipe), ""
		if v, err = r.Recipe.Make(); err != nil {
			return errs.Invalidf("no secret can be made for %s: %v", r.Name, err)
		}
	default:
		// The recipe outlasts a value that was given by hand.
		r.Recipe, r.ByHand = old.Recipe, old.Recipe != nil
		if v, err = s.limits.Parse(req.Text, r.Format); err != nil {
			return fmt.Errorf("%s: %w", r.Name, err)
		}
	}
	if r.Ref == "" {
		if err := hold(r, v); err != nil {
			return err
		}
	}
	s.secrets.Retire(c, old)
	// Rotation must not put on disk what was meant to stay off it.
	if r.Ref == "" && (req.Ephemeral || old.Ephemeral != nil) {
		return s.secrets.MakeEphemeral(c, r, old, req.TTL)
	}
	if req.TTL != 0 {
		return errs.Invalidf("only an ephemeral secret has a TTL").WithTerminalHint("add --ephemeral")
	}
	return nil
}

// kindNotes says where a secret now lives, if the request may have meant another place.
func kindNotes(r, old *model.Record, req ops.SetRequest) []string {
	switch {
	case r.Ephemeral != nil && !req.Ephemeral:
		return []string{"it stays ephemeral, so a restart loses it; to store it, remove it first"}
	case old != nil && old.Ref != "" && r.Ref == "":
		return []string{fmt.Sprintf("it is no longer fetched from %s, where nothing was changed", old.Ref)}
	}
	return nil
}

func notEditable(at model.Address) error {
	return errs.Errorf(errs.Conflict, "%s is a secret, and secrets can't be edited", at).
		WithCommand("replace it with", "pillarctl rotate %s %s", errs.ShellWord(at.Name), ops.PlaceFlags(at))
}

func secretNeedsTarget(p ops.Place) error {
	if p.Target == (model.Target{}) {
		return errs.Invalidf("a secret must name its target").WithTerminalHint("add --minion ID or --set NAME, or --root to give it to every minion")
	}
	return nil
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
	r.Value.V, err = secrets.Conceal(r.Address, v)
	return err
}
