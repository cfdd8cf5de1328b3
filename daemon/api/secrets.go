package api

import (
	"cmp"
	"context"
	"fmt"

	"pillard/daemon/formats"
	"pillard/daemon/generate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// writesValue keeps references for admins: one reads with the daemon's rights.
func writesValue(c *call, req ops.SetRequest) error {
	if err := writesPlace(c, req); err != nil || req.Ref == "" || c.Admin {
		return err
	}
	return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may make references", c.Name)
}

func checkSecretOptions(req ops.SetRequest) error {
	switch o := req.SecretOptions; {
	case o != ops.SecretOptions{} && !req.Secret:
		return invalid("only a secret can be generated, referenced or ephemeral").WithTerminalHint("add --secret")
	case o.Ref != "" && (o.Generate || o.Ephemeral):
		return invalid("a reference can't be generated or ephemeral too")
	case (o.Ref != "" || o.Generate) && (len(req.Text) > 0 || req.Format != "" && req.Format != "string"):
		return invalid("a generated or referenced secret takes no value and no format")
	case o.Recipe != ops.RecipeChanges{} && !o.Generate:
		return invalid("a length, special characters and minimum counts are for a generated secret").WithTerminalHint("add --generate")
	case o.TTL < 0:
		return invalid("the TTL must be above zero")
	}
	return nil
}

// draftSecret gives r its value, of whichever kind. Old may be nil.
func (c *call) draftSecret(r, old *model.Record, req ops.SetRequest) (err error) {
	old = cmp.Or(old, &model.Record{})
	var v value.Value
	switch {
	case req.Ref != "":
		if err := c.refs.Check(req.Ref); err != nil {
			return invalid("%v", err).WithHint("an example is vault://NAME/secret/data/db#password, where NAME is under sources in the config")
		}
		r.Ref, r.Value.V, r.Format = req.Ref, value.Conceal(nil), ""
		c.committed = append(c.committed, func() { c.tryReference(r, old) })
	case req.Generate:
		r.Recipe, r.Format = changeRecipe(old.Recipe, req.Recipe), ""
		if v, err = r.Recipe.Make(); err != nil {
			return invalid("no secret can be made for %s: %v", r.Name, err)
		}
	default:
		// The recipe outlasts a value that was given by hand.
		r.Recipe = old.Recipe
		if v, err = c.parse(req.Text, r.Format); err != nil {
			return fmt.Errorf("%s: %w", r.Name, err)
		}
	}
	if r.Ref == "" {
		if err := hold(r, v); err != nil {
			return err
		}
	}
	c.retire(old)
	// Rotation must not put on disk what was meant to stay off it.
	if r.Ref == "" && (req.Ephemeral || old.Ephemeral != nil) {
		return c.makeEphemeral(r, old, req.TTL)
	}
	if req.TTL != 0 {
		return invalid("only an ephemeral secret has a TTL").WithTerminalHint("add --ephemeral")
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

func changeRecipe(kept *generate.Recipe, changes ops.RecipeChanges) *generate.Recipe {
	r := *cmp.Or(kept, &generate.Recipe{Length: generate.DefaultLength})
	for part, change := range map[*int]*int{
		&r.Length: changes.Length, &r.MinLower: changes.MinLower, &r.MinUpper: changes.MinUpper,
		&r.MinDigits: changes.MinDigits, &r.MinSpecial: changes.MinSpecial,
	} {
		*part = *cmp.Or(change, part)
	}
	if changes.Specials != nil {
		r.Specials = *changes.Specials
	} else if r.Specials == "" && r.MinSpecial > 0 {
		r.Specials = generate.DefaultSpecials
	}
	return &r
}

// tryReference tells the admin at once of a reference that does not work.
// Giving the same one again is how a reference is rotated.
func (c *call) tryReference(r, old *model.Record) {
	before, had := c.refs.Peek(r.Ref)
	if old.Ref == r.Ref {
		c.noteError(c.refs.Expire(c.ctx, r.Ref))
	}
	now, err := c.valueOf(r)
	c.noteError(err)
	if old.Ref == r.Ref && had && value.Identical(before, now) {
		c.notes = append(c.notes, "the source gave the same value as before: change it there first")
	}
}

// retire lets go of what old held outside the store, once it is replaced or removed.
func (c *call) retire(old *model.Record) {
	if old != nil && old.Ref != "" {
		c.committed = append(c.committed, func() { c.noteError(c.sweep(context.WithoutCancel(c.ctx))) })
	}
}

func (c *call) noteError(err error) {
	if err != nil {
		c.notes = append(c.notes, err.Error())
	}
}

// atHand returns r's value without fetching it, or nil.
func (a *API) atHand(r *model.Record) value.Value {
	switch {
	case r.Ephemeral != nil:
		return a.ephemerals.get(r.Ephemeral.ID)
	case r.Ref != "":
		if v, ok := a.refs.Peek(r.Ref); ok {
			return v
		}
		return nil
	}
	return r.Value.V
}

func (a *API) secretState(r *model.Record) ops.SecretState {
	state := ops.SecretState{Recipe: r.Recipe, Ref: r.Ref, Ephemeral: r.Ephemeral != nil, Lost: a.lost(r)}
	if r.Ephemeral != nil && r.Ephemeral.TTL > 0 {
		state.Expires = new(r.Time.Add(r.Ephemeral.TTL))
	}
	return state
}

func notEditable(at model.Address) error {
	return errs.Errorf(errs.Conflict, "%s is a secret, and secrets can't be edited", at).
		WithCommand("replace it with", "pillarctl rotate %s %s", errs.ShellWord(at.Name), placeFlags(at))
}

func secretNeedsTarget(p ops.Place) error {
	if p.Target == (model.Target{}) {
		return invalid("a secret must name its target").WithTerminalHint("add --minion ID or --set NAME, or --root to give it to every minion")
	}
	return nil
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
