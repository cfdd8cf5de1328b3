package modules

import (
	"slices"

	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// The functions that read grains and pillar.

func (c *call) find(data *value.Dict, key value.Value) (value.Value, bool) {
	v, found, err := value.Traverse(data, key, c.textOr("delimiter", ":"), yaml.Retype)
	c.check(err)
	return v, found
}

func (c *call) findOrDefault(data *value.Dict, key value.Value) value.Value {
	if v, found := c.find(data, key); found {
		return v
	}
	return c.or("default", "")
}

// plainCopy is dict(d).
func plainCopy(d *value.Dict) *value.Dict {
	clone := d.Clone()
	clone.Ordered = false
	return clone
}

func keysOf(entries []value.Entry) *value.List {
	keys := make([]value.Value, len(entries))
	for i, e := range entries {
		keys[i] = e.Key
	}
	return value.NewList(keys...)
}

func (c *call) item(data *value.Dict) value.Value {
	items := value.NewDict(len(c.rest))
	for _, key := range c.rest {
		items.Set(c.asText(key), c.findOrDefault(data, key))
	}
	return items
}

func grainsGet(c *call) value.Value { return c.findOrDefault(c.Grains, c.arg("key")) }

func grainsLs(c *call) value.Value {
	entries, err := value.SortedEntries(c.Grains)
	c.check(err)
	return keysOf(entries)
}

func grainsHasValue(c *call) value.Value {
	_, found := c.find(c.Grains, c.arg("key"))
	return found
}

func grainsEquals(c *call) value.Value { return c.str(c.arg("value")) == c.str(grainsGet(c)) }

func (c *call) option(name string) value.Value {
	v, _ := c.Opts.Get(name)
	return v
}

func pillarGet(c *call) value.Value {
	v, found := c.find(c.Pillar, c.arg("key"))
	fallback, given := c.named.Get("default")
	if c.flag("merge", false) {
		if merged := c.overDefault(fallback, v, found); merged != nil {
			return merged
		}
	}
	if found {
		return v
	}
	if !given && value.Truth(c.option("pillar_raise_on_missing")) {
		return c.refuse("a pillar key is missing, and pillar_raise_on_missing is set")
	}
	return c.or("default", "")
}

// overDefault lays v over a copy of a default of its kind, or returns nil.
func (c *call) overDefault(fallback, v value.Value, found bool) value.Value {
	_, dictWanted := fallback.(*value.Dict)
	_, listWanted := fallback.(*value.List)
	_, isDict := v.(*value.Dict)
	_, isList := v.(*value.List)
	switch {
	case (dictWanted || listWanted) && !found:
		return c.copy(fallback)
	case dictWanted && isDict:
		lists := c.arg("merge_nested_lists")
		if lists == nil {
			lists = c.option("pillar_merge_lists")
		}
		return c.update(c.copy(fallback), v, value.Truth(lists))
	case listWanted && isList:
		merged, _ := c.update(value.DictOf(0, fallback), value.DictOf(0, v), true).Get(0)
		return merged
	}
	return nil
}

func pillarItem(c *call) value.Value {
	if c.or("default", "") == nil {
		return c.refuse("releases of Salt differ on a default of None")
	}
	return c.item(c.Pillar)
}

func pillarRaw(c *call) value.Value {
	if !c.flag("key", false) {
		return plainCopy(c.Pillar)
	}
	if v, found := c.get(c.Pillar, c.arg("key")); found {
		return v
	}
	return &value.Dict{}
}

func pillarKeys(c *call) value.Value {
	v, _ := c.find(c.Pillar, c.arg("key"))
	return keysOf(c.asDict(v).Entries())
}

func pillarFileExists(c *call) value.Value {
	path, saltenv := c.text("path"), ""
	if c.flag("saltenv", false) {
		saltenv = c.text("saltenv")
	}
	if c.FileExists == nil || c.err != nil {
		return c.refuse("the pillar roots are not at hand")
	}
	exists, err := c.FileExists(path, saltenv)
	c.check(err)
	return exists
}

// filterBy is salt.utils.data.filter_by, which merges into the caller's own dict.
func (c *call) filterBy(data *value.Dict, key value.Value) value.Value {
	table := c.asDict(c.arg("lookup_dict"))
	var chosen value.Value
	if v, found := c.find(data, key); found {
		chosen = c.choose(table, v)
	}
	if chosen == nil {
		chosen, _ = c.get(table, c.or("default", "default"))
	}
	if c.flag("base", false) {
		base, _ := c.get(table, c.arg("base"))
		if _, isDict := base.(*value.Dict); chosen == nil {
			chosen = base
		} else if isDict {
			chosen = c.update(c.copy(base), chosen, false)
		}
	}
	return c.withMerge(chosen)
}

// withMerge applies the merge argument of a filter_by function.
func (c *call) withMerge(chosen value.Value) value.Value {
	switch {
	case !c.flag("merge", false):
		return chosen
	case chosen == nil:
		return c.asDict(c.arg("merge"))
	}
	return c.update(chosen, c.copy(c.arg("merge")), c.flag("merge_lists", false))
}

// choose returns the entry of table whose key, a glob, matches v or an item of v.
func (c *call) choose(table *value.Dict, v value.Value) value.Value {
	candidates := []value.Value{v}
	if list, ok := v.(*value.List); ok {
		candidates = list.Items
	}
	entries := table.Entries()
	for _, candidate := range candidates {
		text := c.str(candidate)
		if !c.check(c.Budget.Step(len(entries))) {
			break
		}
		i := slices.IndexFunc(entries, func(e value.Entry) bool {
			pattern := c.str(e.Key)
			matched, err := pyre.Fnmatch(text, pattern)
			if c.check(err) && !matched && text == pattern {
				c.refuse("releases of Salt differ on a key with brackets")
			}
			return matched
		})
		if i >= 0 && entries[i].Value != nil {
			return entries[i].Value
		}
	}
	return nil
}
