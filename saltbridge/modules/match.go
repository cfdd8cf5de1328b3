package modules

import (
	"cmp"
	"slices"

	"pillard/saltbridge/target"
	"pillard/saltbridge/value"
)

func matcher(kind string) func(*call) value.Value {
	return func(c *call) value.Value { return c.matches(kind, c.arg("tgt")) }
}

// minionID is the ID to match. Without the argument that is the loader's own,
// which some releases make the master's.
func (c *call) minionID(kind string) string {
	if id := c.arg("minion_id"); id != nil {
		if !value.Truth(id) {
			c.refuse("minion_id is empty")
		}
		return c.str(id)
	}
	if id, found := c.Opts.Get("minion_id"); found && kind == "glob" {
		return c.asText(id)
	}
	return c.asText(c.option("id"))
}

func takesID(kind string) bool {
	return slices.Contains([]string{"compound", "glob", "list", "pcre"}, kind)
}

func (c *call) matches(kind string, expr value.Value) bool {
	// Which pillar a matcher sees here differs between releases, so any look at it is refused.
	pillar := value.NewView(nil)
	m := target.Minion{Grains: c.Grains, Pillar: pillar.Dict()}
	o := target.Options{Delimiter: c.textOr("delimiter", ":"), Salt: c.Salt}
	if takesID(kind) {
		m.ID = c.minionID(kind)
	}
	if kind == "compound" {
		if groups, known := c.Opts.Get("nodegroups"); known {
			o.Nodegroups = c.asDict(cmp.Or[value.Value](groups, &value.Dict{}))
		}
	}
	t, err := target.Parse(kind, expr, o)
	if !c.check(err) {
		return false
	}
	matched, err := t.Match(m, c.Budget)
	keys, all := pillar.Used()
	if c.check(err) && (all || keys != nil || o.Delimiter == "" || !t.GivesBool()) {
		c.refuse("a target reads the pillar, or has a bad network or delimiter")
	}
	return matched
}

// matchesByType matches with the function that tgt_type names.
func (c *call) matchesByType(expr value.Value) bool {
	kind := c.textOr("tgt_type", "compound")
	switch {
	case kind == "list_":
		kind = "list"
	case kind == "list", !takesID(kind) && (c.arg("minion_id") != nil || !slices.Contains([]string{"grain", "grain_pcre", "ipcidr"}, kind)):
		c.refuse("this tgt_type is not written in Go")
	}
	return c.err == nil && c.matches(kind, expr)
}

func (c *call) firstMatch(table *value.Dict, defaultKey value.Value) value.Value {
	for expr, chosen := range table.All() {
		if c.matchesByType(expr) {
			return c.withMerge(chosen)
		}
	}
	fallback, _ := c.get(table, defaultKey)
	return fallback
}

func matchFilterBy(c *call) value.Value {
	return c.firstMatch(c.asDict(c.arg("lookup")), c.or("default", "default"))
}

func matchSearchBy(c *call) value.Value {
	var keys []value.Value
	for key, targets := range c.asDict(c.arg("lookup")).All() {
		for _, expr := range c.asItems(targets) {
			if c.matchesByType(expr) {
				keys = append(keys, key)
			}
		}
	}
	if keys == nil {
		return nil
	}
	return value.NewList(keys...)
}

// matchIfelse goes through a dict as Salt does, so a repeated condition takes its last value.
func matchIfelse(c *call) value.Value {
	const otherwise = "SALT_IFELSE_FUNCTION_DEFAULT"
	last := len(c.rest) - 1
	if last%2 != 0 {
		return c.refuse("ifelse takes an odd number of arguments")
	}
	if last == 0 {
		return c.rest[0]
	}
	table := &value.Dict{}
	for pair := range slices.Chunk(c.rest[:last], 2) {
		switch condition, isBool := pair[0].(bool); {
		case !isBool:
			table.Set(c.asText(pair[0]), pair[1])
		case condition:
			table.Set("*", pair[1])
		default:
			table.Set("SALT_IFELSE_MATCH_NOTHING", pair[1])
		}
	}
	table.Set(otherwise, c.rest[last])
	return c.firstMatch(table, otherwise)
}
