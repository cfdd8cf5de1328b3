package jinja

import (
	"errors"
	"maps"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// A frame holds the variables of one run of a template, block or macro.
type frame struct {
	slots    []value.Value
	parent   *frame
	context  *templateContext
	template *Template
	// extends points at the parent template, which is nil until extends has run.
	extends **Template
}

func (r *renderer) newFrame(parent *frame, scope *syntax.Scope) *frame {
	r.grow(slotBytes * (scope.Slots + 4))
	return &frame{slots: make([]value.Value, scope.Slots), parent: parent, context: parent.context, template: parent.template, extends: parent.extends}
}

func (f *frame) slot(ref syntax.Ref) *value.Value {
	for range ref.Up {
		f = f.parent
	}
	return &f.slots[ref.Slot]
}

// missing fills the slot of a variable that has no value, and stands for an omitted argument.
type missing struct{}

// poison fills the slot of a variable whose use is an error.
type poison struct{ err error }

// Jinja shows such a macro an internal object.
var errOutlived = errors.New("a macro that outlives its loop is left to Salt")

func (r *renderer) openScope(f *frame, scope *syntax.Scope) {
	r.step(1 + len(scope.Vars))
	for i := range scope.Vars {
		switch v := &scope.Vars[i]; v.Start {
		case syntax.Unset:
			f.slots[v.Slot] = missing{}
		case syntax.FromContext:
			f.slots[v.Slot] = r.lookup(f.context, v.Name)
		case syntax.FromOuter:
			f.slots[v.Slot] = *f.slot(v.Outer)
		case syntax.Parameter:
		}
	}
}

func (r *renderer) closeScope(f *frame, scope *syntax.Scope) {
	for i := range scope.Vars {
		if v := &scope.Vars[i]; v.Start == syntax.Parameter {
			f.slots[v.Slot] = r.lib.outlived
		} else {
			f.slots[v.Slot] = missing{}
		}
	}
}

func (r *renderer) variable(f *frame, n *syntax.Name) value.Value {
	v := *f.slot(n.Ref)
	switch v := v.(type) {
	case missing:
		return r.undefined(n.Name)
	case *poison:
		r.line = n.Pos()
		r.check(v.err)
	}
	return v
}

// A templateContext is what a template shares with its blocks, its parent
// templates and those that it loads.
type templateContext struct {
	// vars holds the assignments at the top level.
	vars map[string]binding
	// inherited comes from the template that loaded this one. It never changes.
	inherited map[string]value.Value
	paths     *paths
	// blocks lists each block's versions, the youngest child's first.
	blocks map[string][]block
}

type binding struct {
	value    value.Value
	exported bool
}

func newContext(t *Template, inherited map[string]value.Value, p *paths) *templateContext {
	c := &templateContext{inherited: inherited, paths: p}
	c.addBlocks(t)
	return c
}

func (c *templateContext) bind(name string, v value.Value, exported bool) {
	if c.vars == nil {
		c.vars = map[string]binding{}
	}
	c.vars[name] = binding{v, exported && name[0] != '_'}
}

// visible returns what a template that is loaded with context inherits.
func (r *renderer) visible(f *frame, locals []*syntax.Name) map[string]value.Value {
	c := f.context
	size := len(c.inherited) + len(c.vars)
	r.step(size + len(locals))
	r.grow(4 * slotBytes * (size + len(locals)))
	all := make(map[string]value.Value, size)
	maps.Copy(all, c.inherited)
	for name, b := range c.vars {
		all[name] = b.value
	}
	for _, n := range locals {
		if v := *f.slot(n.Ref); !is[missing](v) {
			all[n.Name] = v
		}
	}
	return all
}

func (r *renderer) lookup(c *templateContext, name string) value.Value {
	if b, ok := c.vars[name]; ok {
		return b.value
	}
	if v, ok := c.inherited[name]; ok {
		return v
	}
	if v, ok := c.paths.variable(name); ok {
		return v
	}
	return r.global(name)
}

func (r *renderer) global(name string) value.Value {
	v, found := r.vars[name]
	if found {
		return v
	}
	if r.env.Var != nil {
		var err error
		if v, found, err = r.env.Var(name); err != nil {
			v, found = &poison{err}, true
		}
	}
	if !found {
		if v, found = r.lib.globals[name]; !found {
			v = missing{}
		}
	}
	if r.vars == nil {
		r.vars = map[string]value.Value{}
	}
	r.vars[name] = v
	return v
}

func (r *renderer) assign(f *frame, target syntax.Expr, v value.Value, top bool) {
	switch n := target.(type) {
	case *syntax.Name:
		*f.slot(n.Ref) = v
		if top {
			f.context.bind(n.Name, v, true)
		}
	case *syntax.Attr:
		ns, ok := r.eval(f, n.X).(*namespace)
		if !ok {
			r.fail("only a namespace's attribute can be assigned to")
		}
		ns.fields.Set(n.Key, v)
	case *syntax.Sequence:
		for i, item := range r.unpack(v, len(n.Items)) {
			r.assign(f, n.Items[i], item, top)
		}
	}
}

func (r *renderer) unpack(v value.Value, n int) []value.Value {
	items := r.items(v)
	if len(items) != n {
		r.fail("expected %d values to unpack", n)
	}
	return items
}
