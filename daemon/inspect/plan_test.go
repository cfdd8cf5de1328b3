package inspect_test

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"pillard/daemon/config"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/sls"
)

func sideOf(texts map[string]string) inspect.Side {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	tree := gitfs.NewTree([]sls.Env{{Name: "base", Paths: []string{"/srv/pillar"}}}, func(string) fs.FS { return files })
	return inspect.Side{Files: pillar.SnapshotOf(tree)}
}

// plan spells what a change does to web1: + - ~ and a key, "fails", "fixed" or "unplanned".
func plan(t *testing.T, before, after map[string]string) string {
	t.Helper()
	planner := &inspect.Planner{Renderer: pillar.New(config.Default().Limits), Before: sideOf(before), After: sideOf(after)}
	got, err := planner.Plan(t.Context(), inspect.Fleet{IDs: []string{"web1"}, Open: func(int) (*model.Minion, error) { return &model.Minion{ID: "web1"}, nil }})
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, effect := range got.Changed {
		for _, d := range effect.Keys {
			words = append(words, map[[2]bool]string{{true, false}: "+", {false, true}: "-", {false, false}: "~"}[[2]bool{d.Before == nil, d.After == nil}]+d.Key)
		}
		if len(effect.Errors) > 0 {
			words = append(words, "fails")
		}
		if len(effect.Fixed) > 0 {
			words = append(words, "fixed")
		}
	}
	if len(got.Unplanned) > 0 {
		words = append(words, "unplanned")
	}
	if (got.Unchanged == 1) != (len(words) == 0) {
		t.Errorf("%d minions are unchanged, beside %v", got.Unchanged, words)
	}
	return strings.Join(words, " ")
}

func TestAPlanComparesAroundWhatOnlySaltCanDo(t *testing.T) {
	const call, loop = "{{ salt['mine.get']('*', 'ip')|json }}", "{% for m in salt['mine.get']('*', 'ip') %}{% endfor %}"
	type files = map[string]string
	for i, c := range []struct {
		before, edits files
		want          string
	}{
		{files{"b.sls": loop + "b: 1"}, files{"unused.sls": "x: 1"}, ""},
		{files{"b.sls": loop + "b: 1"}, files{"a.sls": "a: {x: 2}"}, "~a:x"},
		{files{"b.sls": loop + "b: 1"}, files{"a.sls": "a: {x: 2}", "b.sls": loop + "b: 2"}, "~a:x unplanned"},
		{files{"b.sls": loop + "b: 1"}, files{"a.sls": "a: {"}, "fails"},
		{files{"b.sls": loop + "b: 1"}, files{"b.sls": "{% for %}"}, "fails unplanned"},
		{files{"b.sls": loop + "b: 1"}, files{"top.sls": "base: {'*': [b, a]}"}, "unplanned"},
		{files{"b.sls": loop + "b: 1"}, files{"top.sls": "base: {'*': [a]}"}, "unplanned"},
		{files{"b.sls": loop + "b: 1"}, files{"b.sls": "b: 1"}, "unplanned"},
		{files{"b.sls": loop + "\ninclude: [c]", "c.sls": "c: 1"}, files{"c.sls": "c: 2"}, "unplanned"},
		{files{"b.sls": loop + "b: {{ salt['pillard.ref']('a:x') }}"}, files{"a.sls": "a: {x: 2}"}, "~a:x unplanned"},
		{nil, files{"b.sls": loop + "b: 1"}, "unplanned"},
		{nil, files{"b.sls": "b: " + call + "\nc: 1"}, "+c unplanned"},
		{files{"b.sls": "b: " + call}, files{"b.sls": "# A comment.\nc: 1\nb: " + call}, "+c"},
		{files{"b.sls": "a: " + call}, files{"a.sls": "a: {x: 2}"}, "~a:x"},
		{nil, files{"top.sls": loop + "base: {'*': [a, b]}"}, "unplanned"},
		{files{"top.sls": loop + "base: {'*': [a, b]}"}, files{"b.sls": "b: 2"}, "unplanned"},
		{files{"top.sls": "base: {'*': [a], 'R@x': [b]}"}, files{"a.sls": "a: {x: 2}"}, "~a:x"},
		{files{"top.sls": "base: {'*': [a], 'R@x': [b]}"}, files{"b.sls": "b: 2"}, "unplanned"},
		{files{"b.sls": "b: ["}, files{"a.sls": "a: {x: 2}", "b.sls": "\nb: ["}, "~a:x"},
		{files{"b.sls": "b: ["}, files{"b.sls": "b: []"}, "fixed"},
	} {
		before := files{"top.sls": "base: {'*': [a, b]}", "a.sls": "a: {x: 1}", "b.sls": "b: 1"}
		maps.Copy(before, c.before)
		after := maps.Clone(before)
		maps.Copy(after, c.edits)
		if got := plan(t, before, after); got != c.want {
			t.Errorf("case %d: %s gave %q, want %q", i, fmt.Sprint(c.edits), got, c.want)
		}
	}
}
