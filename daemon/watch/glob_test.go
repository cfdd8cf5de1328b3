package watch_test

import (
	"os"
	"path/filepath"
	"testing"

	"pillard/daemon/watch"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

func TestGlobsInTheRootsAreSalts(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b/pillar", "a/pillar", "c/other", ".git/pillar", "a1/pillar"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	salt := salttest.Start(t, "import salt.config\nanswer = lambda path: salt.config._expand_glob_path([path])")
	for _, pattern := range []string{"*", "*/pillar", "[!a]/*", "a?/pillar", ".*/p*", "none*", "absent"} {
		allowed := []sls.Env{{Name: "base", Paths: []string{filepath.Join(dir, pattern)}}}
		want, err := salt.Ask(allowed[0].Paths[0])
		if err != nil {
			t.Fatal(err)
		}
		expanded, got := watch.Expand(allowed), value.NewList()
		for _, path := range expanded[0].Paths {
			got.Items = append(got.Items, path)
		}
		if !salttest.Same(want, got) || watch.NotAllowed(allowed, expanded) != "" {
			t.Errorf("%s: got %s, want %s, and all allowed", pattern, salttest.Show(got), salttest.Show(want))
		}
	}
}

func TestOnlyWhatTheConfigNamesIsAllowed(t *testing.T) {
	allowed := []sls.Env{{Name: "base", Paths: []string{"/srv/teams/*", "/srv/__env__/pillar"}}}
	for path, want := range map[string]bool{
		"/srv/teams/a": true, "/srv/teams/a/": true, "/srv/__env__/pillar": true,
		"/srv/teams": false, "/srv/teams/a/b": false, "/srv/teams/..": false, "/srv/teams/../x": false, "/srv/dev/pillar": false, "teams/a": false,
	} {
		if got := watch.NotAllowed(allowed, []sls.Env{{Name: "dev", Paths: []string{path}}}) == ""; got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
}
