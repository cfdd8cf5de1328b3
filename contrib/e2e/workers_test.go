//go:build long

package e2e

import (
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
)

// Salt 3006 and 3007 ignore master_async_mworker, and spawn ordinary workers.
func TestSpawnedAsynchronousWorkersTakeTheFastPath(t *testing.T) {
	roots := livetest.Write(t, t.TempDir(), files{"top.sls": "base: {'*': [a]}", "a.sls": "id: {{ grains.id }}"})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	m := livetest.NewMaster(t, d, options{"master_async_mworker": true, "pillard.retry": 0})
	// A spawned process runs this anew, and a forked one does not.
	marks := t.TempDir()
	t.Setenv("PYTHONPATH", livetest.Write(t, t.TempDir(), files{"sitecustomize.py": `
import multiprocessing, os, sys
if "--multiprocessing-fork" in sys.argv:
    open(os.path.join("` + marks + `", str(os.getpid())), "w").write("spawned")
multiprocessing.set_start_method("spawn")
multiprocessing.set_start_method = lambda *args, **kwargs: None
`}))
	m.Start(t)
	t.Setenv("PYTHONPATH", "")
	m.StartMinions(t, nil, "web1")
	if spawned, _ := filepath.Glob(filepath.Join(marks, "*")); len(spawned) < 3 {
		t.Fatalf("only %d processes were spawned", len(spawned))
	}
	same(t, m.Reveal(t, "web1", "pillar.items"), `{"id":"web1"}`)

	// Only the plain ext_pillar needs this file.
	livetest.Write(t, m.Etc, files{"pillard_modules/pillar/pillard.py": "def ext_pillar(*args):\n    return {'plain': True}\n"})
	for range 6 {
		same(t, m.Reveal(t, "web1", "pillar.items"), `{"id":"web1"}`)
	}

	d.Stop()
	same(t, m.Call(t, "web1", "saltutil.refresh_pillar", "wait=True"), "true")
	same(t, m.Reveal(t, "web1", "pillar.get", "id"), `"web1"`)
}
