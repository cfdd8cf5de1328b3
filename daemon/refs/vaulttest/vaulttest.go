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

	"pillard/daemon/config"
)

// A Server runs until the test ends. KV version 2 is mounted at secret/.
type Server struct {
	Address, TokenFile string
	// CAFile is set by StartTLS.
	CAFile string
	token  string
	t      testing.TB
}

// Start skips the test if vault is not installed, except in CI.
func Start(t testing.TB) *Server { return start(t, false) }

// StartTLS is Start for a server that speaks https, and asks clients for a certificate.
func StartTLS(t testing.TB) *Server { return start(t, true) }

func start(t testing.TB, secure bool) *Server {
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
	if secure {
		s.Address, s.CAFile = "https://"+listener.Addr().String(), filepath.Join(dir, "vault-ca.pem")
		cmd.Args = append(cmd.Args, "-dev-tls", "-dev-tls-cert-dir="+dir)
	}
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
	trust, err := config.ClientTLS(s.CAFile, "", "")
	if err != nil {
		return 0, err.Error()
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	response, err := client.Do(request)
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
