package sls

import (
	"slices"

	"pillard/saltbridge/value"
)

// state is what one file leaves for the next.
//
// Salt gives templates, execution modules and matchers each their grains and
// pillar, and which of those are one object depends on the release. Go follows
// the one change that real trees make, to the templates' grains. Any other
// hands back the whole tree.
type state struct {
	visible variables
	// pastTop is set once the top files are rendered.
	pastTop bool
	// lostTrack says that an estimate can't follow what an earlier file did, so that later ones may fail in Go alone.
	lostTrack bool
	// From 3008, modules read the templates' grains until they first fetch a list
	// or dict from them, and a copy after that.
	detached bool
	// unsure holds the grains that were changed when modules may have had their copy.
	unsure value.Dict
}

// variables are the grains and the pillar that a file's template and its functions see. They never change.
type variables struct {
	grains, pillar, moduleGrains, modulePillar *value.Dict
}

func (c *compile) begin() {
	o := c.opts
	c.has = map[string]bool{}
	c.visible = variables{c.grains, o.pillar, c.grains, o.pillar}
	c.templateOpts = value.DictOf("id", c.Minion, "minion_id", c.Minion, "file_client", "local",
		"saltenv", o.get("saltenv"), "pillarenv", o.get("pillarenv"))
	c.moduleOpts = value.DictOf("id", c.Minion,
		"pillar_merge_lists", o.on("pillar_merge_lists"), "pillar_raise_on_missing", o.on("pillar_raise_on_missing"))
	if o.nodegroups != nil {
		c.moduleOpts.Set("nodegroups", o.nodegroups)
	}
	if id, ok := o.Get("module_id"); ok {
		c.moduleOpts.Set("id", id)
	}
	if o.on("git_pillar") {
		// Its compiles start from the options of the one that runs it.
		c.moduleOpts.Set("minion_id", c.Minion)
	}
}

// leaveTop shows the pillar so far to all that comes after the top file, if
// ext_pillar_first says so.
func (c *compile) leaveTop() {
	c.pastTop = true
	switch o := c.opts; {
	case o.first && o.pillarData:
		c.visible.pillar = overlay(o.pillar, c.soFar)
		c.visible.modulePillar = c.visible.pillar
	case o.first:
		c.visible.pillar = c.soFar
		if o.on("modules_see_so_far") {
			c.visible.modulePillar = c.soFar
		}
	}
}

// matcherInputs returns the grains and the pillar that targets are held against.
func (c *compile) matcherInputs() (grains, pillar *value.Dict) {
	o := c.opts
	grains, pillar = c.grains, c.visible.pillar
	if o.pillarData {
		grains = c.visible.grains
	}
	if o.pillarData && o.pillar.Len() > 0 {
		pillar = o.pillar
	}
	return grains, pillar
}

// overlay is Python's {**under, **over}.
func overlay(under, over *value.Dict) *value.Dict {
	if under.Len() == 0 {
		return over
	}
	both := under.Clone()
	for _, e := range over.Entries() {
		both.Put(e)
	}
	return both
}

// advance takes over what a rendering did to the grains. It returns false if
// Go can't tell what Salt's modules and matchers saw, or will see.
func (c *compile) advance(r *rendering) bool {
	inGit := c.opts.on("git_pillar")
	if c.opts.pillarData || inGit {
		for _, in := range r.reads {
			if in.source != fromModuleGrains {
				continue
			}
			changed := func(e value.Entry) bool { return in.whole || value.Equal(e.Key, in.key) }
			if slices.ContainsFunc(c.unsure.Entries(), changed) || slices.ContainsFunc(r.writes, changed) {
				return false
			}
			v, _ := c.visible.moduleGrains.Get(in.key)
			c.detached = c.detached || in.whole || mutable(v)
		}
	}
	if len(r.writes) == 0 {
		return true
	}
	if !c.pastTop && (c.opts.first && !c.opts.pillarData || inGit) {
		// Whether the matchers see the change varies within 3006 and 3007.
		return false
	}
	grains := c.visible.grains.Clone()
	for _, e := range r.writes {
		grains.Put(e)
		c.plan, c.result.grainWrites = c.plan.value(e.Key).value(e.Value), append(c.result.grainWrites, e)
		if c.detached || inGit || len(c.result.HandBacks) > 0 {
			c.unsure.Put(e)
		}
	}
	c.visible.grains = grains
	if c.opts.pillarData {
		c.visible.moduleGrains = grains
	}
	return true
}
