// Package apply makes the store match one YAML file, and writes the store as such a file.
// Each difference becomes a step that is an ordinary operation, with that operation's own checks
// and rights. All steps share one transaction.
package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/config"
	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// A result lists this many of its steps.
const maxSteps = 1000

// Register adds the package's operations to g.
func Register(g *gate.Gate, limits config.Limits) {
	gate.Write(g, ops.Apply, gate.Members(), func(c *gate.Call, req ops.ApplyRequest) (ops.Change, error) {
		change, err := apply(c, req, limits)
		if err != nil {
			return change, fmt.Errorf("nothing was applied: %w", err)
		}
		return change, nil
	})
	gate.Read(g, ops.ExportAll, gate.Members(), export)
}

func apply(c *gate.Call, req ops.ApplyRequest, limits config.Limits) (ops.Change, error) {
	if len(req.Text) > int(limits.ImportBytes) {
		return ops.Change{}, errs.Errorf(errs.TooLarge, "the file is larger than the limit import_bytes (%s)", limits.ImportBytes)
	}
	top, err := formats.File(req.Text, formats.YAML)
	if err != nil {
		return ops.Change{}, errs.Invalidf("%v", err)
	}
	f, err := parse(top)
	if err != nil {
		return ops.Change{}, err
	}
	count := 0
	for _, p := range f.places {
		count += len(p.records)
	}
	if count > limits.ImportValues {
		return ops.Change{}, errs.Errorf(errs.TooLarge, "the file has more values than the limit import_values (%d)", limits.ImportValues)
	}
	r := &run{Call: c, ApplyRequest: req, file: f}
	err = c.Batch(func() error {
		// Attaching comes after the values, so that it is the new ones that must fit the new schemas.
		for _, stage := range []func(){r.applyProjects, r.grant, r.applySets, r.detach, r.declare, r.applyRecords, r.attach, r.applyTemplates, r.pruneSets} {
			if stage(); r.err != nil {
				return r.err
			}
			c.Advance()
		}
		return nil
	})
	r.change.Summary = "the store already matches the file"
	if r.count > 0 {
		r.change.Summary = "applied the file, with " + english.Plural(r.count, "change", "")
	}
	r.change.Notes = errs.FirstFew(r.change.Notes)
	return r.change, err
}

// A run is one application of a file. After its first error it does nothing more.
type run struct {
	*gate.Call
	ops.ApplyRequest
	*file
	change ops.Change
	count  int
	err    error
}

// ok keeps err, if it is the first, with the line of the file that it is about.
func (r *run) ok(line int, err error) bool {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("line %d: %w", line, err)
	}
	return r.err == nil
}

// step makes one change, and leaves it to be audited.
func step[Req ops.Writer](r *run, line int, op ops.Op[Req, ops.Change], req Req) (summary string) {
	if r.err != nil {
		return ""
	}
	change, err := gate.Step(r.Call, op, req)
	r.ok(line, err)
	r.did(change.Summary)
	return change.Summary
}

func (r *run) did(summary string) {
	if r.count++; r.count <= maxSteps {
		r.change.Steps = append(r.change.Steps, summary)
	}
}

// audit records the steps since the last audit as one event, which only the teams that they concern can see.
func (r *run) audit(what string) {
	if r.err == nil && !r.DryRun {
		r.Audit(r.Tx, what)
	}
	r.Event = model.Event{}
}

// mayCompare refuses what the caller may not read, or "no change" would confirm a guess.
func (r *run) mayCompare(line int, projects ...string) bool {
	hidden := len(projects) == 0 || slices.ContainsFunc(projects, func(p string) bool { return !r.May(model.Read, p) })
	return !hidden || r.ok(line, r.Check(r.NeedAdmin()))
}

func (r *run) applyProjects() {
	for _, p := range r.projects {
		req := ops.ProjectRequest{Name: p.is.Name, Match: p.is.Match, Description: &p.is.Description}
		switch old := r.Index.Project(p.is.Name); {
		case !r.mayCompare(p.line, p.is.Name):
		case old == nil:
			r.audit(step(r, p.line, ops.ProjectCreate, req))
		case !slices.Equal(old.Match, p.is.Match) || old.Description != p.is.Description:
			r.audit(step(r, p.line, ops.ProjectUpdate, req))
		}
	}
}

func (r *run) grant() {
	// Each step rewrites its project, so a project's next step must see it. The projects take turns.
	queues := map[int][]at[ops.GrantRequest]{}
	for _, p := range r.projects {
		old, turn := r.Index.Project(p.is.Name).Teams, 0
		for _, team := range model.SortedSet(slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(p.is.Teams))) {
			if rights, named := p.is.Teams[team]; (named || r.Prune) && !slices.Equal(rights, old[team]) {
				queues[turn] = append(queues[turn], at[ops.GrantRequest]{p.line, ops.GrantRequest{Project: p.is.Name, Group: team, Rights: rights}})
				turn++
			}
		}
	}
	for turn := range len(queues) {
		for _, req := range queues[turn] {
			r.audit(step(r, req.line, ops.ProjectGrant, req.is))
		}
		r.Advance()
	}
}

func (r *run) applySets() {
	for _, s := range r.sets {
		req := ops.VarsetRequest{Name: s.is.Name, Project: s.is.Project, Priority: &s.is.Priority, Description: &s.is.Description}
		switch old := r.Index.Set(s.is.Name); {
		case old == nil:
			r.audit(step(r, s.line, ops.VarsetCreate, req))
		case !r.ok(s.line, r.Check(r.Need(model.Read, model.InSet(old.Name)))):
		case old.Project != s.is.Project:
			r.ok(s.line, errs.Errorf(errs.Conflict, "set %s belongs to %s, and a set's owner can't be changed", old.Name, cmp.Or(old.Project, "no project")))
		case old.Priority != s.is.Priority || old.Description != s.is.Description:
			r.audit(step(r, s.line, ops.VarsetUpdate, req))
		}
	}
}

func (r *run) detach() {
	for _, s := range r.sets {
		if extra := r.Index.Set(s.is.Name).Attached.Without(s.is.Attached); r.Prune && !extra.Empty() {
			r.audit(step(r, s.line, ops.VarsetDetach, ops.AttachRequest{Name: s.is.Name, Reach: extra}))
		}
	}
}

func (r *run) attach() {
	for _, s := range r.sets {
		if lacking := s.is.Attached.Without(r.Index.Set(s.is.Name).Attached); !lacking.Empty() {
			r.audit(step(r, s.line, ops.VarsetAttach, ops.AttachRequest{Name: s.is.Name, Reach: lacking}))
		}
	}
}

func (r *run) declare() {
	named := map[[2]string]bool{}
	for _, d := range r.declarations {
		named[[2]string{d.is.Project, d.is.Name}] = true
	}
	for _, p := range r.projects {
		for name := range store.LastParts(store.Declarations().Scan(r.View, p.is.Name), nil) {
			if r.Prune && !named[[2]string{p.is.Name, name}] {
				r.audit(step(r, p.line, ops.Undeclare, ops.UndeclareRequest{Name: name, Project: p.is.Name}))
			}
		}
	}
	for _, d := range r.declarations {
		want := d.is
		old, err := store.Declarations().Get(r.View, want.Project, want.Name)
		if !r.ok(d.line, err) || old != nil && old.Required == want.Required && old.Schema == want.Schema && old.Description == want.Description &&
			(old.Default == nil) == (want.Default == nil) && (old.Default == nil || value.Identical(old.Default.V, want.Default.V)) {
			continue
		}
		req := ops.DeclareRequest{Required: &want.Required, Schema: &want.Schema, Description: &want.Description, NoDefault: want.Default == nil}
		if req.Name, req.Project = want.Name, want.Project; want.Default != nil {
			req.Parsed = &ops.Value{V: want.Default.V}
		}
		r.audit(step(r, d.line, ops.Declare, req))
	}
}

func (r *run) applyTemplates() {
	for _, t := range r.templates {
		want := t.is
		req := ops.TemplateRequest{Name: want.Name, State: &want.State, Saltenv: &want.Saltenv, Projects: &want.Projects, Params: &want.Params, Description: &want.Description}
		switch old, err := store.Templates().Get(r.View, want.Name); {
		case !r.ok(t.line, err):
		case old == nil:
			r.audit(step(r, t.line, ops.TemplateCreate, req))
		case !r.mayCompare(t.line, old.Projects...):
		case old.State != want.State || old.Saltenv != want.Saltenv || old.Description != want.Description ||
			!slices.Equal(old.Projects, want.Projects) || !slices.Equal(old.Params, want.Params):
			r.audit(step(r, t.line, ops.TemplateUpdate, req))
		}
	}
}

// pruneSets removes the sets of the file's projects that the file lacks.
func (r *run) pruneSets() {
	lines, named := map[string]int{}, map[string]bool{}
	for _, p := range r.projects {
		lines[p.is.Name] = p.line
	}
	for _, s := range r.sets {
		named[s.is.Name] = true
	}
	for name := range store.LastParts(store.Sets().Scan(r.View), nil) {
		set := r.Index.Set(name)
		if !r.Prune || set == nil || named[name] || lines[set.Project] == 0 {
			continue
		}
		// Removed one by one, its secrets need Force.
		r.prune(place{line: lines[set.Project], target: model.InSet(name)})
		r.audit(step(r, lines[set.Project], ops.VarsetRemove, ops.VarsetRemoval{Removal: ops.Removal{Name: name}, WithValues: true, Force: r.Force}))
	}
}

func (r *run) note(format string, args ...any) {
	r.change.Notes = append(r.change.Notes, fmt.Sprintf(format, args...))
}
