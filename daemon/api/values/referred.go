package values

import (
	"cmp"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// checkNotReferred refuses to remove a record, or without a name a whole set, that a file refers to.
func (s *Service) checkNotReferred(c *gate.Call, at model.Address, force bool) error {
	if force {
		return nil
	}
	inPillars := at.Name != "" && !c.Index.Reach(at.Target).Empty()
	var places []string
	for _, r := range s.references() {
		inSet := at.Target == model.InSet(r.Set) && (at.Name == "" || r.Reads(r.Set, at.Name))
		if inSet || inPillars && r.Reads("", at.Name) {
			places = append(places, errs.FileAndLine(r.File, r.Line))
		}
	}
	if len(places) == 0 {
		return nil
	}
	what, where := at.String(), "a pillar file"
	if at.Name == "" {
		what = at.Target.String()
	}
	// The files may be other teams'.
	if c.Admin {
		where = strings.Join(errs.FirstFew(slices.Compact(places)), ", ")
	}
	return errs.Errorf(errs.Conflict, "%s is referred to in %s, whose minions may get errors without it", what, where).
		WithHint("take out the reference first").WithTerminalHint("or add --force")
}

func (s *Service) isReferred(set string) bool {
	return slices.ContainsFunc(s.references(), func(r *crossref.Ref) bool { return r.Set == set })
}

// mayNameSet keeps for admins the name of a set that files refer to already. Its values may reach any minion.
func (s *Service) mayNameSet(c *gate.Call, name string) error {
	if c.Admin || !s.isReferred(name) {
		return nil
	}
	return c.Check(errs.Errorf(errs.Denied, "%s is not an admin, and a pillar file refers to a set named %s", c.Name, name).
		WithHint("choose another name, or have an admin create the set for your project"))
}

// StoreSecret writes a new secret into a set, which it creates if need be.
func (s *Service) StoreSecret(c *gate.Call, at model.Address, v value.Value) error {
	if err := cmp.Or(model.CheckGroupName("set", at.Target.ID), model.CheckKey(at.Name), model.CheckText("environment", at.Env)); err != nil {
		return err
	}
	if _, exists := store.Sets().Find(c.View, at.Target.ID); !exists {
		putSet(c, model.Set{Name: at.Target.ID})
	}
	r := &model.Record{Address: at}
	if err := hold(r, v); err != nil {
		return err
	}
	_, err := s.put(c, r, nil)
	return err
}
