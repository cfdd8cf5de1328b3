package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/ops"
)

func TestRestore(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.expect("pillarctl backup b", 0, "1 record")
	r.expect("pillarctl backup "+keyFile, 5, "is not a backup")
	backup := r.read("b")
	for _, text := range []string{"web1", "password", "hunter2"} {
		if strings.Contains(backup, text) {
			t.Errorf("the backup shows %q", text)
		}
	}
	r.expect("pillarctl key rotate", 0, "")
	r.setSecret("web1", "later", "x")
	key := do(r, ops.Status, ops.None{}).Key

	r.expect("pillard restore b --dry-run", 0, "the backup is whole")
	r.expect("pillard restore b", 1, "systemctl stop")
	r.stop()
	r.write("cut", backup[:len(backup)-1])
	r.refuses("pillard restore cut", "cut short")
	r.refuses("pillard restore config", "is not a pillard backup")
	r.write("newer", strings.Replace(backup, "format 1", "format 2", 1))
	r.refuses("pillard restore newer", "from a newer pillard")

	replaced := r.read(storeFile)
	r.expect("pillard restore b", 0, "is kept as")
	if kept, _ := filepath.Glob(r.path(storeFile + ".replaced-*")); len(kept) != 1 || r.read("state/"+filepath.Base(kept[0])) != replaced {
		t.Errorf("the replaced store was not kept: %v", kept)
	}
	r.start()
	r.serves("web1", "password", "hunter2")
	r.serves("web1", "later", "")
	if now := do(r, ops.Status, ops.None{}).Key; now != key {
		t.Errorf("the restore went back from key %s to %s", key, now)
	}
	r.expect("pillarctl audit", 0, "restored the backup")
	r.expect("pillarctl doctor --salt-config none", 10, "still holds any secret that has been erased")
}

func TestTheRecoveryKeyStandsInForALostKeyFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.addRecoveryKey()
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.expect("pillarctl backup b", 0, "")
	r.expect("pillarctl key rotate", 0, "")
	r.stop()

	r.must(os.Remove(r.path(keyFile)))
	stranger := newRig(t, "")
	stranger.addRecoveryKey()
	r.refuses("pillard recover --recovery-key "+stranger.path("recovery.txt"), "is not the secret half")
	r.write("typed.txt", "\ufeff\r\n  "+strings.ToLower(strings.ReplaceAll(r.read("recovery.txt"), "\n", " \r\n")))
	r.expect("pillard recover --recovery-key typed.txt", 0, "wrote the key file")
	r.start()
	r.serves("web1", "password", "hunter2")

	// On a new machine, the daemon has made a key and a store of its own.
	stranger.start()
	stranger.stop()
	stranger.refuses("pillard restore "+r.path("b"), "which the key file lacks")
	stranger.expect("pillard restore "+r.path("b")+" --recovery-key "+r.path("recovery.txt"), 0, "wrote the key file")
	stranger.start()
	stranger.serves("web1", "password", "hunter2")
}

func TestALostStoreIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.refuses("pillard init", "makes both")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.expect("pillarctl backup b", 0, "")
	r.stop()
	r.refuses("pillard init", "was left as it is")

	lose := func() {
		r.must(os.RemoveAll(r.path("state")))
		r.refuses("pillard", "but its store")
	}
	lose()
	r.expect("pillard restore b", 0, "restored")
	r.start()
	r.serves("web1", "password", "hunter2")
	r.stop()

	lose()
	r.expect("pillard init", 0, "made an empty store")
	r.start()
	r.serves("web1", "password", "")
}
