package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pillard/saltbridge/livetest"
)

// Each script has a daemon of its own, whose pillar root is the script's directory "pillar".
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/scripts",
		Setup: func(env *testscript.Env) error {
			d := livetest.StartDaemon(t, livetest.Options{"pillar_roots": map[string][]string{"base": {filepath.Join(env.WorkDir, "pillar")}}})
			env.Defer(d.Stop)
			env.Setenv("PILLARD_SOCKET", d.Socket)
			env.Setenv("CONFIG", d.Config)
			env.Setenv("PATH", d.Bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND... runs a command that must exit with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				exit, _ := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
				if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v; want exit status %s", exit, args[0])
				}
			},
		},
	})
}

func TestTheKernelNamesTheCaller(t *testing.T) {
	if os.Geteuid() != 0 {
		if os.Getenv("CI") != "" {
			t.Fatal("acting as other users needs root")
		}
		t.Skip("acting as other users needs root")
	}
	const user, masterUser, adminGroup, teamGroup = 61001, 61002, 61003, 61004
	d := livetest.StartDaemon(t, livetest.Options{"master_user": masterUser, "admin_group": adminGroup})
	d.Ctl(t, "project", "create", "shop", "--match", "shop*")
	d.Ctl(t, "project", "grant", "shop", strconv.Itoa(teamGroup), "write")
	// The other users must reach the socket and the program.
	program := filepath.Join(d.Dir, "pillarctl")
	binary, err := os.ReadFile(filepath.Join(d.Bin, "pillarctl"))
	if err := errors.Join(err, os.WriteFile(program, binary, 0o755), os.Chmod(d.Dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	setup := exec.Command(program, "setup", "--salt-config", livetest.Write(t, d.Dir, map[string]string{"master": ""}), "--yes", "--socket", d.Socket)
	setup.Dir, setup.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: adminGroup}}
	if out, _ := setup.CombinedOutput(); !strings.Contains(string(out), "hint: run it as root") {
		t.Errorf("setup without root gave:\n%s", out)
	}
	commands := [][]string{{"status"}, {"set", "a", "1", "--minion", "shop1"}, {"set", "a", "1", "--root"}}
	for role, c := range map[string]struct {
		who  syscall.Credential
		want [3]int
	}{
		"no role":        {syscall.Credential{Uid: user, Gid: user}, [3]int{exitDenied, exitDenied, exitDenied}},
		"master":         {syscall.Credential{Uid: masterUser, Gid: user}, [3]int{0, exitDenied, exitDenied}},
		"team":           {syscall.Credential{Uid: user, Gid: user, Groups: []uint32{teamGroup}}, [3]int{0, 0, exitDenied}},
		"admin by group": {syscall.Credential{Uid: user, Gid: adminGroup}, [3]int{0, 0, 0}},
	} {
		for i, args := range commands {
			cmd := exec.Command(program, append(args, "--socket", d.Socket)...)
			cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &c.who}
			if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.want[i] {
				t.Errorf("%s: %v gave %v, %s; want exit status %d", role, args, err, out, c.want[i])
			}
		}
	}
}
