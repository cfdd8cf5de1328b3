package sls_test

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A liveTree is in memory, and has versions as the daemon's does. It is edited
// only between requests.
type liveTree struct {
	envs       []sls.Env
	roots      map[string]*liveRoot
	generation uint64
}

type liveRoot struct {
	fstest.MapFS
	versions map[string]uint64
}

func (r *liveRoot) Version(name string) uint64 { return r.versions[name] }

// Stat spares MapFS its search of every name for one that is absent.
func (r *liveRoot) Stat(name string) (fs.FileInfo, error) {
	if r.versions[name] == 0 {
		return nil, fs.ErrNotExist
	}
	return r.MapFS.Stat(name)
}

func newLiveTree(files map[string]string, roots ...string) *liveTree {
	tree := &liveTree{envs: []sls.Env{{Name: "base", Paths: roots}}, roots: map[string]*liveRoot{}}
	for _, root := range roots {
		tree.roots[root] = &liveRoot{fstest.MapFS{}, map[string]uint64{}}
	}
	for name, text := range files {
		tree.put(name, &text)
	}
	return tree
}

func (l *liveTree) Envs() []sls.Env        { return l.envs }
func (l *liveTree) Open(root string) fs.FS { return l.roots[root] }
func (l *liveTree) Generation() uint64     { return l.generation }

// put writes a file, or removes it if text is nil.
func (l *liveTree) put(name string, text *string) {
	end := 1 + strings.IndexByte(name[1:], '/')
	root, name := l.roots[name[:end]], name[end+1:]
	l.generation++
	root.versions[name] = l.generation
	if _, had := root.MapFS[name]; had != (text != nil) {
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			root.versions[dir] = l.generation
		}
	}
	if delete(root.MapFS, name); text != nil {
		root.MapFS[name] = &fstest.MapFile{Data: []byte(*text)}
	}
}

func pack(t testing.TB, v value.Value) []byte {
	t.Helper()
	data, _, err := wire.Revealed(v)
	check(t, err)
	return data
}

func compile(t testing.TB, c *sls.Compiler, req sls.Request) *sls.Result {
	t.Helper()
	result, err := c.Compile(t.Context(), req)
	check(t, err)
	return result
}

func spell(r *sls.Result) string {
	return fmt.Sprint(salttest.Show(r.Pillar), r.Errors, r.Problems, r.NeedsSalt, r.Aliases)
}

func TestCachedResultsEqualFreshOnes(t *testing.T) {
	t.Parallel()
	g := generator{Dice: salttest.NewDice(), pure: true}
	repeats := 0
	for range salttest.Cases(25) {
		files := g.files("pillar", "dev")
		tree, names := newLiveTree(files, "dev", "pillar"), slices.Sorted(maps.Keys(files))
		// The least of these sizes keeps dropping what is still needed.
		c := sls.New(sls.Config{MemoryBytes: salttest.Pick(g.Dice, 40<<10, 200<<10, 64<<20)})
		batch := c.Batch()
		var masters [][]byte
		for range 3 {
			opts, args := g.master(t)
			opts.Set("release", value.NewList(salttest.Pick(g.Dice, 3006, 3008), 30))
			opts.Set("has_pillar_data", g.OneIn(2))
			opts.Set("pillarenv", salttest.Pick[value.Value](g.Dice, nil, "base"))
			opts.Set("override", get[value.Value](args, "pillar_override"))
			opts.Set("ext_pillar_first", g.OneIn(3))
			masters = append(masters, pack(t, opts))
		}
		byID := map[uint64]string{}
		var results []*sls.Result
		for range 30 {
			if name := salttest.Pick(g.Dice, names...); g.OneIn(4) {
				text, exists := g.files("pillar", "dev")[name]
				if tree.put(name, &text); !exists || g.OneIn(5) {
					tree.put(name, nil)
				}
			}
			req := sls.Request{Tree: tree, Options: salttest.Pick(g.Dice, masters...), Pillar: pack(t, value.DictOf("so_far", g.IntN(2), "p", g.IntN(2)))}
			id, grains := g.minion(t)
			grains.Set("id", id)
			req.Minion, req.Grains = id, pack(t, grains)
			got := compile(t, c, req)
			req.Trace = g.OneIn(2)
			if want := compile(t, sls.New(sls.Config{}), req); spell(got) != spell(want) {
				t.Fatalf("cached: %s\n     fresh: %s", spell(got), spell(want))
			}
			req.Estimate = g.OneIn(2)
			if inBatch, want := compile(t, batch, req), compile(t, sls.New(sls.Config{}), req); spell(inBatch) != spell(want) {
				t.Fatalf("in a batch: %s\n     fresh: %s", spell(inBatch), spell(want))
			}
			if earlier, seen := byID[got.ID]; seen && got.ID != 0 {
				if repeats++; earlier != spell(got) {
					t.Fatalf("two results have one ID:\n%s\n%s", earlier, spell(got))
				}
			}
			byID[got.ID], results = spell(got), append(results, got)
		}
		for _, r := range results {
			if r.ID != 0 && spell(r) != byID[r.ID] {
				t.Fatalf("a result changed after it was given out: %s", spell(r))
			}
		}
	}
	if repeats == 0 {
		t.Error("no result was ever cached")
	}
}

func renders(c *sls.Compiler) (counts map[string]int) {
	counts = map[string]int{}
	for _, f := range c.RenderTimes() {
		counts[path.Base(f.File)] = f.Renders
	}
	return counts
}

func minion(t testing.TB, tree sls.Tree, id, os string) sls.Request {
	return sls.Request{Minion: id, Tree: tree, Grains: pack(t, value.DictOf("id", id, "os", os, "kernel", "Linux", "roles", value.NewList("web")))}
}

func TestEachFileIsRenderedOncePerInput(t *testing.T) {
	tree := newLiveTree(map[string]string{
		"r/top.sls": "base: {'*': [plain, os], 'db*': [id]}", "r/plain.sls": "a: 1", "r/id.sls": "id: {{ grains.id }}",
		"r/os.sls": "{% import 'lib.jinja' as lib %}os: {{ salt['grains.get']('os') }}{{ lib.n }}", "r/lib.jinja": "{% set n = 1 %}",
	}, "r")
	c := sls.New(sls.Config{MemoryBytes: 1 << 20})
	expect := func(want string) {
		t.Helper()
		if got := fmt.Sprint(renders(c)); got != want {
			t.Errorf("renders: %s, want %s", got, want)
		}
	}
	var all sync.WaitGroup
	for i := range 16 {
		req := minion(t, tree, fmt.Sprint("web", i), "Debian")
		all.Go(func() {
			if _, err := c.Compile(t.Context(), req); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	expect("map[os.sls:1 plain.sls:1 top.sls:1]")
	first := compile(t, c, minion(t, tree, "web98", "Debian"))
	if other := compile(t, c, minion(t, tree, "web99", "Debian")); other != first || first.ID == 0 {
		t.Error("minions with the same reads must share a result")
	}
	compile(t, c, minion(t, tree, "db1", "Rocky"))
	compile(t, c, minion(t, tree, "db2", "Rocky"))
	expect("map[id.sls:2 os.sls:2 plain.sls:1 top.sls:1]")

	tree.put("r/id.sls", new("id: other"))
	if compile(t, c, minion(t, tree, "web99", "Debian")) != first {
		t.Error("an edit of another minion's file must keep the result")
	}
	tree.put("r/lib.jinja", new("{% set n = 2 %}"))
	if got := compile(t, c, minion(t, tree, "web99", "Debian")); get[string](got.Pillar, "os") != "Debian2" {
		t.Errorf("after an edit of an import: %s", spell(got))
	}
	expect("map[id.sls:2 os.sls:3 plain.sls:1 top.sls:1]")
}

func TestTheMemoryGrowsToHoldALargeTree(t *testing.T) {
	tree, c := largeTree(), sls.New(sls.Config{MemoryBytes: 1 << 20, FitTree: true})
	for i := range 3 {
		compile(t, c, minion(t, tree, fmt.Sprint("web", i), "Debian"))
	}
	if got := renders(c); got["file1.sls"] != 1 || got["file0.sls"] != 3 {
		t.Errorf("a plain file was rendered %d times, and one that reads the ID %d times", got["file1.sls"], got["file0.sls"])
	}
}

func TestAMemoryLimitThatWasSetIsABound(t *testing.T) {
	const limit = 1 << 20
	tree, c := largeTree(), sls.New(sls.Config{MemoryBytes: limit})
	for i := range 2 {
		if result := compile(t, c, minion(t, tree, fmt.Sprint("web", i), "Debian")); result.Pillar.Len() == 0 || c.MemoryBytes() > limit {
			t.Fatalf("got %d keys, with %d bytes cached", result.Pillar.Len(), c.MemoryBytes())
		}
	}
}

func TestAnImportRaisesTheMemoryOnlyIfItGivesAPillar(t *testing.T) {
	const limit = 64 << 10
	lines := strings.Repeat("  - an item\n", 20_000)
	tree := newLiveTree(map[string]string{
		"r/top.sls": "base: {'*': [a]}", "r/a.sls": "{% include grains.os %}", "r/good": "a:\n" + lines, "r/bad": lines,
	}, "r")
	c := sls.New(sls.Config{MemoryBytes: limit, FitTree: true})
	for _, name := range []string{"bad", "good"} {
		for i := range 2 {
			compile(t, c, minion(t, tree, fmt.Sprint("web", i), name))
		}
		if grew := c.MemoryBytes() > limit; grew != (name == "good") {
			t.Errorf("after the file %s, %d bytes are cached", name, c.MemoryBytes())
		}
	}
}

func TestATreeAsideSharesOnlyWhatIsTheSame(t *testing.T) {
	files := map[string]string{"r/top.sls": "base: {'*': [a], 'db*': [b]}", "r/a.sls": "a: 1", "r/b.sls": "b: live"}
	live, c := newLiveTree(files, "r"), sls.New(sls.Config{MemoryBytes: 1 << 20})
	files["r/b.sls"] = "b: draft"
	draft, aside := newLiveTree(files, "r"), c.Aside()
	draft.generation, draft.roots["r"].versions = live.generation, live.roots["r"].versions
	if compile(t, c, minion(t, live, "web1", "")) != compile(t, aside, minion(t, draft, "web1", "")) {
		t.Error("the same files gave two results")
	}
	for range 2 {
		was, will := compile(t, c, minion(t, live, "db1", "")), compile(t, aside, minion(t, draft, "db1", ""))
		if get[string](was.Pillar, "b") != "live" || get[string](will.Pillar, "b") != "draft" || was.ID == will.ID {
			t.Fatalf("got %s and %s", spell(was), spell(will))
		}
	}
	if got := renders(c)["b.sls"]; got != 1 {
		t.Errorf("the live compiler counts %d renders", got)
	}
}

func TestAFileThatReadsTheRootsSeesThemChange(t *testing.T) {
	c := sls.New(sls.Config{MemoryBytes: 1 << 20})
	for _, roots := range [][]string{{"r"}, {"r", "more"}} {
		tree := newLiveTree(map[string]string{"r/top.sls": "base: {'*': [a]}", "r/a.sls": "n: {{ opts.pillar_roots.base|length }}"}, roots...)
		if got := compile(t, c, minion(t, tree, "web1", "")); get[int](got.Pillar, "n") != len(roots) {
			t.Errorf("with the roots %v, got %s", roots, spell(got))
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const limit = 4 << 20
	tree := newLiveTree(map[string]string{
		"r/top.sls": "base: {'*': [a, '{{ grains.os }}', {ignore_missing: true}]}",
		"r/a.sls":   "{% for i in range(30) %}k{{ i }}: {a: [{{ grains.id }}, {{ i }}], b: {c: {{ grains.os }} } }\n{% endfor %}",
	}, "r")
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	c, before := sls.New(sls.Config{MemoryBytes: limit}), heap()
	for i := range 1500 {
		if result := compile(t, c, minion(t, tree, fmt.Sprint("m", i), fmt.Sprint("os", i))); result.Pillar.Len() != 30 {
			t.Fatal(spell(result))
		}
	}
	if held := heap() - before; held > limit*5/4 || held < limit/4 || c.MemoryBytes() > limit {
		t.Errorf("holds %d bytes and counts %d, with a limit of %d", held, c.MemoryBytes(), limit)
	}
}

func TestLimitsEndACompileWithoutSalt(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	limits := budget.Limits{FileBytes: 1 << 16, Depth: 20, Time: time.Minute, Steps: 200_000, Bytes: 1 << 24}
	for setting, text := range map[string]string{
		"render_steps":  "{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
		"depth":         "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
		"file_bytes":    strings.Repeat("#", 1<<17),
		"the limit":     bomb,
		"limit depth":   "include: [twins]\nt: {k: &k {} }\nu: {k: {again: *k} }",
		"depth (20)":    "include: [{b: {key: '" + strings.Repeat("k:", 30) + "k'}}]",
		"render_steps ": "include: [" + strings.Repeat("b, ", 9000) + "b]",
	} {
		tree := newLiveTree(map[string]string{"r/top.sls": "base: {'*': [a]}", "r/a.sls": text, "r/twins.sls": "t: &t {}\nu: *t",
			"r/b.sls": "b: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]"}, "r")
		result := compile(t, sls.New(sls.Config{Limits: limits, MemoryBytes: 1 << 20}), minion(t, tree, "web1", "Debian"))
		if len(result.Problems) != 1 || !strings.Contains(result.Errors[0], setting) || len(result.HandBacks) > 0 || result.ID != 0 {
			t.Errorf("%s: %v, %v, handed back %v", setting, result.Errors, result.Problems, result.HandBacks)
		}
	}
}

func TestAnEnvironmentCannotLeadOutOfTheRoots(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"outside/top.sls": "base: {}", "envs/dev/top.sls": ""})
	options, err := sls.ForEnv(nil, "../outside")
	check(t, err)
	tree := &diskTree{[]sls.Env{{Name: "__env__", Paths: []string{dir + "/envs/__env__"}}}}
	result := compile(t, sls.New(sls.Config{}), sls.Request{Minion: "web1", Tree: tree, Options: options})
	if len(result.Errors) != 1 || !strings.Contains(result.Errors[0], "outside pillar_roots") || len(result.HandBacks) > 0 {
		t.Error(spell(result))
	}
}

func TestTraceWithoutSalt(t *testing.T) {
	tree := newLiveTree(map[string]string{
		"r/top.sls": "base:\n  '*': [a, python]\n  db*: [b]", "r/python.sls": "#!py",
		"r/a.sls": "include: [{b: {key: under}}]\n{% for i in range(3) %}\n\n{% endfor %}\nx:\n  z: 1", "r/b.sls": "\nb: 1",
	}, "r")
	req := minion(t, tree, "web1", "Debian")
	req.Trace = true
	result := compile(t, sls.New(sls.Config{MemoryBytes: 1 << 20}), req)
	if got := salttest.Show(result.Pillar); got != `{"under": {"b": 1}, "x": {"z": 1}}` || !result.NeedsSalt || result.HandBacks[0].File != "r/python.sls" {
		t.Errorf("got %s, handed back %v", got, result.HandBacks)
	}
	var matches []string
	for _, m := range result.Matches {
		matches = append(matches, fmt.Sprintf("%s:%d %s %s %s %v %v", m.File, m.Line, m.Env, m.Target, m.Matcher, m.Matched, m.SLS))
	}
	if got := fmt.Sprint(matches); got != "[r/top.sls:2 base * compound true [a python] r/top.sls:3 base db* compound false [b]]" {
		t.Errorf("matches: %s", got)
	}
	var lines []string
	for _, source := range result.Sources {
		outer := source.Data.Entries()[0]
		lines = append(lines, fmt.Sprint(source.File, " ", outer.Key, " ", outer.Value.(*value.Dict).Entries()[0].Line))
	}
	if want := []string{"r/b.sls under 2", "r/a.sls x 6"}; !slices.Equal(lines, want) {
		t.Errorf("sources: %q, want %q", lines, want)
	}
}

func TestABatchGivesEachMinionItsOwnPillar(t *testing.T) {
	g := generator{Dice: salttest.NewDice(), pure: true}
	for range salttest.Cases(40) {
		req := sls.Request{Tree: newLiveTree(g.files("pillar"), "pillar"), Options: pack(t, dict(t, "nodegroups: {front: web*}")), Trace: g.OneIn(2)}
		batch := sls.New(sls.Config{MemoryBytes: 64 << 20}).Batch()
		for range 10 {
			id, grains := g.minion(t)
			grains.Set("id", id)
			req.Minion, req.Grains = id, pack(t, grains)
			got, want := compile(t, batch, req), compile(t, sls.New(sls.Config{}), req)
			if spell(got) != spell(want) || !slices.EqualFunc(got.Matches, want.Matches, func(a, b sls.Match) bool { return a.Matched == b.Matched }) {
				t.Fatalf("in a batch: %s\n     fresh: %s", spell(got), spell(want))
			}
		}
	}
}
