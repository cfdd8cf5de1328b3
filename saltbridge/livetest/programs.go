package livetest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Program runs one of Salt's commands, such as salt-run, on the master's config, and returns its
// standard output. Its standard error goes to a file under Root, as it would to a journal. The
// exit code is not checked, since a job may be meant to fail.
func (m *Master) Program(t testing.TB, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	stderr, err := os.OpenFile(filepath.Join(m.Root, name+".stderr"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	defer stderr.Close()
	var stdout bytes.Buffer
	cmd := exec.CommandContext(ctx, program(t, name), append([]string{"-c", m.Etc}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, stderr, patience
	check(t, cmd.Start())
	_ = cmd.Wait()
	check(t, ctx.Err())
	return stdout.String()
}

// Service starts one of Salt's daemons, such as salt-api, on the master's config, until the test ends.
func (m *Master) Service(t testing.TB, name string) {
	t.Helper()
	service := spawn(t, filepath.Join(m.Root, name+".output"), program(t, name), "-c", m.Etc)
	t.Cleanup(func() {
		service.end(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("%s printed:\n%s", name, service.output())
		}
	})
}

// SyndicOf returns the options that a master and its minion config need to be a syndic under m.
func (m *Master) SyndicOf() (master, minion Options) {
	return Options{"syndic_master": "127.0.0.1", "syndic_master_port": m.common["ret_port"]}, m.common
}
