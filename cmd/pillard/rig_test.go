package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A rig runs the built daemon, with all its files in dir.
type rig struct {
	*testing.T
	bin, dir string
	env      []string
	daemon   *exec.Cmd
	ended    chan struct{}
	client   *wire.Client
}

const leastConfig = "socket: s\nstate_dir: state\nkey_file: keys/kek\n"

// built spares each test a run of go build.
var built struct {
	sync.Once
	dir string
}

func newRig(t *testing.T, config string) *rig {
	built.Do(func() { built.dir = livetest.Programs(t) })
	// The directories of t.TempDir can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "pillard") //nolint:usetesting // See above.
	r := &rig{T: t, bin: built.dir, dir: dir}
	r.must(err)
	t.Cleanup(func() {
		r.end(syscall.SIGKILL)
		_ = os.RemoveAll(dir)
	})
	r.write("config", leastConfig+config)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v\nthe daemon's log:\n%s", err, r.read("log"))
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) { livetest.Write(r, r.dir, map[string]string{name: text}) }

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return string(text)
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	if program == "pillard" {
		args = append([]string{"--config", "config"}, args...)
	}
	cmd := exec.Command(filepath.Join(r.bin, program), args...)
	cmd.Dir, cmd.Env = r.dir, append(append(os.Environ(), "PILLARD_SOCKET=s"), r.env...)
	return cmd
}

// expect runs a command line, which must end with code and print text.
func (r *rig) expect(line string, code int, text string) {
	r.Helper()
	words := strings.Fields(line)
	cmd := r.command(words[0], words[1:]...)
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		r.Fatalf("%s gave %v:\n%s\nwant exit code %d and %q", line, err, out, code, text)
	}
}

func (r *rig) spawn(cmd *exec.Cmd) {
	log, err := os.Create(r.path("log"))
	r.must(err)
	defer log.Close()
	cmd.Stderr = log
	r.must(cmd.Start())
	ended := make(chan struct{})
	r.daemon, r.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
}

func (r *rig) start() {
	r.Helper()
	r.spawn(r.command("pillard"))
	for deadline := time.Now().Add(time.Minute); ; {
		var err error
		if r.client, err = wire.Dial(r.path("s")); err == nil {
			do(r, ops.Health, ops.None{})
			return
		}
		select {
		case <-r.ended:
			r.must(err)
		case <-time.After(2 * time.Millisecond):
			if time.Now().After(deadline) {
				r.must(err)
			}
		}
	}
}

func (r *rig) end(signal syscall.Signal) {
	if r.daemon != nil {
		_ = r.daemon.Process.Signal(signal)
		<-r.ended
	}
	if r.client != nil {
		_ = r.client.Close()
	}
	r.daemon, r.client = nil, nil
}

func (r *rig) stop() { r.end(syscall.SIGTERM) }

func do[Req, Res any](r *rig, op ops.Op[Req, Res], req Req) Res {
	r.Helper()
	res, err := op.Call(r.client, req)
	r.must(err)
	return res
}

func (r *rig) setSecret(minion, name, text string) {
	r.Helper()
	do(r, ops.Set, apitest.Secret(model.OnMinion(minion), name, text))
}

// pillar returns a minion's top-level values as text, and its errors under "_errors".
func (r *rig) pillar(minion string) map[string]string {
	r.Helper()
	raw, err := ops.Pillar.Call(r.client, ops.PillarRequest{Minion: minion})
	if err != nil {
		return map[string]string{"_errors": err.Error()}
	}
	answer, err := wire.Decode(raw, value.MaxDepth)
	r.must(err)
	got := map[string]string{}
	pillar, _ := answer.(*value.Dict).Get("pillar")
	for key, v := range pillar.(*value.Dict).All() {
		got[fmt.Sprint(key)] = fmt.Sprint(v)
	}
	if failures, _ := answer.(*value.Dict).Get("errors"); value.Truth(failures) {
		got["_errors"] = fmt.Sprint(failures.(*value.List).Items...)
	}
	return got
}

func (r *rig) serves(minion, name, want string) {
	r.Helper()
	if got := r.pillar(minion); got[name] != want || got["_errors"] != "" {
		r.Fatalf("%s got %.200v; want %s: %q", minion, got, name, want)
	}
}

// files sums up every file of the store and the key.
func (r *rig) files() (sums string) {
	for _, dir := range []string{"state", "keys"} {
		_ = fs.WalkDir(os.DirFS(r.dir), dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				sums += fmt.Sprintf("%s %x\n", name, sha256.Sum256([]byte(r.read(name))))
			}
			return nil
		})
	}
	return sums
}

// refuses expects a command to fail, and to leave every file as it is.
func (r *rig) refuses(line, text string) {
	r.Helper()
	before := r.files()
	r.expect(line, 1, text)
	if after := r.files(); after != before {
		r.Fatalf("%s changed the files from\n%sto\n%s", line, before, after)
	}
}
