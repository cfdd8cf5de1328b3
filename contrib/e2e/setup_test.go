package e2e

import (
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
)

func TestSetupAsksFirstAndCanRunAgain(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	etc := livetest.Write(t, t.TempDir(), files{"master": "cache: redis\next_pillar: [git: []]\n"})
	setup := []string{"setup", "--salt-config", etc}

	shown, err := d.Try("yes\n", setup...)
	says(t, shown, "+pillard.cache: redis", "+  - git: []\n+  - pillard: {}")
	says(t, err, "nothing was changed", "--yes")
	if exists(filepath.Join(etc, "master.d")) || exists(filepath.Join(etc, "pillard_modules")) {
		t.Error("it wrote files without leave")
	}

	modules := filepath.Join(t.TempDir(), "modules")
	says(t, d.Ctl(t, append(setup, "--yes", "--modules", modules)...), "restart the master")
	same(t, d.Ctl(t, append(setup, "--output", "json")...), `"{\n  \"changed\": false,\n  \"files\": []\n}\n"`)
	d.Stop()
	says(t, d.Ctl(t, setup...), "up to date")
}
