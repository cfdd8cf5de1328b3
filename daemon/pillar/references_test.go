package pillar_test

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// The naive model has maps for dicts, and these for leaves. It caches nothing, and has no placeholders.
type (
	dict = map[string]any
	// A plain is a string or a number.
	plain struct {
		v      any
		secret bool
	}
	link struct {
		key, set  string
		otherwise any
		urlencode bool
	}
	// A sentence is its links, each after a dash.
	sentence []link
)

type generator struct{ salttest.Dice }

func (g generator) key() string {
	return g.Word("a b c") + salttest.Pick(g.Dice, "", ":"+g.Word("a b c"), ":"+g.Word("a b c"), ":a:"+g.Word("a b"))
}

func (g generator) plain() plain {
	return plain{v: salttest.Pick[any](g.Dice, g.IntN(100), `it's "#{{ x }}: /`, "yes", "w"+g.Word("1 2 3"))}
}

func (g generator) link() link {
	l := link{key: g.key(), urlencode: g.OneIn(8)}
	if g.OneIn(3) {
		l.set = g.Word("attached loose")
	}
	if g.OneIn(10) {
		l.otherwise = g.link()
	} else if !g.OneIn(4) {
		l.otherwise = plain{v: 7}
	}
	return l
}

func (g generator) dict(depth int) dict {
	d := dict{}
	for _, key := range []string{"a", "b", "c"} {
		switch n := g.IntN(8); {
		case n < 3 && depth < 2:
			d[key] = g.dict(depth + 1)
		case n < 5:
			d[key] = plain{v: g.IntN(100)}
		case n == 5:
			d[key] = g.link()
		case n == 6:
			d[key] = sentence{g.link(), g.link()}
		}
	}
	return d
}

func expression(v any) string {
	l, ok := v.(link)
	if !ok {
		return fmt.Sprint(v.(plain).v)
	}
	call := fmt.Sprintf("salt['pillard.ref']('%s', urlencode=%t", l.key, l.urlencode)
	if l.set != "" {
		call += fmt.Sprintf(", set='%s'", l.set)
	}
	if l.otherwise != nil {
		call += ", default=" + expression(l.otherwise)
	}
	return call + ")"
}

func source(v any) (text string) {
	switch v := v.(type) {
	case dict:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			text += fmt.Sprintf("\n %s: %s,", key, source(v[key]))
		}
		return "{ " + text + " }"
	case sentence:
		return fmt.Sprintf(`"-{{ %s }}-{{ %s }}"`, expression(v[0]), expression(v[1]))
	}
	return "{{ " + expression(v) + " }}"
}

func over(under, top any) any {
	a, isDict := under.(dict)
	b, bothDicts := top.(dict)
	if !isDict || !bothDicts {
		return top
	}
	merged := maps.Clone(a)
	for key, v := range b {
		merged[key] = over(a[key], v)
	}
	return merged
}

type naive struct {
	pillar dict
	sets   map[string]any
}

// eval returns nil for what fails, and reports whether nothing within it did. visiting lists the keys being worked out.
func (n naive) eval(v any, path string, visiting []string) (any, bool) {
	switch v := v.(type) {
	case dict:
		out, whole := dict{}, true
		for key, item := range v {
			item, ok := n.eval(item, path+":"+key, visiting)
			if whole = whole && ok; item != nil {
				out[key] = item
			}
		}
		return out, whole
	case plain:
		return v, true
	}
	if slices.Contains(visiting, path) {
		return nil, false
	}
	visiting = append(slices.Clone(visiting), path)
	links, isSentence := v.(sentence)
	if !isSentence {
		got := n.follow(v.(link), visiting)
		return got, got != nil
	}
	var out plain
	for _, l := range links {
		part, ok := n.follow(l, visiting).(plain)
		if !ok {
			return nil, false
		}
		text, _ := out.v.(string)
		out = plain{text + "-" + fmt.Sprint(part.v), out.secret || part.secret}
	}
	return out, true
}

func (n naive) follow(l link, visiting []string) any {
	var at any = n.pillar
	if l.set != "" {
		at = n.sets[l.set]
	}
	var path string
	var ok bool
	for key := range strings.SplitSeq(l.key, ":") {
		if _, isDict := at.(dict); !isDict && at != nil {
			if at, ok = n.eval(at, path, visiting); !ok {
				return nil
			}
		}
		d, _ := at.(dict)
		at, path = d[key], path+":"+key
	}
	if inner, isLink := l.otherwise.(link); at == nil && isLink {
		at = n.follow(inner, visiting)
	} else if at == nil {
		at = l.otherwise
	} else if at, ok = n.eval(at, path, visiting); !ok {
		return nil
	}
	if !l.urlencode {
		return at
	}
	if p, ok := at.(plain); ok {
		return plain{strings.ReplaceAll(url.QueryEscape(fmt.Sprint(p.v)), "+", "%20"), p.secret}
	}
	return nil
}

func toModel(v value.Value) any {
	d, ok := v.(*value.Dict)
	if !ok {
		_, secret := v.(value.Secret)
		return plain{value.Revealed(v), secret}
	}
	out := dict{}
	for key, item := range d.All() {
		out[key.(string)] = toModel(item)
	}
	return out
}

// layer stores a few values under names that don't overlap, and returns them as a dict.
func (g generator) layer(tx *store.Tx, target model.Target, count int) any {
	var layer any = dict{}
	var names []string
	for range count {
		name, p := g.key(), g.plain()
		if slices.ContainsFunc(names, func(other string) bool { return model.Overlap(name, other) }) {
			continue
		}
		r := record(target, name, p.v)
		if p.secret = g.OneIn(2); p.secret {
			r.Value.V = value.Conceal(p.v)
		}
		store.Records().Put(tx, r, r.Key()...)
		var nested any = p
		for _, key := range slices.Backward(model.Path(name)) {
			nested = dict{key: nested}
		}
		layer, names = over(layer, nested), append(names, name)
	}
	return layer
}

func TestReferencesAgreeWithANaiveModel(t *testing.T) {
	g, renderer := generator{salttest.NewDice()}, pillar.New(config.Default().Limits)
	var filled, failed, cycles int
	for range salttest.Cases(1500) {
		first, second := g.dict(0), g.dict(1)
		n := naive{sets: map[string]any{}}
		view, err := store.InMemory(func(tx *store.Tx) {
			store.Sets().Put(tx, &model.Set{Name: "attached", Attached: model.Reach{All: true}}, "attached")
			store.Sets().Put(tx, &model.Set{Name: "loose"}, "loose")
			n.sets["attached"], n.sets["loose"] = g.layer(tx, model.InSet("attached"), 1), g.layer(tx, model.InSet("loose"), 5)
			n.pillar = over(over(over(first, second), n.sets["attached"]), g.layer(tx, model.OnMinion("web1"), 1)).(dict)
		})
		if err != nil {
			t.Fatal(err)
		}
		files := snapshot("top.sls", "base: {'*': [first, second]}", "first.sls", source(first), "second.sls", source(second))
		res, err := renderer.Render(t.Context(), files, resolve.NewIndex(view, nil), pillar.Request{Scope: resolve.Scope{Minion: "web1"}})
		if err != nil || res.Base.NeedsSalt {
			t.Fatal(err, res.Base.HandBacks)
		}
		got := res.Merge()
		want, whole := n.eval(n.pillar, "", nil)
		if !reflect.DeepEqual(toModel(got.Pillar), want) || whole != (len(got.Errors) == 0) {
			t.Fatalf("%s\n%s\nmerged: %v\nsets: %v\n got: %v %q\nwant: %v", source(first), source(second), n.pillar, n.sets, toModel(got.Pillar), got.Errors, want)
		}
		switch {
		case strings.Contains(fmt.Sprint(got.Errors), "cycle"):
			cycles++
		case !whole:
			failed++
		case len(got.Uses) > 0:
			filled++
		}
	}
	if min(filled, failed, cycles) < 100 {
		t.Errorf("the cases are one-sided: %d filled in, %d failed, %d with cycles", filled, failed, cycles)
	}
}
