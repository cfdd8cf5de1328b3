package value_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

const mergeScript = `
import salt.utils.dictupdate, salt.utils.yaml
def answer(case):
    strategy, lists, *texts = case
    a, b, c = map(salt.utils.yaml.safe_load, texts)
    merge = lambda x, y: salt.utils.dictupdate.merge(x, y, strategy, "yaml", lists)
    first = merge(a, b)
    return [merge({"x": first}, {"x": merge(c, b)}), merge(first, c), a, b, c]
`

// document is a dict of few keys, in which the dict anchored as t may recur.
func document(d salttest.Dice) string {
	var flow func(depth int, alias string) string
	flow = func(depth int, alias string) string {
		if depth == 0 || depth < 3 && d.OneIn(3) {
			return d.Word("1 2 1.0 true null [1] [2,1] [.nan] " + alias + " [" + alias + "]")
		}
		var entries []string
		for _, i := range d.Perm(3)[:1+d.IntN(3)] {
			entries = append(entries, "xyz"[i:i+1]+": "+flow(depth-1, alias)+" ")
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return "t: &t " + flow(3, "0") + "\nu: " + flow(2, "*t") + "\n" + d.Word("v w") + ": " + flow(1, "*t")
}

func TestMergeIsSalts(t *testing.T) {
	d, tally := salttest.NewDice(), salttest.Start(t, mergeScript).Tally(t, 1)
	must := func(v value.Value, err error) *value.Dict {
		if err != nil {
			t.Fatal(err)
		}
		return v.(*value.Dict)
	}
	for range salttest.Cases(300) {
		strategy, lists := d.Word("smart recurse recurse overwrite aggregate list none other"), d.OneIn(2)
		texts := []value.Value{document(d), document(d), document(d)}
		load := func(i int) *value.Dict { return must(yaml.Load(texts[i].(string), salttest.Budget())) }
		cyclic := false
		merge := func(x, y *value.Dict) *value.Dict {
			merged, err := value.NewMerger(strategy, "yaml", lists).Merge(x, y)
			cyclic = cyclic || err != nil || nests(merged, 30) || nests(y, 30)
			return cmp.Or(merged, &value.Dict{})
		}
		a, b, c := load(0), load(1), load(2)
		first := merge(a, b)
		got := value.NewList(merge(value.DictOf("x", first), value.DictOf("x", merge(c, b))), merge(first, c), a, b, c)
		// Aliases can make a dict hold itself, which neither side can show.
		if !cyclic {
			tally.Check(value.NewList(append([]value.Value{strategy, lists}, texts...)...), got, nil)
		}
	}
}

func nests(v value.Value, depth int) bool {
	inner := func(item value.Value) bool { return depth == 0 || nests(item, depth-1) }
	if list, ok := v.(*value.List); ok {
		return slices.ContainsFunc(list.Items, inner)
	}
	d, _ := v.(*value.Dict)
	return slices.ContainsFunc(d.Entries(), func(e value.Entry) bool { return inner(e.Value) })
}

func TestASecretIsALeafThatListsCompareByValue(t *testing.T) {
	a := value.DictOf("list", value.NewList(value.Conceal("pw")), "dict", value.Conceal(value.DictOf("x", 1)))
	got, err := value.Merger{Lists: true}.Merge(a, value.DictOf("list", value.NewList("pw", "other"), "dict", value.DictOf("y", 2)))
	if want := `{"list": ["pw", "other"], "dict": {"y": 2}}`; err != nil || salttest.Show(got) != want {
		t.Errorf("got %s, %v; want %s", salttest.Show(got), err, want)
	}
}

func TestCyclesCopyAndDoNotMerge(t *testing.T) {
	loop := &value.Dict{}
	loop.Set("self", loop)
	copied := value.DeepCopy(loop).(*value.Dict)
	if inner, _ := copied.Get("self"); copied == loop || inner != copied {
		t.Error("the copy must be a cycle of its own")
	}
	if _, err := (value.Merger{}).Update(copied, loop); err == nil {
		t.Error("merging two cycles must fail")
	}
}

func TestAViewNotesUseAndSparesItsBase(t *testing.T) {
	base := value.DictOf("roles", value.NewList("web"), "os", "Debian", "id", "web1")
	before, view := salttest.Show(base), value.NewView(base)
	roles, _ := view.Dict().Get("roles")
	roles.(*value.List).Items[0] = "db"
	view.Dict().Get("absent")
	view.Dict().Set("os", "Debian")
	view.Dict().Set("new", 1)
	if keys, all := view.Used(); all || !slices.Equal(keys, []value.Value{"roles", "absent", "os", "new"}) {
		t.Errorf("used %v, all %v", keys, all)
	}
	if changes, ok := view.Changes(); !ok || len(changes) != 2 || changes[0].Key != "roles" || changes[1].Key != "new" {
		t.Errorf("changes %v, %v", changes, ok)
	}
	view.Dict().Delete("os")
	_, all := view.Used()
	if _, ok := view.Changes(); ok || !all || salttest.Show(base) != before {
		t.Errorf("after a removal: ok %v, all %v, base %s", ok, all, salttest.Show(base))
	}
}
