package resolve

import (
	"iter"
	"slices"
	"strconv"

	"pillard/daemon/model"
	"pillard/saltbridge/crossref"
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
	// WithoutStore says that the stored values are not known, so a reference to a set gives an unknown secret.
	WithoutStore bool
	// KeepPlaceholders leaves the references to a later merge.
	KeepPlaceholders bool
}

func (in Input) valueOf(r *model.Record) (value.Value, error) {
	if in.Value == nil || r.Unusable != nil {
		return r.Value.V, r.Unusable
	}
	return in.Value(r)
}

func (in Input) of(project string, v value.Value) value.Value {
	if project != "" && in.Withhold != nil && in.Withhold(project) {
		return value.Secret{}
	}
	return v
}

// An Outcome is a merged pillar. With Errors it is partial: a key whose value can't be had is
// left out, and never has a lower layer's value. Pillar shares its parts with the layers, and
// must not be changed.
type Outcome struct {
	Pillar *value.Dict
	Errors []string
	// Withheld says that Pillar is empty, because the errors may concern any key.
	Withheld bool
	// Uses says which keys are made from references.
	Uses []crossref.Use
}

// Resolve merges the layers, and checks the result against the declarations.
func (s *Stack) Resolve(in Input) Outcome { return s.resolve(in, nil) }

func (s *Stack) resolve(in Input, t *tracer) Outcome {
	problems, withheld := slices.Concat(in.Base.Errors, s.groups.damaged), len(s.groups.damaged) > 0
	var leftOut []string
	size := len(s.declared.all) + len(in.Base.Sources) + 1
	for _, l := range s.layers {
		size += len(l.parts)
	}
	parts := make([]part, 0, size)
	for _, d := range s.declared.all {
		// A file that failed may have had the key, and a default must not take its place.
		if d.Default != nil && len(in.Base.Errors) == 0 {
			parts = append(parts, part{&Origin{Rank: RankDefault, Declaration: d.Declaration}, keys(d.Name), in.of(d.Project, d.Default.V), 0, false})
		}
	}
	if t != nil {
		for i, source := range in.Base.Sources {
			parts = append(parts, part{&Origin{Rank: RankSLS, Source: &in.Base.Sources[i]}, nil, source.Data, 0, true})
		}
	}
	parts = append(parts, part{from: &Origin{Rank: RankSLS}, v: in.Base.Pillar})
	for _, l := range s.layers {
		problems, withheld = append(problems, l.damaged...), withheld || len(l.damaged) > 0
		for _, p := range l.parts {
			var err error
			if p.v, err = in.valueOf(p.from.Record); err != nil {
				problems, leftOut = append(problems, err.Error()), append(leftOut, p.from.Record.Name)
				p.v = absent{}
			} else {
				p.v = in.of(l.project, p.v)
			}
			parts = append(parts, p)
		}
	}
	pillar, _ := merge(parts, t).(*value.Dict)
	var uses []crossref.Use
	if len(in.Base.References) > 0 && !in.KeepPlaceholders {
		s := s.For(in.Base)
		partial := len(problems) > 0 || in.Base.NeedsSalt
		filled := s.fill(in, pillar, func(key string, found bool) bool {
			return partial && !found || slices.ContainsFunc(leftOut, func(name string) bool { return model.Overlap(name, key) })
		})
		pillar, uses, problems = filled.Pillar, filled.Uses, append(problems, filled.Errors...)
		if t != nil {
			s.retell(*t.provenances, in.Base, filled)
		}
	}
	if len(problems) == 0 && !in.Base.NeedsSalt {
		problems = s.check(pillar)
	}
	if withheld {
		pillar = &value.Dict{}
	}
	return Outcome{Pillar: pillar, Errors: problems, Withheld: withheld, Uses: uses}
}

// absent stands for a value that can't be had. It hides what lower layers have, as any other
// value does, and its key is then left out.
type absent struct{}

// Nest merges records, weakest first, into one dict.
func Nest(records []*model.Record) *value.Dict {
	parts := []part{{from: &Origin{}, v: &value.Dict{}}}
	for _, r := range records {
		parts = append(parts, partOf(r, RankRoot))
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
	path []value.Value
	v    value.Value
	line int
	// A beaten part has no say in the value. It is carried along for the trace.
	beaten bool
}

func partOf(r *model.Record, rank Rank) part {
	return part{from: &Origin{Rank: rank, Record: r}, path: keys(r.Name), v: r.Value.V}
}

func keys(name string) []value.Value {
	var path []value.Value
	for _, key := range model.Path(name) {
		path = append(path, key)
	}
	return path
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
	v := shown(p.v)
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
	case top.v == (absent{}) && len(top.path) == 0:
		v = absent{}
	case count == 1 && top.v != (absent{}) && (t == nil || secret || !top.isDict()):
		v = top.whole()
	case secret:
		v = value.Conceal(mergeDicts(parts, nil))
	default:
		v = mergeDicts(parts, t)
	}
	t.note(parts, shown(v))
	return v
}

// shown returns an absent value as an unknown one, for the trace.
func shown(v value.Value) value.Value {
	if v == (absent{}) {
		return value.Secret{}
	}
	return v
}

// A turn is when a part's keys get their place. Keys keep the order of the
// files, those that only a default has come last, and beaten parts add none.
const (
	firstTurn = iota
	defaultsTurn
	beatenTurn
)

func (p *part) turn() int {
	switch {
	case p.beaten:
		return beatenTurn
	case p.from.Rank == RankDefault:
		return defaultsTurn
	}
	return firstTurn
}

func mergeDicts(parts []part, t *tracer) *value.Dict {
	merged := &value.Dict{}
	children, places := make([]part, 0, len(parts)), make([]int, 0, len(parts))
	add := func(key value.Value, place int, child part) {
		if place < 0 && !child.beaten {
			place = merged.Len()
			merged.Set(key, nil)
		}
		if place >= 0 {
			children, places = append(children, child), append(places, place)
		}
	}
	for turn := range beatenTurn + 1 {
		for i := range parts {
			if p := &parts[i]; p.turn() == turn && (!p.beaten || t != nil && !p.isSecret()) {
				p.children(merged, add)
			}
		}
	}
	var gone []value.Value
	for i, group := range grouped(children, places, merged.Len()) {
		entry := &merged.Entries()[i]
		slices.SortStableFunc(group, weakerPart)
		if entry.Value = merge(group, t.enter(entry.Key)); entry.Value == (absent{}) {
			gone = append(gone, entry.Key)
		}
	}
	for _, key := range gone {
		merged.Delete(key)
	}
	return merged
}

// grouped yields, for each of count places, the parts that have it, in their order.
func grouped(parts []part, places []int, count int) iter.Seq2[int, []part] {
	// This is a counting sort. next ends up holding where each group ends.
	next := make([]int, count+1)
	for _, place := range places {
		next[place+1]++
	}
	for place := range count {
		next[place+1] += next[place]
	}
	if !slices.IsSorted(places) {
		sorted := make([]part, len(parts))
		for i, place := range places {
			sorted[next[place]] = parts[i]
			next[place]++
		}
		parts = sorted
	} else {
		next = next[1:]
	}
	return func(yield func(int, []part) bool) {
		for place, start := 0, 0; place < count && yield(place, parts[start:next[place]]); place++ {
			start = next[place]
		}
	}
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
func findName(d *value.Dict, name value.Value) int {
	i := d.Find(name)
	if key, _ := name.(string); i < 0 && key != "" && key[0] <= '9' {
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
