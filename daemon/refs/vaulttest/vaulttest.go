// Package vaulttest gives a test a real Vault server on loopback.
package vaulttest

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Server runs until the test ends. KV version 2 is mounted at secret/.
type Server struct {
	Address, TokenFile string
	token              string
	t                  testing.TB
}

// Start skips the test if vault is not installed, except in CI.
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("vault"); err != nil && os.Getenv("CI") == "" {
		t.Skip("vault is not installed")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	dir := t.TempDir()
	s := &Server{Address: "http://" + listener.Addr().String(), TokenFile: filepath.Join(dir, "token"), token: rand.Text(), t: t}
	if err := os.WriteFile(s.TokenFile, []byte(s.token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "vault", "server", "-dev", "-dev-no-store-token",
		"-dev-root-token-id="+s.token, "-dev-listen-address="+listener.Addr().String())
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + dir}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if status, _ := s.Call(http.MethodGet, "secret/config", ""); status == http.StatusOK {
			return s
		}
	}
	t.Fatal("vault did not start")
	return nil
}

// Call returns the status and body of an answer. Status 0 stands for none.
func (s *Server) Call(method, path, body string) (int, string) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.Address+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("X-Vault-Token", s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

// Write posts JSON to a path of the API, and returns the answer.
func (s *Server) Write(path, json string) string {
	s.t.Helper()
	status, answer := s.Call(http.MethodPost, path, json)
	if status/100 != 2 {
		s.t.Fatalf("%s: %d %s", path, status, answer)
	}
	return answer
}
