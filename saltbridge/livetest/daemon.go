package livetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A Daemon is a running pillard.
type Daemon struct {
	// Dir holds all of its files: config, socket, key, store and log.
	Dir            string
	Socket, Config string
	// Bin holds the programs.
	Bin string

	process *process
}

// StartDaemon starts pillard with options added to the least config that works.
func StartDaemon(t testing.TB, options Options) *Daemon {
	t.Helper()
	d := &Daemon{Dir: scratch(t), Bin: Programs(t)}
	d.Socket, d.Config = filepath.Join(d.Dir, "pillard.sock"), filepath.Join(d.Dir, "pillard.yaml")
	writeConfig(t, d.Config, Options{
		"socket":    d.Socket,
		"state_dir": filepath.Join(d.Dir, "state"),
		"key_file":  filepath.Join(d.Dir, "keys", "kek"),
	}, options)
	t.Cleanup(d.Kill)
	d.Start(t)
	return d
}

// Start starts a stopped daemon, and waits until it answers.
func (d *Daemon) Start(t testing.TB) {
	t.Helper()
	d.process = spawn(t, filepath.Join(d.Dir, "log"), filepath.Join(d.Bin, "pillard"), "--config", d.Config)
	WaitFor(t, "pillard to answer", func() bool {
		d.process.mustRun(t)
		_, err := d.Try("", "status")
		return err == nil
	})
}

// Stop shuts the daemon down cleanly.
func (d *Daemon) Stop() { d.process.end(syscall.SIGTERM) }

// Kill ends the daemon as a crash would.
func (d *Daemon) Kill() { d.process.end(syscall.SIGKILL) }

// Try runs pillarctl and returns its standard output. An error quotes its standard error.
func (d *Daemon) Try(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(filepath.Join(d.Bin, "pillarctl"), args...)
	cmd.Env = append(os.Environ(), "PILLARD_SOCKET="+d.Socket)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("pillarctl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Ctl runs pillarctl, which must succeed, and returns its standard output.
func (d *Daemon) Ctl(t testing.TB, args ...string) string {
	t.Helper()
	return d.Pipe(t, "", args...)
}

// Pipe is Ctl with standard input, as a secret needs.
func (d *Daemon) Pipe(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	out, err := d.Try(stdin, args...)
	check(t, err)
	return out
}
