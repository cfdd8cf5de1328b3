package api

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/py/pyjson"
)

// Only admins declare: whoever sets a schema can test guesses at a secret with it.
func (a *API) declarationOps() {
	write(a, ops.Declare, admins, (*call).declare)
	write(a, ops.Undeclare, admins, (*call).undeclare)
	read(a, ops.Declarations, members, (*call).declarations)
}

func (c *call) aboutDeclaration(req ops.UndeclareRequest) (scope string) {
	c.event.Names = []string{req.Name}
	if req.Project == "" {
		return "for everyone"
	}
	c.event.Projects = []string{req.Project}
	return "for project " + req.Project
}

func (c *call) declare(req ops.DeclareRequest) (ops.Change, error) {
	old, err := store.Declarations().Get(c.view, req.Project, req.Name)
	if err == nil && req.Project != "" {
		_, err = c.findProject(req.Project)
	}
	d := *cmp.Or(old, &model.Declaration{Name: req.Name, Project: req.Project})
	err = cmp.Or(err, expect(req.Expect, "the declaration of "+req.Name, d.Stamp))
	d.Stamp, d.Required = c.stamp(), *cmp.Or(req.Required, &d.Required)
	if err := cmp.Or(err, checkKey(req.Name), describe(&d.Description, req.Description), c.readSchema(&d, req.Schema)); err != nil {
		return ops.Change{}, err
	}
	if req.NoDefault {
		d.Default = nil
	}
	if req.Default != nil {
		v, err := c.parse([]byte(*req.Default), strings.ToLower(req.Format))
		if err != nil {
			return ops.Change{}, fmt.Errorf("the default: %w", err)
		}
		d.Default = &model.Held{V: v}
	}
	store.Declarations().Put(c.tx, &d, d.Project, d.Name)
	after := c.after()
	if d.Default != nil {
		r := &model.Record{Address: model.Address{Name: d.Name}, Value: *d.Default}
		if err := cmp.Or(c.admit(r), after.AdmitFor(r, d.Reach())); err != nil {
			return ops.Change{}, fmt.Errorf("the default: %w", err)
		}
	}
	change := ops.Change{Summary: fmt.Sprintf("declared %s %s", d.Name, c.aboutDeclaration(req.UndeclareRequest))}
	if req.Schema != nil {
		change.Notes = c.breaches(after, d.Name)
	}
	if d.Required && d.Default == nil {
		change.Notes = append(change.Notes, "a minion that lacks it now gets _errors, and runs no states")
	}
	return change, nil
}

func (c *call) readSchema(d *model.Declaration, text *string) error {
	if text == nil {
		return nil
	}
	if d.Schema = ""; strings.TrimSpace(*text) == "" {
		return nil
	}
	// YAML 1.1 reads most JSON, but not its tabs or its 1e3.
	schema, err := c.parse([]byte(*text), "json")
	if err != nil {
		if schema, err = c.parse([]byte(*text), "yaml"); err != nil {
			return fmt.Errorf("the schema is neither JSON nor YAML: %w", err)
		}
	}
	d.Schema = pyjson.Line(schema)
	_, err = resolve.CompileSchema(d.Schema)
	return err
}

// breaches names the stored records that a new schema does not admit.
func (c *call) breaches(after *resolve.Index, name string) []string {
	var found []string
	for row := range store.Records().Scan(c.view) {
		if !model.Overlap(row.Last(), name) {
			continue
		}
		if r, err := row.Open(); err == nil {
			if err := after.Admit(r); err != nil {
				found = append(found, fmt.Sprintf("%s now fails its minions: %v", r.Address, err))
			}
		}
	}
	return firstFew(found)
}

// requiredNotes names the required keys that a removed record may have been the only one to give.
func (c *call) requiredNotes(at model.Address) (notes []string) {
	for row := range store.Declarations().Scan(c.view) {
		if !model.Overlap(row.Last(), at.Name) {
			continue
		}
		if d, err := row.Open(); err == nil && d.Required && d.Default == nil && c.index.Meet(d.Reach(), c.index.Reach(at.Target)) {
			notes = append(notes, d.Name+" is required: a minion that has it from no other layer gets _errors, and runs no states")
		}
	}
	return firstFew(notes)
}

func (c *call) undeclare(req ops.UndeclareRequest) (ops.Change, error) {
	scope := c.aboutDeclaration(req)
	if store.Declarations().Delete(c.tx, req.Project, req.Name) == 0 {
		return ops.Change{}, notFound(req.Name, lastParts(store.Declarations().Scan(c.view, req.Project), nil), "%s is not declared %s", req.Name, scope)
	}
	return ops.Change{Summary: fmt.Sprintf("removed the declaration of %s %s", req.Name, scope)}, nil
}

func (c *call) declarations(ops.None) ([]ops.Declaration, error) {
	all, err := store.Declarations().All(c.view)
	shown := []ops.Declaration{}
	for _, d := range all {
		if d.Project != "" && !c.may(model.Read, d.Project) {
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
