package modules

import (
	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

// pay charges for a copy of v, so that a loop of copies meets the budget.
func (c *call) pay(v value.Value, seen map[value.Value]bool, depth int) {
	items, _ := value.Items(v)
	d, _ := v.(*value.Dict)
	size := len(items) + d.Len()
	if size == 0 || !c.check(c.Budget.Nest(depth)) {
		return
	}
	if _, isTuple := v.(value.Tuple); !isTuple {
		if seen[v] {
			return
		}
		seen[v] = true
	}
	c.check(c.Budget.Step(size))
	c.check(c.Budget.Grow(size * budget.ValueBytes))
	for _, item := range items {
		c.pay(item, seen, depth+1)
	}
	for _, e := range d.Entries() {
		c.pay(e.Value, seen, depth+1)
	}
}

func (c *call) copy(v value.Value) value.Value {
	c.pay(v, map[value.Value]bool{}, 0)
	if c.err != nil {
		return nil
	}
	return value.DeepCopy(v)
}

// update is dictupdate.update, which changes dest.
func (c *call) update(dest, src value.Value, lists bool) *value.Dict {
	into, from := c.asDict(dest), c.asDict(src)
	if c.err == nil {
		_, c.err = value.Merger{Lists: lists, Step: c.Budget.Step}.Update(into, from)
	}
	return into
}

func (c *call) merge(a, b value.Value) value.Value {
	m := value.NewMerger(c.textOr("strategy", "smart"), c.textOr("renderer", "yaml"), c.flag("merge_lists", false))
	m.Step = c.Budget.Step
	into, from := c.asDict(a), c.asDict(b)
	c.pay(into, map[value.Value]bool{}, 0)
	if m.Strategy == value.Aggregate || c.err != nil {
		return c.refuse("the aggregate strategy makes dicts of a class of its own")
	}
	merged, err := m.Merge(into, from)
	c.check(err)
	return merged
}

// orEmpty is v, or {} for None unless convert_none is off.
func (c *call) orEmpty(v value.Value) value.Value {
	if v == nil && c.flag("convert_none", true) {
		return &value.Dict{}
	}
	return v
}

// destination is dest, or a copy of it if in_place is off.
func (c *call) destination() *value.Dict {
	if c.flag("in_place", true) {
		return c.asDict(c.arg("dest"))
	}
	return c.asDict(c.copy(c.orEmpty(c.arg("dest"))))
}

func defaultsMerge(c *call) value.Value {
	return c.update(c.destination(), c.orEmpty(c.arg("src")), c.flag("merge_lists", false))
}

func defaultsUpdate(c *call) value.Value {
	nodes, defaults := c.destination(), c.orEmpty(c.arg("defaults"))
	for name, node := range nodes.All() {
		if merged := c.update(c.copy(defaults), c.orEmpty(node), c.flag("merge_lists", true)); c.err == nil {
			nodes.Set(name, merged)
		}
	}
	return nodes
}

func slsutilUpdate(c *call) value.Value {
	if c.flag("recursive_update", true) {
		return c.update(c.arg("dest"), c.arg("upd"), c.flag("merge_lists", false))
	}
	dest, entries := c.asDict(c.arg("dest")), c.asDict(c.arg("upd")).Entries()
	c.check(c.Budget.Step(len(entries)))
	for _, e := range entries {
		dest.Put(e)
	}
	return dest
}

func slsutilMergeAll(c *call) value.Value {
	var merged value.Value = &value.Dict{}
	for _, next := range c.asItems(c.arg("lst")) {
		merged = c.merge(merged, next)
	}
	return merged
}

func slsutilBoolstr(c *call) value.Value {
	if c.flag("value", false) {
		return c.or("true", "true")
	}
	return c.or("false", "false")
}

func (c *call) wantsJSON() bool {
	if c.text("serializer") != "json" {
		c.refuse("only the json serializer is written in Go")
	}
	return c.err == nil
}

func slsutilSerialize(c *call) value.Value {
	if !c.wantsJSON() {
		return nil
	}
	text, err := pyjson.Dump(c.arg("obj"), pyjson.Options{}, c.Budget)
	c.check(err)
	return text
}

func slsutilDeserialize(c *call) value.Value {
	if !c.wantsJSON() {
		return nil
	}
	v, err := pyjson.Load(c.text("stream_or_string"), c.Budget)
	c.check(err)
	return v
}
