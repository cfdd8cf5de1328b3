package sls_test

import (
	"os"
	"path/filepath"
	"testing"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// casesOf reads a tree's cases.json.
func casesOf(t testing.TB, dir string) (all []request) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "cases.json"))
	check(t, err)
	cases, err := pyjson.Load(string(text), salttest.Budget())
	check(t, err)
	for _, item := range cases.(*value.List).Items {
		c := item.(*value.Dict)
		q := request{minion: get[string](c, "minion_id"), grains: get[*value.Dict](c, "grains"), opts: get[*value.Dict](c, "opts").Clone()}
		q.tree, q.args = treeOf(dir, q.opts), value.DictOf("pillarenv", get[value.Value](c, "pillarenv"))
		all = append(all, q)
	}
	return all
}

func TestProbesAreAsInSaltAndRenderedInGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, dir := range salttest.Trees(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			for _, q := range casesOf(t, dir) {
				// The minion "tagged" gets files for the renderer yamlex.
				if result, failed, _ := r.compare(t, q); len(result.HandBacks) > 0 && !failed && q.minion != "tagged" {
					t.Errorf("minion %s: handed back %v", q.minion, result.HandBacks)
				}
			}
		})
	}
}
