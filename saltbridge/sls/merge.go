package sls

import (
	"cmp"
	"errors"

	"pillard/saltbridge/value"
)

// A merge joins rendered files into one pillar.
//
// Salt copies the whole pillar for each file that it merges in. Here a dict is
// copied only when it is about to change, and the rest stays shared with the
// cached files. A file with YAML aliases is copied whole, so that all uses
// of an anchor change together as in Salt.
type merge struct {
	*compile
	merger value.Merger
	// owned holds the lists and dicts that this merge made. It may change them, and
	// any that it holds twice is one object in Salt too.
	owned   map[value.Value]bool
	aliased bool
	// Salt can change a file's own data, which shows if it is included again.
	// Where that may happen the merge starts over, and copies as Salt does.
	literal bool
	// own is each rendering's data, where that must keep its identity.
	own map[*node]*value.Dict

	// incoming is the dict being merged in, and reached the dicts that it has changed.
	// Once it changes one twice, given holds incoming's own lists and dicts.
	incoming       *value.Dict
	reached, given map[value.Value]bool
	// spoiled says that a file's own data was changed, so that the merge must start over.
	spoiled bool
	bytes   int
}

func (c *compile) newMerge() *merge {
	m := &merge{compile: c, merger: c.opts.merger, owned: map[value.Value]bool{}, own: map[*node]*value.Dict{}}
	m.merger.Step = c.budget.Step
	return m
}

// size estimates the memory of what was copied.
func (m *merge) size() int {
	if m.merger.Lists || m.merger.Strategy != value.Recurse {
		// These copy more than they own.
		return m.bytes + measure(m.result.Pillar, m.aliased).bytes
	}
	for v := range m.owned {
		if d, ok := v.(*value.Dict); ok {
			m.bytes += dictSize(d)
		}
	}
	return m.bytes + 8*len(m.Pillar) + 256
}

// files is Salt's render_pillar, once the files are rendered.
func (m *merge) files(tops []*node) (*value.Dict, error) {
	pillar := m.opts.override.Clone()
	if pillar.Len() == 0 && !pillar.Ordered && m.merger.Strategy == value.Recurse && !m.literal {
		// Most files add one key or more.
		pillar = value.NewDict(len(tops) + len(tops)/4)
		m.owned[pillar] = true
	}
	for _, n := range tops {
		data, err := m.file(n)
		if err == nil && data != nil {
			pillar, err = m.merge(pillar, data)
		}
		if m.spoiled && !m.literal {
			*m = *m.newMerge()
			m.literal = true
			return m.files(tops)
		}
		if err != nil {
			return nil, err
		}
	}
	if m.literal && m.aliased {
		pillar = m.adopt(pillar)
	}
	return pillar, nil
}

// file returns a file's data merged with what it includes, or nil if it has none.
func (m *merge) file(n *node) (state *value.Dict, err error) {
	state = m.data(n)
	var included []*value.Dict
	for _, e := range n.edges {
		var data *value.Dict
		if e.reused {
			data = m.data(e.to)
		} else if data, err = m.file(e.to); err != nil {
			return nil, err
		}
		if data.Len() == 0 {
			continue
		}
		m.spoiled = m.spoiled || m.merger.Strategy == value.Overwrite && len(e.key) > 0
		if !m.opts.on("pillar_includes_override_sls") {
			included = append(included, e.nest(data))
		} else if state, err = m.merge(state, e.nest(data)); err != nil {
			return nil, err
		}
	}
	if len(included) == 0 {
		return state, nil
	}
	merged := included[0]
	for _, data := range append(included[1:], state) {
		if merged, err = m.merge(merged, data); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// data returns a rendering's own data, for one use.
func (m *merge) data(n *node) *value.Dict {
	if n.piece == nil || n.data == nil {
		return nil
	}
	m.aliased = m.aliased || n.size.aliased
	switch {
	case m.own[n] != nil:
	case m.literal:
		m.own[n] = value.DeepCopy(n.data).(*value.Dict)
		m.bytes += n.size.bytes
	case m.merger.Strategy == value.Overwrite && !n.size.aliased:
		m.own[n] = n.data.Clone()
	case m.merger.Strategy == value.Overwrite:
		m.own[n] = m.adopt(n.data)
	case n.size.aliased:
		return m.adopt(n.data)
	default:
		return n.data
	}
	return m.own[n]
}

// adopt returns a deep copy that the merge owns.
func (m *merge) adopt(d *value.Dict) *value.Dict {
	m.aliased = true
	d = value.DeepCopy(d).(*value.Dict)
	containers(d, m.owned)
	return d
}

// containers adds v, and the lists and dicts within it, to a set.
func containers(v value.Value, set map[value.Value]bool) {
	if mutable(v) {
		if set[v] {
			return
		}
		set[v] = true
	}
	children(v, func(_ value.Value, child *value.Value) { containers(*child, set) })
}

// Spending this many steps makes the budget look at the clock.
const stepsPerCopy = 1 << 12

// merge is dictupdate.merge. It may use up a.
func (m *merge) merge(a, b *value.Dict) (*value.Dict, error) {
	merged, err := m.byStrategy(a, b)
	if err != nil && m.ctx.Err() == nil {
		// A limit, or a dict that holds itself, on which Salt fails too.
		return nil, &fault{cause: err}
	}
	return merged, err
}

func (m *merge) byStrategy(a, b *value.Dict) (*value.Dict, error) {
	switch m.merger.Strategy {
	case value.Recurse:
		if !m.literal {
			merger := m.merger
			merger.Writable = m.writable
			m.incoming, m.reached, m.given = b, nil, nil
			return merger.Update(a, b)
		}
	case value.Overwrite:
		if !m.literal {
			value.ReplaceShared(a, b)
			return overlay(a, b).Clone(), nil
		}
	case value.Aggregate, value.Pairs:
	}
	if err := m.budget.Step(stepsPerCopy); err != nil {
		return nil, err
	}
	return m.merger.Merge(a, b)
}

func (m *merge) writable(d *value.Dict) *value.Dict {
	m.spoiled = m.spoiled || m.given[d]
	if !m.owned[d] {
		d = d.Clone()
		m.owned[d] = true
	}
	if !m.aliased {
		return d
	}
	if m.reached == nil {
		m.reached = map[value.Value]bool{}
	}
	if m.reached[d] && m.given == nil {
		m.given = map[value.Value]bool{}
		containers(m.incoming, m.given)
	}
	m.reached[d] = true
	return d
}

var (
	errNotFirst = errors.New("pillard must come first in ext_pillar, where Salt merges its own files. Run 'pillarctl setup' again on the master")
	errNotLast  = errors.New("with ext_pillar_first, the pillar files must see what every ext_pillar gives, so pillard must come last " +
		"and none can be added on demand. Run 'pillarctl setup' again on the master")
	errPairs = errors.New("a pillar= argument can't be used with ext_pillar_first and the merging strategy 'list'")
)

// complete sets the result: the files' data as Salt would hold it when it calls
// the shim or, with files_only, as its render_pillar would. From 3008 it is laid over under, the master's pillar option.
func (m *merge) complete(rendered, under *value.Dict) (err error) {
	o := m.opts
	m.literal = false
	if !o.pillarData {
		under = nil
	}
	pillar := m.soFar
	if len(items(o.get("so_far_shape"))) > 0 && measure(pillar, true).aliased {
		pillar = m.adopt(pillar)
	}
	switch {
	case m.Tree == nil:
	case !o.first && o.on("files_only"):
		pillar = overlay(under, rendered)
	case !o.first:
		pillar, err = m.beforeOthers(pillar, rendered, under)
	case o.after > 0:
		err = &fault{cause: errNotLast}
	case o.override.Len() > 0 && m.merger.Strategy == value.Pairs && !o.on("files_only"):
		err = &fault{cause: errPairs}
	default:
		pillar, err = m.merge(overlay(under, pillar).Clone(), rendered)
	}
	if err == nil && m.aliased {
		err = m.bound(pillar, 0)
	}
	if err != nil {
		return err
	}
	m.result.Pillar = m.decryptPillar(pillar)
	if m.aliased && (o.after > 0 || o.on("merged_later") || o.on("decrypt_pillar") || (o.first || o.on("files_only")) && o.override.Len() > 0) {
		m.result.Aliases = aliases(m.result.Pillar, m.owned)
	}
	return nil
}

// bound holds v to the limits, as it will be sent. Merging into an alias grows
// every other use of its anchor, and can even make a dict hold itself.
func (m *merge) bound(v value.Value, depth int) error {
	err := cmp.Or(m.budget.Nest(depth), m.budget.Step(1))
	if text, ok := value.Revealed(v).(string); ok && err == nil {
		return m.budget.Grow(len(text))
	}
	if err == nil {
		children(v, func(_ value.Value, child *value.Value) {
			if err == nil {
				err = m.bound(*child, depth+1)
			}
		})
	}
	return err
}

// beforeOthers puts the files under whatever the pillar so far has gained.
func (m *merge) beforeOthers(soFar, rendered, under *value.Dict) (*value.Dict, error) {
	o := m.opts
	overridden := func(under, d *value.Dict) (*value.Dict, error) {
		if o.pillarData {
			d = overlay(under, d)
		}
		if o.override.Len() == 0 {
			return d, nil
		}
		return m.merge(d.Clone(), o.override)
	}
	pillar, err := overridden(under, rendered)
	if err != nil {
		return nil, err
	}
	// What Salt holds without files or other ext_pillars.
	bare, err := overridden(o.pillar, o.override)
	if err != nil {
		return nil, err
	}
	gained := &value.Dict{}
	for _, e := range soFar.Entries() {
		old, wasBare := bare.Get(e.Key)
		ours, inFiles := pillar.Get(e.Key)
		switch {
		case wasBare && value.Identical(old, e.Value):
		case wasBare && value.Identical(old, ours):
			pillar = m.writable(pillar)
			pillar.Put(e)
		case inFiles && (wasBare || o.before > 1):
			// Merges don't associate, so the files can't be slipped under several.
			return nil, &fault{cause: errNotFirst}
		default:
			gained.Put(e)
		}
	}
	if gained.Len() == 0 {
		return pillar, nil
	}
	return m.merge(pillar.Clone(), gained)
}
