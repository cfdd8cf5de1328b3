package resolve

import (
	"slices"
	"strconv"

	"pillard/daemon/model"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// An Input is what a stack is merged with.
type Input struct {
	// Base is the layer of SLS files.
	Base *sls.Result
	// Value, if set, gives a record's value in place of the stored one.
	Value func(*model.Record) (value.Value, error)
	// Withhold, if set, chooses the projects whose values are shown only as an unknown secret.
	Withhold func(project string) bool
}

func (in Input) of(project string, v value.Value) value.Value {
	if project != "" && in.Withhold != nil && in.Withhold(project) {
		return value.Secret{}
	}
	return v
}

// An Outcome is a whole pillar or errors, never both. Pillar shares its parts
// with the layers, and must not be changed.
type Outcome struct {
	Pillar *value.Dict
	Errors []string
}

// Resolve merges the layers, and checks the result against the declarations.
func (s *Stack) Resolve(in Input) Outcome { return s.resolve(in, nil) }

func (s *Stack) resolve(in Input, t *tracer) Outcome {
	problems := slices.Concat(in.Base.Errors, s.groups.damaged)
	var parts []part
	for _, d := range s.declarations {
		if d.Default != nil {
			parts = append(parts, part{&Origin{Rank: RankDefault, Declaration: d.Declaration}, model.Path(d.Name), in.of(d.Project, d.Default.V), 0, false})
		}
	}
	if t != nil {
		for i, source := range in.Base.Sources {
			parts = append(parts, part{&Origin{Rank: RankSLS, Source: &in.Base.Sources[i]}, nil, source.Data, 0, true})
		}
	}
	parts = append(parts, part{from: &Origin{Rank: RankSLS}, v: in.Base.Pillar})
	for _, l := range s.layers {
		problems = append(problems, l.damaged...)
	}
	for r := range s.Records {
		v := r.Value.V
		if in.Value != nil {
			var err error
			if v, err = in.Value(r); err != nil {
				problems = append(problems, err.Error())
			}
		}
		if r.Target.Kind == model.KindSet {
			v = in.of(s.groups.sets[r.Target.ID].Project, v)
		}
		parts = append(parts, part{from: &Origin{Rank: s.groups.Rank(r.Target), Record: r}, path: model.Path(r.Name), v: v})
	}
	pillar, _ := merge(parts, t).(*value.Dict)
	if len(problems) == 0 && !in.Base.NeedsSalt {
		problems = s.check(pillar)
	}
	if len(problems) > 0 {
		return Outcome{Pillar: &value.Dict{}, Errors: problems}
	}
	return Outcome{Pillar: pillar}
}

// Nest merges records, weakest first, into one dict.
func Nest(records []*model.Record) *value.Dict {
	parts := []part{{from: &Origin{}, v: &value.Dict{}}}
	for _, r := range records {
		parts = append(parts, part{from: parts[0].from, path: model.Path(r.Name), v: r.Value.V})
	}
	nested, _ := merge(parts, nil).(*value.Dict)
	return nested
}

// Over merges a dict over another.
func Over(under value.Value, over *value.Dict) *value.Dict {
	from := &Origin{}
	merged, _ := merge([]part{{from: from, v: under}, {from: from, v: over}}, nil).(*value.Dict)
	return merged
}

// A part is what one origin has at one position in the tree: v, under the keys of path.
type part struct {
	from *Origin
	path []string
	v    value.Value
	line int
	// A beaten part has no say in the value. It is carried along for the trace.
	beaten bool
}

// asDict looks through a secret for a dict.
func asDict(v value.Value) (d *value.Dict, secret bool) {
	if s, ok := v.(value.Secret); ok {
		v, secret = s.Reveal(), true
	}
	d, _ = v.(*value.Dict)
	return d, secret
}

func (p part) isDict() bool {
	d, _ := asDict(p.v)
	return len(p.path) > 0 || d != nil
}

func (p part) isSecret() bool {
	_, secret := p.v.(value.Secret)
	return secret && len(p.path) == 0
}

// whole returns the part's value at its position.
func (p part) whole() value.Value {
	v := p.v
	for _, key := range slices.Backward(p.path) {
		v = value.DictOf(key, v)
	}
	return v
}

// merge returns the value at one position, given what each origin has there,
// weakest first. Dicts merge. Anything else replaces all that lies under it.
// A dict that merges with a secret one is secret as a whole.
func merge(parts []part, t *tracer) value.Value {
	var top part
	count, secret, closed := 0, false, false
	for i := len(parts) - 1; i >= 0; i-- {
		switch p := &parts[i]; {
		case p.beaten:
		case count == 0:
			top, count, secret, closed = *p, 1, p.isSecret(), !p.isDict()
		case closed || !p.isDict():
			p.beaten, closed = true, true
		default:
			count, secret = count+1, secret || p.isSecret()
		}
	}
	var v value.Value
	switch {
	case count == 1 && (t == nil || secret || !top.isDict()):
		v = top.whole()
	case secret:
		v = value.Conceal(mergeDicts(parts, nil))
	default:
		v = mergeDicts(parts, t)
	}
	t.note(parts, v)
	return v
}

func mergeDicts(parts []part, t *tracer) *value.Dict {
	merged := &value.Dict{}
	var groups [][]part
	add := func(key value.Value, i int, p part) {
		if i < 0 && p.beaten {
			return
		}
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
			merged.Set(key, nil)
		}
		groups[i] = append(groups[i], p)
	}
	// Keys keep the order of the files. Those that only a default has come last.
	for _, turn := range [...]func(part) bool{
		func(p part) bool { return !p.beaten && p.from.Rank != RankDefault },
		func(p part) bool { return !p.beaten && p.from.Rank == RankDefault },
		func(p part) bool { return p.beaten && t != nil && !p.isSecret() },
	} {
		for _, p := range parts {
			if turn(p) {
				p.children(merged, add)
			}
		}
	}
	for i, group := range groups {
		entry := &merged.Entries()[i]
		if len(group) > 1 {
			slices.SortStableFunc(group, weakerPart)
		}
		entry.Value = merge(group, t.enter(entry.Key))
	}
	return merged
}

// weakerPart restores the order that mergeDicts' turns disturb. Within a rank, beaten parts are the weaker.
func weakerPart(a, b part) int {
	switch {
	case a.from.Rank != b.from.Rank:
		return int(a.from.Rank - b.from.Rank)
	case a.beaten == b.beaten:
		return 0
	case a.beaten:
		return -1
	}
	return 1
}

// children hands over what p has under each key, with that key's place in merged.
func (p part) children(merged *value.Dict, add func(key value.Value, place int, child part)) {
	if len(p.path) > 0 {
		add(p.path[0], findName(merged, p.path[0]), part{p.from, p.path[1:], p.v, p.line, p.beaten})
		return
	}
	d, _ := asDict(p.v)
	for _, e := range d.Entries() {
		add(e.Key, merged.Find(e.Key), part{p.from, nil, e.Value, e.Line, p.beaten})
	}
}

// findName finds one key of a name. As in pillar.get, "80" finds the number 80 too.
func findName(d *value.Dict, key string) int {
	i := d.Find(key)
	if i < 0 && key != "" && key[0] <= '9' {
		if n, err := strconv.Atoi(key); err == nil && strconv.Itoa(n) == key {
			return d.Find(n)
		}
	}
	return i
}

// Lookup returns what v has under the keys of path. What lies inside a secret is secret.
func Lookup(v value.Value, path []string) (value.Value, bool) {
	for _, key := range path {
		if model.Unknown(v) {
			return v, true
		}
		d, secret := asDict(v)
		i := findName(d, key)
		if i < 0 {
			return nil, false
		}
		if v = d.Entries()[i].Value; secret {
			v = value.Conceal(v)
		}
	}
	return v, true
}
