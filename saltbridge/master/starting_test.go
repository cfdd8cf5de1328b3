package master_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/master"
)

func TestAMasterIsStartingOnlyIfItsEngineWillCome(t *testing.T) {
	dir := livetest.Write(t, t.TempDir(), files{"master": "", "salt-master": "read line\n"})
	socket := filepath.Join(dir, "socket")
	plan, err := master.Connect(master.Options{ConfigDir: dir, Socket: socket})
	must(t, err)
	must(t, plan.Apply(nil))
	expect := func(when string, want bool, socket string, within time.Duration) {
		t.Helper()
		if master.Starting(socket, within) != want {
			t.Errorf("%s, Starting is not %v", when, want)
		}
	}
	expect("without a process", false, socket, time.Hour)

	process := exec.CommandContext(t.Context(), "sh", filepath.Join(dir, "salt-master"), "-c", ".")
	process.Dir = dir
	stdin, err := process.StdinPipe()
	must(t, err)
	must(t, process.Start())
	defer func() { _, _ = stdin.Close(), process.Wait() }()
	time.Sleep(200 * time.Millisecond)
	expect("with one", true, socket, time.Hour)
	expect("for another socket", false, socket+"2", time.Hour)
	expect("with an older one", false, socket, 100*time.Millisecond)

	livetest.Write(t, dir, files{"master": "include: last\n", "last": "engines: [other]\n"})
	expect("without the engine", false, socket, time.Hour)
	livetest.Write(t, dir, files{"last": "engines: {pillard: {}}\n"})
	expect("with a map of engines", true, socket, time.Hour)
	must(t, os.Chtimes(filepath.Join(dir, "master.d/pillard.conf"), time.Time{}, time.Now()))
	expect("after a later setup", false, socket, time.Hour)
}
