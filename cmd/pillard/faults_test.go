package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"
	bolt "go.etcd.io/bbolt"

	"pillard/daemon/apitest"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/ops"
)

const storeFile, keyFile = "state/pillard.db", "keys/kek"

func (r *rig) addRecoveryKey() {
	identity, err := age.GenerateX25519Identity()
	r.must(err)
	r.write("recovery.txt", "# created: today\n"+identity.String()+"\n")
	r.write("config", r.read("config")+"recovery_key: "+identity.Recipient().String()+"\n")
}

// alter changes one entry of the stopped daemon's file.
func (r *rig) alter(bucket, keyPart string, change func([]byte) []byte) {
	db, err := bolt.Open(r.path(storeFile), 0o600, nil)
	r.must(err)
	defer db.Close()
	r.must(db.Update(func(tx *bolt.Tx) error {
		cursor := tx.Bucket([]byte(bucket)).Cursor()
		for key, data := cursor.First(); key != nil; key, data = cursor.Next() {
			if strings.Contains(string(key), keyPart) {
				return cursor.Bucket().Put(key, change(append([]byte{}, data...)))
			}
		}
		return fmt.Errorf("no key holds %q", keyPart)
	}))
}

func TestAStartThatIsRefusedDamagesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.stop()
	stored, key := r.read(storeFile), r.read(keyFile)

	for _, size := range []int{0, 100, 4096, 8192, 12288} {
		r.write(storeFile, stored[:size])
		r.refuses("pillard", "restore a backup")
	}
	r.write(storeFile, stored)
	r.alter("meta", "format", func([]byte) []byte { return []byte("2") })
	r.refuses("pillard", "format 2, from a newer pillard")
	r.write(storeFile, stored)

	for text, want := range map[string]string{
		string(envelope.NewKeyring().Reveal()):                "is not the key file of the store",
		key[:len(key)/2]:                                      "is not a pillard key file",
		strings.Replace(key, `"format": 1`, `"format": 2`, 1): "from a newer pillard",
	} {
		r.write(keyFile, text)
		r.refuses("pillard", want)
	}
	r.must(os.Remove(r.path(keyFile)))
	r.refuses("pillard", "put the key file back")
	r.write(keyFile, key)
	r.start()
	r.serves("web1", "password", "hunter2")
}

func TestAFullDiskDamagesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.addRecoveryKey()
	r.must(os.Mkdir(r.path("disk"), 0o700))
	if err := syscall.Mount("tmpfs", r.path("disk"), "tmpfs", 0, "size=1m"); err != nil && os.Getenv("CI") == "" {
		t.Skip("only root can mount a small disk:", err)
	} else {
		r.must(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(r.path("disk"), syscall.MNT_DETACH) })
	r.write("config", strings.NewReplacer("state_dir: ", "state_dir: disk/", "key_file: ", "key_file: disk/").Replace(r.read("config")))
	fill := func() {
		if os.WriteFile(r.path("disk/filler"), make([]byte, 2<<20), 0o600) == nil {
			t.Fatal("the disk is not full")
		}
	}
	free := func() { r.must(os.Remove(r.path("disk/filler"))) }
	const full = "no space left on device"

	fill()
	r.expect("pillard", 1, full)
	free()
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.expect("pillarctl backup disk/backup", 0, "1 record")
	backup := r.read("disk/backup")

	fill()
	if _, err := ops.Set.Call(r.client, apitest.Plain(model.Root(), "big", strings.Repeat("x", 100_000))); err == nil || !strings.Contains(err.Error(), full) {
		t.Fatalf("the write gave %v", err)
	}
	r.expect("pillarctl key rotate", 1, full)
	r.expect("pillarctl backup disk/backup", 1, full)
	r.expect("pillarctl check", 0, "")
	r.serves("web1", "password", "hunter2")
	r.end(syscall.SIGKILL)
	r.expect("pillard restore disk/backup", 1, full)
	if left, _ := filepath.Glob(r.path("disk/state/pillard.db?*")); len(left) > 0 || r.read("disk/backup") != backup {
		t.Fatalf("the backup was changed, or %v left behind", left)
	}
	r.start()
	r.serves("web1", "password", "hunter2")
	r.serves("web1", "big", "")

	free()
	r.expect("pillarctl key rotate", 0, "")
	r.setSecret("web1", "token", "t0ken")
	r.expect("pillarctl check", 0, "")
}

func TestADamagedRecordFailsOnlyItsMinions(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.setSecret("web2", "password", "hunter3")
	r.stop()
	r.alter("rows", "record\x00minion\x00web1", func(data []byte) []byte { return append(data, 0) })
	r.start()
	if r.pillar("web1")["_errors"] == "" {
		t.Error("web1 got no error")
	}
	r.serves("web2", "password", "hunter3")
	const name = `record "minion/web1/base/password"`
	r.expect("pillarctl check", 10, name)
	r.expect("pillarctl metrics", 0, "pillard_damaged_rows 1")
	r.expect("pillarctl backup b", 10, name)
	r.expect("pillard restore b --dry-run", 0, name)
	r.expect("pillarctl check --remove", 0, "removed 1")
	r.expect("pillarctl check", 0, "")
	r.serves("web1", "password", "")
}

func TestADamagedTargetIsRepairedOrStopsTheStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.setSecret("web2", "password", "hunter3")
	r.stop()
	retarget := func(id string) {
		r.write(storeFile, strings.ReplaceAll(r.read(storeFile), "minion\x00web1\x00base", "minion\x00"+id+"\x00base"))
	}
	retarget("web3") // one bit
	r.start()
	r.serves("web1", "password", "hunter2")
	r.expect("pillarctl check", 10, "repaired at the start")
	r.expect("pillarctl status", 0, "check the disk")
	r.stop()

	retarget("xyz9")
	r.refuses("pillard", "minions could get wrong values")
	r.expect("pillard salvage", 0, `left out: record "minion/xyz9/base/password"`)
	r.start()
	r.serves("web2", "password", "hunter3")
	r.expect("pillarctl check", 0, "")
}

func TestDamageUnderARunningDaemonIsFoundInTime(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(r *rig) error{
		"removed":   func(r *rig) error { return os.Remove(r.path(storeFile)) },
		"truncated": func(r *rig) error { return os.Truncate(r.path(storeFile), 8192) },
		"changed": func(r *rig) error {
			file, err := os.OpenFile(r.path(storeFile), os.O_WRONLY, 0)
			if err == nil {
				defer file.Close()
				_, err = file.WriteAt([]byte(strings.ReplaceAll(r.read(storeFile), "web1", "web2")), 0)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.start()
			r.setSecret("web1", "password", "hunter2")
			r.must(damage(r))
			r.expect("pillarctl check", 10, "take a backup before it stops")
			r.expect("pillarctl backup b", 0, "")
			r.stop()
			r.expect("pillard restore b", 0, "")
			r.start()
			r.serves("web1", "password", "hunter2")
		})
	}
}
