// Package livetest runs the built programs beside a real Salt master and real
// minions, on loopback and without root. It uses only what an admin would:
// config files and commands. All that it starts ends with the test that started
// it. A master is slow to start, so share one between subtests.
package livetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Options are the settings of a config file.
type Options map[string]any

// patience is generous, since tests share a small machine.
const patience = 2 * time.Minute

// Programs builds pillard and pillarctl, unless they are up to date, and returns their directory.
func Programs(t testing.TB) string {
	t.Helper()
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	check(t, err)
	root := filepath.Dir(strings.TrimSpace(string(gomod)))
	// go test reuses a result until something that the test read has changed.
	for _, source := range []string{"cmd", "daemon", "saltbridge"} {
		check(t, filepath.WalkDir(filepath.Join(root, source), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	bin := filepath.Join(root, ".tools", "test")
	check(t, os.MkdirAll(bin, 0o755))
	lock, err := os.Open(bin)
	check(t, err)
	defer lock.Close()
	check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", bin+"/", "./cmd/...")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building: %v\n%s", err, out)
	}
	return bin
}

// Write makes files under dir, by their relative names, and returns dir.
func Write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// Holders lists the files under dirs that contain text.
func Holders(t testing.TB, text string, dirs ...string) []string {
	t.Helper()
	var found []string
	for _, dir := range dirs {
		_, err := os.Stat(dir)
		check(t, err)
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			var data []byte
			if err == nil && entry.Type().IsRegular() {
				data, err = os.ReadFile(path)
			}
			if bytes.Contains(data, []byte(text)) {
				found = append(found, path)
			}
			if errors.Is(err, fs.ErrNotExist) { // a running master's temporary file
				return nil
			}
			return err
		}))
	}
	return found
}

// WaitFor fails the test unless holds comes true in time.
func WaitFor(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// A process is a program with all that it forks.
type process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func spawn(t testing.TB, log string, command ...string) *process {
	t.Helper()
	out, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	defer out.Close()
	p := &process{exec.Command(command[0], command[1:]...), log, make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = out, out
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) mustRun(t testing.TB) {
	t.Helper()
	if !p.running() {
		t.Fatalf("%v has exited:\n%s", p.cmd, p.output())
	}
}

// output returns the end of what the process has printed.
func (p *process) output() []byte {
	text, _ := os.ReadFile(p.log)
	return text[max(0, len(text)-1500):]
}

func (p *process) end(signal syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, signal)
		<-p.ended
	}
}

func scratch(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "live") //nolint:usetesting // t.TempDir is too long for a socket's path
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func writeConfig(t testing.TB, path string, layers ...Options) {
	t.Helper()
	var text bytes.Buffer
	merged := Options{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	check(t, json.NewEncoder(&text).Encode(merged))
	Write(t, filepath.Dir(path), map[string]string{filepath.Base(path): text.String()})
}

func freePorts(t testing.TB) (ports [2]int) {
	t.Helper()
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close() // held until both are chosen, so that they differ
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// FreeAddress returns a host and port on loopback on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return fmt.Sprint("127.0.0.1:", FreePort(t))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PID returns the ID of the daemon's process.
func (d *Daemon) PID() int { return d.process.cmd.Process.Pid }

// PID returns the ID of the master's first process.
func (m *Master) PID() int { return m.process.cmd.Process.Pid }

// FreePort returns a port on loopback that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	return freePorts(t)[0]
}
