package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/livetest"
)

func says(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Fatalf("want %q in:\n%s", want, got)
		}
	}
}

// pillard runs a command to its end, and returns what it printed and how it ended.
func pillard(d *livetest.Daemon, args ...string) string {
	cmd := exec.Command(filepath.Join(d.Bin, "pillard"), append([]string{"--config", d.Config}, args...)...)
	out, _ := cmd.CombinedOutput()
	return string(out) + cmd.ProcessState.String()
}

// This follows docs/etcd.md.
func TestFromOneMasterToTwoAndBack(t *testing.T) {
	etcd, a := etcdtest.Start(t), livetest.StartDaemon(t, nil)
	a.Pipe(t, "hunter2", "set", "pw", "--minion", "web1", "--secret")
	a.Ctl(t, "varset", "create", "backup")
	a.Ctl(t, "varset", "attach", "backup", "--all")
	a.Ctl(t, "set", "key", "--set", "backup", "--secret", "--generate", "--per-minion")
	ownKey := func(d *livetest.Daemon) string {
		return d.Ctl(t, "reveal", "key", "--minion", "web1", "--reason", "a test")
	}
	key := ownKey(a)
	alone, err := os.ReadFile(a.Config)
	must(t, err)
	says(t, pillard(a, "etcd", "push"), "has no etcd", "exit status 1")
	must(t, os.WriteFile(a.Config, []byte(`{"etcd": {"endpoints": ["`+etcd.URL+`"]}, `+string(alone[1:])), 0o600))
	says(t, pillard(a, "etcd", "push"), "stop it first", "exit status 1")
	a.Stop()
	says(t, pillard(a), "is a single master's store", "pillard etcd push", "exit status 1")
	says(t, pillard(a, "etcd", "push"), "2 records", "exit status 0")
	a.Start(t)

	keyFile := filepath.Join(t.TempDir(), "kek")
	copyFile(t, keyFile, filepath.Join(a.Dir, "keys", "kek"))
	b := livetest.StartDaemon(t, livetest.Options{"key_file": keyFile, "etcd": livetest.Options{"endpoints": []string{etcd.URL}}})
	says(t, b.Ctl(t, "render", "web1"), "pw", "*******")
	says(t, ownKey(b), key)
	says(t, b.Ctl(t, "status"), "in step", a.Socket+" (running)", b.Socket+" (this one)")
	says(t, b.Ctl(t, "audit"), "put this master's store in etcd")

	backup := filepath.Join(t.TempDir(), "backup")
	b.Ctl(t, "set", "motd", "before")
	a.Ctl(t, "backup", backup)
	b.Ctl(t, "key", "rotate")
	a.Ctl(t, "set", "motd", "after")
	b.Ctl(t, "rotate", "key", "--set", "backup", "--minion", "web1")
	if rotated := ownKey(a); rotated == key || rotated != ownKey(b) {
		t.Errorf("after a rotation the masters have %s and %s, and had %s", rotated, ownKey(b), key)
	}
	a.Stop()
	says(t, pillard(a, "restore", backup), "every master serves", "is kept as", "exit status 0")
	says(t, b.Ctl(t, "get", "motd", "--raw"), "before")
	says(t, ownKey(b), key)
	b.Ctl(t, "check")
	says(t, pillard(a, "etcd", "pull"), "3 records", "exit status 0")

	must(t, os.WriteFile(a.Config, alone, 0o600))
	says(t, pillard(a), "is a replica", "exit status 1")
	says(t, pillard(a, "etcd", "leave"), "exit status 0")
	a.Start(t)
	says(t, a.Ctl(t, "get", "motd", "--raw"), "before")
}

func TestSaltGetsErrorsWhileEtcdIsAway(t *testing.T) {
	etcd := etcdtest.Start(t)
	options := livetest.Options{"key_file": filepath.Join(t.TempDir(), "kek"), "etcd": livetest.Options{"endpoints": []string{etcd.URL}, "timeout": "2s"}}
	a, b := livetest.StartDaemon(t, options), livetest.StartDaemon(t, options)
	salt := livetest.NewMaster(t, b, nil)
	pillar := func() string { return fmt.Sprint(salt.Compile(t, "web1", nil, nil)) }
	a.Pipe(t, "hunter2", "set", "pw", "--minion", "web1", "--secret")
	says(t, pillar(), "pw:hunter2")
	etcd.Kill()
	got := pillar()
	if says(t, got, "_errors", "etcd is out of reach"); strings.Contains(got, "hunter2") {
		t.Errorf("Salt got %s", got)
	}
	// A minion keeps its pillar if a refresh gets text.
	kept, _ := salt.Refresh(t, "web1", nil).(string)
	says(t, kept, "etcd is out of reach")
	_, err := a.Try("", "set", "motd", "hello")
	says(t, fmt.Sprint(err), "exit status 6", "nothing was changed")
	says(t, b.Ctl(t, "status"), "failing, last confirmed")
	etcd.Restart(t)
	livetest.WaitFor(t, "the pillar to come back", func() bool { return strings.Contains(pillar(), "pw:hunter2") })
}
