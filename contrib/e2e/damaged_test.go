package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

func TestLosingTheExternalPillarGivesAnErrorOrTheRightPillar(t *testing.T) {
	t.Parallel()
	loseEach(t, options{"pillard.fast": false}, "pillar/pillard.py")
}

// loseEach takes over a master. Then it empties and removes each module that matches pattern,
// and starts the master's processes without it.
func loseEach(t *testing.T, config options, pattern string) {
	const secret, right = "a-stored-password", `{"ports": [80], "pw": "a-stored-password"}`
	s := newOldMaster(t, config)
	s.must("setup", "--take-over")
	s.d.Pipe(t, secret, "set", "pw", "--secret", "--root")
	script, err := os.ReadFile("testdata/damaged.py")
	paths, _ := filepath.Glob(filepath.Join(s.m.Etc, "pillard_modules", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatal("nothing to lose", err)
	}
	salt := salttest.Start(t, string(script), s.m.Etc)
	expect := func(when string, mayFail bool) {
		t.Helper()
		for _, process := range []string{"worker", "command"} {
			got, err := salt.Ask(process)
			text, _ := got.(string)
			if fine := text == right || mayFail && strings.Contains(text, `"_errors"`); !fine {
				t.Errorf("%s, a %s gets %v (%v)", when, process, got, err)
			}
		}
		if holders := livetest.Holders(t, secret, s.m.Root); len(holders) > 0 {
			t.Fatalf("%s, the secret is written to %v", when, holders)
		}
	}
	expect("with all the files", false)
	for _, path := range paths {
		code, _ := os.ReadFile(path)
		if err := os.Truncate(path, 0); err != nil {
			t.Fatal(err)
		}
		expect("with an empty "+path, true)
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		expect("without "+path, true)
		livetest.Write(t, "/", files{path: string(code)})
	}
}
