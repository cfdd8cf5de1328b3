// Package gpgtest gives a test a key directory of the real gpg.
package gpgtest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A Home is a key directory that lasts until the test ends.
type Home struct {
	Dir string
	t   testing.TB
}

// New makes a key for each algorithm, such as "rsa3072" or "future-default",
// whose user is named as the algorithm is.
func New(t testing.TB, algorithms ...string) Home {
	t.Helper()
	if _, err := exec.LookPath("gpg"); err != nil && os.Getenv("CI") == "" {
		t.Skip("gpg is not installed")
	}
	dir, err := os.MkdirTemp("", "gpg") //nolint:usetesting // The agent's socket needs a short path.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = exec.CommandContext(context.WithoutCancel(t.Context()), "gpgconf", "--homedir", dir, "--kill", "all").Run()
		_ = os.RemoveAll(dir)
	})
	// The agent would otherwise spend seconds on each passphrase.
	if err := os.WriteFile(dir+"/gpg-agent.conf", []byte("s2k-count 65536\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	h := Home{dir, t}
	for _, algorithm := range algorithms {
		h.Run("", "--passphrase", "", "--quick-generate-key", algorithm, algorithm, "default", "never")
	}
	return h
}

// Run returns what gpg prints.
func (h Home) Run(input string, args ...string) string {
	h.t.Helper()
	cmd := exec.CommandContext(h.t.Context(), "gpg", append([]string{"--homedir", h.Dir, "--batch", "--pinentry-mode", "loopback"}, args...)...)
	var errors bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &errors
	out, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("gpg %v: %v\n%s", args, err, &errors)
	}
	return string(out)
}

// Encrypt returns an armored message for user.
func (h Home) Encrypt(plain, user string, args ...string) string {
	h.t.Helper()
	return h.Run(plain, append(args, "--armor", "--trust-model", "always", "--recipient", user, "--encrypt")...)
}
