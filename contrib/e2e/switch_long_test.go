//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

func TestLosingAnyModuleGivesAnErrorOrTheRightPillar(t *testing.T) {
	t.Parallel()
	loseEach(t, nil, "*/*.py")
}

func TestLosingTheFileThatNamesTheExternalPillarGivesAnError(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, nil)
	livetest.Write(t, s.m.Etc, files{"master.d/site.conf": "ext_pillar: [cmd_yaml: 'true']"})
	s.must("setup")
	if err := os.Remove(filepath.Join(s.m.Etc, "master.d/zzzz-pillard.conf")); err != nil {
		t.Fatal(err)
	}
	s.restart()
	s.serves("without that file", "pillarctl setup")
}

func TestATakeOverThatWouldFailAMinionChangesNothing(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, nil)
	s.d.Ctl(t, "declare", "region", "--required")
	says(t, s.refuses(), "only pillard fails", "region")
}

func TestDoctorAndVerifySayWhatDoesNotFitAnUnknownSalt(t *testing.T) {
	t.Parallel()
	s := newOldMaster(t, nil)
	s.must("setup", "--take-over")
	// This Python has a Salt in which two functions take other arguments.
	python := filepath.Join(t.TempDir(), "python")
	if err := os.WriteFile(python, fmt.Appendf(nil, `#!/bin/sh
shift 2
exec %s -B -c 'import sys, salt.pillar, salt.utils.cache
salt.utils.cache.CacheFactory.factory = lambda new: None
get_top = salt.pillar.Pillar.get_top
salt.pillar.Pillar.get_top = lambda self, new=None: get_top(self)
exec(sys.argv.pop(1))' "$@"
`, salttest.Python(t)), 0o755); err != nil {
		t.Fatal(err)
	}
	const why = "get_top takes other arguments"
	out, _ := s.d.Try("", "doctor", "--salt-config", s.m.Etc, "--python", python)
	says(t, out, "speed: pillard runs as a plain external pillar", why, "plaintext: on this Salt, pillard can't keep secrets out of gpg_cache")
	says(t, s.d.Ctl(t, "verify", "--salt-config", s.m.Etc, "--python", python), "1 of 1 minions get the same", why)
}
