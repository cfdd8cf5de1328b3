package jinja

import (
	"maps"
	"slices"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

func (r *renderer) extends(f *frame, n *syntax.Extends) {
	if *f.extends != nil {
		r.fail("a template can extend only one other")
	}
	*f.extends = r.load(r.eval(f, n.Template)).Template
	f.context.addBlocks(*f.extends)
}

// A block is one template's version of a named block.
type block struct {
	node     *syntax.Block
	template *Template
}

func (c *templateContext) addBlocks(t *Template) {
	for _, n := range t.program.Blocks {
		if c.blocks == nil {
			c.blocks = map[string][]block{}
		}
		c.blocks[n.Name] = append(slices.Clip(c.blocks[n.Name]), block{n, t})
	}
}

// templateSelf is the variable self, whose attributes are the blocks.
type templateSelf struct{ context *templateContext }

// A blockCall is super, or an attribute of self. It runs the first of its versions.
type blockCall struct {
	context  *templateContext
	versions []block
}

func (r *renderer) blockCall(c *templateContext, versions []block) value.Value {
	if len(versions) == 0 {
		return r.undefined("super")
	}
	return &blockCall{c, versions}
}

func (r *renderer) enterBlock(f *frame, n *syntax.Block) {
	if n.Top && *f.extends != nil {
		return
	}
	c := f.context
	versions := c.blocks[n.Name]
	if n.Required && len(versions) < 2 {
		r.fail("the required block %s is missing", n.Name)
	}
	if n.Scoped {
		r.step(len(c.blocks))
		c = &templateContext{inherited: r.visible(f, n.Locals), paths: c.paths, blocks: maps.Clone(c.blocks)}
	}
	r.runBlock(c, versions[0])
}

func (r *renderer) runBlock(c *templateContext, b block) {
	n := b.node
	caller := r.descend(b.template)
	f := r.newFrame(&frame{context: c, template: b.template}, &n.Scope)
	if n.Self != nil {
		f.slots[n.Self.Slot] = &templateSelf{c}
	}
	if n.Super != nil {
		versions := c.blocks[n.Name]
		if slices.Contains(versions[slices.Index(versions, b)+1:], b) {
			r.refuse("a template that extends itself")
		}
		f.slots[n.Super.Slot] = r.blockCall(c, versions[slices.Index(versions, b)+1:])
	}
	r.openScope(f, &n.Scope)
	r.run(f, n.Body)
	r.ascend(caller)
}
