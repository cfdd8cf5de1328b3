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
	"pillard/saltbridge/py/pyjson"
)

func aboutDeclaration(c *gate.Call, req ops.UndeclareRequest) (scope string) {
	c.Event.Names = []string{req.Name}
	if req.Project == "" {
		return "for everyone"
	}
	c.Event.Projects = []string{req.Project}
	return "for project " + req.Project
}

func (s *Service) declare(c *gate.Call, req ops.DeclareRequest) (ops.Change, error) {
	old, err := store.Declarations().Get(c.View, req.Project, req.Name)
	if err == nil && req.Project != "" {
		_, err = c.FindProject(req.Project)
	}
	d := *cmp.Or(old, &model.Declaration{Name: req.Name, Project: req.Project})
	err = cmp.Or(err, req.Check("the declaration of "+req.Name, d.Stamp))
	d.Stamp, d.Required = c.Stamp(), *cmp.Or(req.Required, &d.Required)
	if err := cmp.Or(err, model.CheckKey(req.Name), model.Describe(&d.Description, req.Description), s.readSchema(&d, req.Schema)); err != nil {
		return ops.Change{}, err
	}
	if c.ReadOnly && d.Schema != cmp.Or(old, &model.Declaration{}).Schema {
		return ops.Change{}, c.Check(errs.Errorf(errs.Denied, "%s is read-only, and may not try out a schema, which could test guesses at a secret", c.Name))
	}
	if req.NoDefault {
		d.Default = nil
	}
	if req.Parsed != nil {
		d.Default = &model.Held{V: req.Parsed.V}
	}
	if req.Default != nil {
		v, err := s.limits.Parse([]byte(*req.Default), strings.ToLower(req.Format))
		if err != nil {
			return ops.Change{}, fmt.Errorf("the default: %w", err)
		}
		d.Default = &model.Held{V: v}
	}
	store.Declarations().Put(c.Tx, &d, d.Project, d.Name)
	after := c.After()
	if d.Default != nil {
		r := &model.Record{Address: model.Address{Name: d.Name}, Value: *d.Default}
		if err := cmp.Or(s.limits.Admit(c, r), after.AdmitFor(r, d.Reach())); err != nil {
			return ops.Change{}, fmt.Errorf("the default: %w", err)
		}
	}
	change := ops.Change{Summary: fmt.Sprintf("declared %s %s", d.Name, aboutDeclaration(c, req.UndeclareRequest))}
	if req.Schema != nil && !c.InBatch {
		change.Notes = breaches(c, after, d.Name)
	}
	if d.Required && d.Default == nil {
		change.Notes = append(change.Notes, "a minion that lacks it now gets _errors, and runs no states")
	}
	return change, nil
}

func (s *Service) readSchema(d *model.Declaration, text *string) error {
	if text == nil {
		return nil
	}
	old := d.Schema
	if d.Schema = ""; strings.TrimSpace(*text) == "" {
		return nil
	}
	// YAML 1.1 reads most JSON, but not its tabs or its 1e3.
	schema, err := s.limits.Parse([]byte(*text), "json")
	if err != nil {
		if schema, err = s.limits.Parse([]byte(*text), "yaml"); err != nil {
			return fmt.Errorf("the schema is neither JSON nor YAML: %w", err)
		}
	}
	if d.Schema = pyjson.Line(schema); d.Schema == old {
		return nil
	}
	return resolve.CheckSchema(d.Schema)
}

// breaches names the stored records that a new schema does not admit.
func breaches(c *gate.Call, after *resolve.Index, name string) []string {
	var found []string
	for row := range store.Records().Scan(c.View) {
		if !model.Overlap(row.Last(), name) {
			continue
		}
		if r, err := row.Open(); err == nil {
			if err := after.Admit(r); err != nil {
				found = append(found, fmt.Sprintf("%s now fails its minions: %v", r.Address, err))
			}
		}
	}
	return errs.FirstFew(found)
}

// requiredNotes names the required keys that a removed record may have been the only one to give.
func requiredNotes(c *gate.Call, at model.Address) (notes []string) {
	for row := range store.Declarations().Scan(c.View) {
		if !model.Overlap(row.Last(), at.Name) {
			continue
		}
		if d, err := row.Open(); err == nil && d.Required && d.Default == nil && c.Index.Meet(d.Reach(), c.Index.Reach(at.Target)) {
			notes = append(notes, d.Name+" is required: a minion that has it from no other layer gets _errors, and runs no states")
		}
	}
	return errs.FirstFew(notes)
}

func undeclare(c *gate.Call, req ops.UndeclareRequest) (ops.Change, error) {
	scope := aboutDeclaration(c, req)
	if store.Declarations().Delete(c.Tx, req.Project, req.Name) == 0 {
		return ops.Change{}, errs.NotFoundNear(req.Name, store.LastParts(store.Declarations().Scan(c.View, req.Project), nil), "%s is not declared %s", req.Name, scope)
	}
	return ops.Change{Summary: fmt.Sprintf("removed the declaration of %s %s", req.Name, scope)}, nil
}

func declarations(c *gate.Call, _ ops.None) ([]ops.Declaration, error) {
	all, err := store.Declarations().All(c.View)
	shown := []ops.Declaration{}
	for _, d := range all {
		if d.Project != "" && !c.May(model.Read, d.Project) {
			continue
		}
		one := ops.Declaration{Name: d.Name, Project: d.Project, Required: d.Required, Schema: d.Schema, Description: d.Description, Stamp: d.Stamp}
		if d.Default != nil {
			one.Default = &ops.Value{V: d.Default.V}
		}
		shown = append(shown, one)
	}
	return shown, err
}
