package leaks

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
)

func TestPlacesFollowTheMastersConfig(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	livetest.Write(t, root, map[string]string{
		"etc/master":           "root_dir: " + root + "\nlog_file: /logs/master\nssh_log_file: udp://loghost:10514\n",
		"etc/master.d/a.conf":  "cachedir: " + at("var/cache/salt/own") + "\npillar_roots: {base: ['" + at("p*") + "', " + at("absent") + "]}\n",
		"var/cache/salt/own/x": "", "logs/master": "", "logs/master.1.gz": "", "logs/other": "", "p1/top.sls": "", "p2/top.sls": "",
	})
	if err := os.Symlink(at("p1"), at("var/cache/salt/link")); err != nil {
		t.Fatal(err)
	}
	got, err := PlacesOf(at("etc"))
	slices.Sort(got.Written)
	want := Places{at("var/cache/salt/own"), []string{at("logs/master"), at("logs/master.1.gz"), at("var/cache/salt")}, []string{at("p1"), at("p2")}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if got := Existing([]string{at("var"), at("var/cache/salt/link")}); len(got) != 2 {
		t.Errorf("a link to a directory is left out: %v", got)
	}
}

func TestOnlyWhatSaltDoesNotActOnIsMasked(t *testing.T) {
	var report ops.LeakReport
	for _, name := range []string{"jobs/a/b/web1/return.p", "jobs/a/b/web1/return.p", "mine/web1.p", "minions/web1/mine.p", "minions/web1/data.p", "files/base/a.sls", "../jobs/x.p"} {
		report.Leaks = append(report.Leaks, ops.Leak{File: filepath.Join("/cache", name)})
	}
	if got := InCache("/cache", report); !slices.Equal(got, []string{"jobs/a/b/web1/return.p", "minions/web1/data.p"}) {
		t.Errorf("got %v", got)
	}
}
