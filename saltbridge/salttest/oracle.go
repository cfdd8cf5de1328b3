// Package salttest lets a test ask real Salt. A script runs once, in the Python
// that $SALT_PYTHON names, and answers any number of cases.
package salttest

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

//go:embed oracle.py
var runner string

// Python returns a Python that can import Salt. Without one the test is
// skipped, or in CI fails.
func Python(t testing.TB) string {
	t.Helper()
	python := os.Getenv("SALT_PYTHON")
	if python == "" {
		if os.Getenv("CI") != "" {
			t.Fatal("SALT_PYTHON is not set, and CI must compare with Salt")
		}
		t.Skip("set SALT_PYTHON to a Python that has Salt, or run: make test")
	}
	return python
}

// Cases returns how many cases to generate: $PILLARD_CASES, or else quick.
func Cases(quick int) int { return setting("PILLARD_CASES", quick) }

// Seed returns the generators' seed: $PILLARD_SEED, or else 1.
func Seed() uint64 { return uint64(setting("PILLARD_SEED", 1)) }

func setting(name string, fallback int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return n
	}
	return fallback
}

// An Oracle is a running script. It is safe for concurrent use.
type Oracle struct {
	// Version is Salt's major release, such as 3006.
	Version int

	t      testing.TB
	mu     sync.Mutex
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
}

// RaisedError is the exception with which the script refused a case.
type RaisedError struct{ Type, Message string }

func (r *RaisedError) Error() string { return r.Type + ": " + r.Message }

// Start runs script, Python source that defines answer(case), until the test
// ends. The script finds args in sys.argv[1:].
func Start(t testing.TB, script string, args ...string) *Oracle {
	t.Helper()
	o := &Oracle{t: t, cmd: exec.Command(Python(t), append([]string{"-c", runner}, args...)...)}
	o.cmd.Stderr = &o.stderr
	var err error
	o.in, err = o.cmd.StdinPipe()
	o.check(err)
	out, err := o.cmd.StdoutPipe()
	o.check(err)
	o.out = bufio.NewReader(out)
	o.check(o.cmd.Start())
	t.Cleanup(o.stop)
	version, err := o.Ask(script)
	o.check(err)
	o.Version, _ = version.(int)
	return o
}

func (o *Oracle) stop() {
	if o.cmd.Process != nil {
		_ = o.cmd.Process.Kill()
		_ = o.cmd.Wait()
	}
}

func (o *Oracle) check(err error) {
	o.t.Helper()
	if err != nil {
		o.stop()
		o.t.Fatalf("asking Salt: %v\n%s", err, &o.stderr)
	}
}

// Ask returns answer(c), or a *RaisedError. An answer that the wire can't carry is
// a *RaisedError of Type "Unsendable".
func (o *Oracle) Ask(c value.Value) (value.Value, error) {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	body, _, err := wire.Revealed(c)
	o.check(err)
	_, err = o.in.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	o.check(err)
	var size uint32
	o.check(binary.Read(o.out, binary.BigEndian, &size))
	body = make([]byte, size)
	_, err = io.ReadFull(o.out, body)
	o.check(err)
	reply, err := wire.Decode(body, 10*value.MaxDepth)
	o.check(err)
	parts := reply.(*value.List).Items
	if parts[0] != nil {
		return nil, &RaisedError{fmt.Sprint(parts[0]), fmt.Sprint(parts[1])}
	}
	return parts[1], nil
}
