package salttest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Trees lists the directories that $PILLARD_TREES matches, or else the probes.
// It is for the tests of a package two levels below the top.
func Trees(t testing.TB) (dirs []string) {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("PILLARD_TREES"), "../../testdata/probes/*"), "cases.json"))
	if err != nil || len(found) == 0 {
		t.Fatal("found no trees", err)
	}
	for _, path := range found {
		dir, err := filepath.Abs(filepath.Dir(path))
		if err != nil {
			t.Fatal(err)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}
